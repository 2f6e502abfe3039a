# ./dev test and ./dev test-slow.

# The reason of each test that was skipped, a line for each. tests/support/skips.py appends to it.
skips=build/skips.txt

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
    STACKWELL_CACHE=$cache "$venv/bin/python" -m pytest --skips="$skips" "${arguments[@]}"
}

# Takes an expression of pytest's markers.
run_in_parallel() {
    run_pytest --numprocesses "$(nproc)" --dist loadfile -m "$1 and not alone"
}

run_usual_scenarios() {
    local status=0
    run_in_parallel "not slow" || status=$?
    run_pytest -m alone || status=$?
    say "./dev test-slow and ./dev test-vm run the other scenarios"
    return "$status"
}

# Runs a function that calls run_pytest, and then lists what its runs have skipped.
listing_skips() {
    local status=0
    : >"$skips"
    "$@" || status=$?
    if [[ -s $skips ]]; then
        say "NOT TESTED: $(wc -l <"$skips") skipped, for these reasons:"
        sort "$skips" | uniq -c | sort -srn >&2
    else
        say "no test was skipped"
    fi
    ((status == 0)) || say "FAILED: see the output of pytest above"
    return "$status"
}

need_test_tools() {
    need_venv
    need_conda_pythons
    need_dotnets
    need_node_modules
    need_pprof
}

# Leaves build/stackwell-new-clang. What a verifier accepts depends on the compiler.
build_with_new_clang() {
    local compiler
    has_command micromamba && [[ -e build/generated/sampler.skeleton.h ]] || return 0
    need_compiler clang "${STACKWELL_NEW_CLANG:-23}"
    build_in build "-DSTACKWELL_NEW_CLANG=$compiler"
    cmake --build build --target stackwell-new-clang >&2
}

prepare_tests() {
    need_packages build deb extension venv test
    need_test_tools &
    build_in build
    build_with_new_clang
    run_unit_tests
    wait $!
}

command_test() {
    prepare_tests
    if (($#)); then listing_skips run_pytest "$@"; else listing_skips run_usual_scenarios; fi
}

command_test_slow() {
    (($# == 0)) || die_of_usage "test-slow takes no arguments; ./dev test FILE runs all of a file"
    prepare_tests
    listing_skips run_in_parallel slow
}
