# ./dev build and ./dev deb, and the builds of the other commands.

# Configures and builds in the given folder; further arguments are options for CMake.
build_in() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$@" ${STACKWELL_STRICT:+-DSTACKWELL_WERROR=ON} >/dev/null &&
        cmake --build "$1" >&2
}

command_build() {
    (($# == 0)) || die_of_usage "build takes no arguments"
    need_packages build
    build_in build
}

command_deb() {
    (($# == 0)) || die_of_usage "deb takes no arguments"
    need_packages build deb
    build_in build
    (umask 022 && cd build && cpack)
}
