# ./dev build, and the builds of the other commands.

# Configures and builds in the given folder; further arguments are options for CMake.
build_in() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$@" >/dev/null && cmake --build "$1" >&2
}

command_build() {
    (($# == 0)) || die_of_usage "build takes no arguments"
    need_packages build
    build_in build
}
