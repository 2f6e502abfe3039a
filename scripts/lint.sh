# ./dev lint. Every check runs, whatever the ones before it found.

lint_files=()
failed_checks=()
lint_build=build/lint
[[ -z ${STACKWELL_STRICT:-} ]] || lint_build=build

# Prints the project's files in or among the given paths.
list_files() {
    find "$@" \( -path './build*' -o -name .cache -o -name .git -o -name node_modules \) -prune \
        -o -type f -print | sed 's|^\./||' | sort -u
}

# check NAME PATTERN COMMAND...: runs the command on the files that match, if there are any.
check() {
    local files
    mapfile -t files < <(printf '%s\n' "${lint_files[@]}" | grep -E "$2")
    ((${#files[@]})) || return 0
    say "$1"
    "${@:3}" "${files[@]}" || failed_checks+=("$1")
}

# Runs clang-tidy on one file. What CMake does not compile itself gets its flags here.
tidy_file() {
    local flags=(-Wall -Wextra) output
    # The analyzer's steps for each function. Its default would take half of CI's time.
    local budget=(-Xclang -analyzer-config -Xclang max-nodes=30000)
    case $1 in
    *.bpf.c)
        flags+=(-target bpf -O2 -ffreestanding -I src -I "$lint_build/generated"
            "-D__TARGET_ARCH_$(uname -m | sed 's/x86_64/x86/; s/aarch64/arm64/')"
            -idirafter "/usr/include/$(gcc -print-multiarch)")
        ;;
    agent/* | python/* | src/* | tests/drivers/* | tests/fuzz/* | tests/unit/*) flags=() ;;
    packaging/*) flags+=(-D_GNU_SOURCE '-DZYDIS_FILE=""') ;;
    *.c) flags+=(-std=gnu11 -I include -I src -isystem "$(python_headers)") ;;
    *) flags+=(-std=gnu++17 -isystem "$(python_headers)"
        -isystem "$("$venv/bin/python" -c 'import pybind11; print(pybind11.get_include())')") ;;
    esac
    # The output is held back so that parallel runs do not mix their lines.
    output=$(clang-tidy --quiet -p "$lint_build" "${budget[@]/#/--extra-arg=}" "$1" \
        ${flags[0]:+--} "${flags[@]}" 2>&1) && return
    grep -Ev '^[0-9]+ warnings? generated' <<<"$output"
    return 1
}

tidy_files() {
    export system_python venv lint_build
    export -f tidy_file python_headers
    # shellcheck disable=SC2016 # the inner shell expands $1
    printf '%s\0' "$@" | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy_file "$1"' tidy
}

# The checks below look at their whole subject, whichever of its files were named.

build_strictly() {
    build_in "$lint_build" -DSTACKWELL_TESTS=ON -DSTACKWELL_WERROR=ON
}

check_javascript_types() {
    node_modules/.bin/tsc --project tsconfig.json
}

check_shell() {
    shellcheck --external-sources --check-sourced dev .ci/run
}

# One run for each folder, since programs in different folders may share a name.
check_python_types() {
    local folder status=0
    while read -r folder; do
        "$venv/bin/mypy" --no-error-summary "$folder" || status=1
    done < <(dirname "$@" | sort -u)
    return "$status"
}

run_checks() {
    check clang-format '\.(c|h|cc|cpp)$' clang-format --dry-run --Werror
    check layers '^(src|agent)/.*\.[ch]$' "$system_python" scripts/check_layers.py
    check "build with -Werror" '^(src|agent|tests/drivers|tests/fuzz|tests/unit)/|CMakeLists\.txt$|\.cmake$' build_strictly
    check clang-tidy '\.(c|cc|cpp)$' tidy_files
    check "ruff check" '\.pyi?$' "$venv/bin/ruff" check --quiet
    check "ruff format" '\.pyi?$' "$venv/bin/ruff" format --quiet --diff
    check mypy '^(bench|examples|python|scripts)/.*\.pyi?$' check_python_types
    check eslint '\.m?js$' node_modules/.bin/eslint --max-warnings 0
    check tsc '^web/.*\.[jt]s$' check_javascript_types
    check shellcheck '^(dev|\.ci/run|scripts/.*\.sh)$' check_shell
    check "shellcheck of other scripts" '^(bench|examples|packaging|tests)/.*\.(ba)?sh$' shellcheck
}

command_lint() {
    local argument paths=()
    for argument; do
        paths+=("$(from_checkout "$argument")")
        [[ -e ${paths[-1]} ]] || die_of_usage "there is no file '$argument'"
    done
    mapfile -t lint_files < <(list_files "${paths[@]:-.}")
    need_packages build extension venv lint
    need_venv
    need_node_modules
    run_checks
    ((${#failed_checks[@]} == 0)) || die "these checks failed:$(printf '\n  %s' "${failed_checks[@]}")"
    say "all checks passed"
}
