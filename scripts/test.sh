# ./dev test.

# More failures than this are not put down to tests disturbing one another.
MOST_DISTURBED=8

# With clang, so that the fuzz targets can use the same build.
run_unit_tests() {
    grep -qs "CMAKE_C_COMPILER:.*clang" build/sanitize/CMakeCache.txt || rm -rf build/sanitize
    CC=clang build_in build/sanitize -DSTACKWELL_TESTS=ON -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g' \
        -DSTACKWELL_SANITIZE=address,undefined,fuzzer-no-link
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

# Runs pytest. Sampling is less exact on a busy machine, so if a few tests fail, they run once more
# with nothing beside them.
run_scenarios() {
    local status=0
    run_pytest --cache-clear "$@" || status=$?
    if ((status != 1)) || (($(grep -c '::' build/pytest/v/cache/lastfailed) > MOST_DISTURBED)); then
        return "$status"
    fi
    say "running the tests that failed again, one by one"
    run_pytest --last-failed
}

run_all_scenarios() {
    local status=0
    run_scenarios --numprocesses "$(nproc)" --dist loadfile -m "not alone" || status=$?
    run_scenarios -m alone || status=$?
    return "$status"
}

need_test_tools() {
    need_venv
    need_conda_pythons
    need_dotnets
    need_node_modules
    need_pprof
}

command_test() {
    need_packages build deb extension venv test
    need_test_tools &
    build_in build
    run_unit_tests
    wait $!
    if (($#)); then run_pytest "$@"; else run_all_scenarios; fi
}
