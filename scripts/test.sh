# ./dev test.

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
