# Messages and small helpers for the other scripts. They are sourced by ./dev, run in the top
# folder of the checkout, and rely on these variables:
: "${root:?the checkout}" "${cache:?the folder for downloads}" "${caller_folder:?where ./dev was run}"

say() {
    printf 'dev: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

die_of_usage() {
    say "$*; see ./dev help"
    exit 2
}

has_command() {
    command -v "$1" >/dev/null
}

# Prints a list file without its comments and empty lines.
read_list() {
    sed -E 's/\s*#.*//; /^\s*$/d' "$1"
}

# Prints an argument. One that names a file, as seen from where ./dev was run, is rewritten to
# be seen from the checkout. pytest's `::test` ending is kept.
from_checkout() {
    local path=${1%%::*}
    [[ $path == /* ]] || path=$caller_folder/$path
    if [[ -n $1 && -e $path ]]; then
        printf '%s%s\n' "$(realpath -s --relative-base="$root" "$path")" "${1#"${1%%::*}"}"
    else
        printf '%s\n' "$1"
    fi
}

# Runs a command while no other ./dev that shares the cache does the same.
exclusively() {
    mkdir -p "$cache"
    (
        flock 9
        "$@"
    ) 9>"$cache/$1.lock"
}
