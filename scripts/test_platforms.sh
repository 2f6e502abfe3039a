# ./dev test-wheel, test-debian and test-compilers. CI has no time for them; a release needs them.

known_compilers=(gcc-{10..14} clang-{14..23})

# Runs one file of tests/platforms; further arguments are pytest's.
run_platform_tests() {
    mkdir -p build
    listing_skips run_pytest --override-ini "testpaths=tests/platforms/$1" --durations 8 "${@:2}"
}

need_platform_tools() {
    ((EUID == 0)) || die "this enters other root file systems, so run it with sudo"
    need_packages venv platforms "$@"
    need_venv
}

command_test_wheel() {
    need_platform_tools vm
    command_wheel >/dev/null
    run_platform_tests test_wheels.py "$@"
}

command_test_debian() {
    need_platform_tools
    run_platform_tests test_from_source.py "$@"
}

command_test_compilers() {
    local name compiler failed=()
    (($#)) || set -- "${known_compilers[@]}"
    for name; do
        [[ $name =~ ^(gcc|clang)-[0-9]+$ ]] || die_of_usage "name a compiler like gcc-14 or clang-19"
    done
    need_packages build unpack
    build_here
    for name; do
        need_compiler "${name%-*}" "${name#*-}"
        say "$name"
        "$system_python" scripts/check_compiler.py build "$compiler" || failed+=("$name")
    done
    ((${#failed[@]} == 0)) || die "these compilers have warnings: ${failed[*]}"
    say "no compiler has a warning"
}
