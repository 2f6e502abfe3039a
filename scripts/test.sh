# ./dev test and ./dev test-vm.

run_unit_tests() {
    build_in build/sanitize -DSTACKWELL_TESTS=ON -DSTACKWELL_SANITIZE=address,undefined
    UBSAN_OPTIONS=print_stacktrace=1 ctest --test-dir build/sanitize --output-on-failure \
        --no-tests=error --timeout 120 --parallel "$(nproc)"
}

run_pytest() {
    local argument arguments=()
    for argument; do
        arguments+=("$(from_checkout "$argument")")
    done
    STACKWELL_CACHE=$cache "$venv/bin/python" -m pytest "${arguments[@]}"
}

command_test() {
    need_packages build extension venv test
    need_venv
    need_conda_pythons
    need_dotnets
    need_node_modules
    need_pprof
    build_in build
    run_unit_tests
    run_pytest "$@"
}

command_test_vm() {
    if [[ ${1:-} == --run ]] && (($# != 2)); then
        die_of_usage "--run takes one command, in quotes"
    fi
    need_packages build extension venv vm
    need_venv
    build_in build
    if [[ ${1:-} == --run ]]; then
        STACKWELL_CACHE=$cache PYTHONPATH=$root/tests "$venv/bin/python" -m vm "$2"
    else
        run_pytest --override-ini testpaths=tests/vm "$@"
    fi
}
