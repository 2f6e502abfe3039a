# ./dev build and ./dev deb, and the builds of the other commands.

# Configures and builds in the given folder; further arguments are options for CMake.
build_in() {
    CMAKE_GENERATOR=Ninja cmake -S . -B "$@" ${STACKWELL_STRICT:+-DSTACKWELL_WERROR=ON} >/dev/null &&
        cmake --build "$1" >&2
}

# Unpacks an architecture's copies of Debian 12's libraries, for cmake/unpacked_libraries.cmake.
need_unpacked_libraries() {
    local libraries
    need_packages unpack
    mapfile -t libraries < <(packages_for unpacked "unpacked-$1")
    "$system_python" scripts/debian_tree.py --alone "$1/bookworm" "$cache/debian/$1-libraries" \
        "${libraries[@]}"
}

# Writes a script that runs Debian 12's bpftool on the C library that it was built for.
need_unpacked_bpftool() {
    local tree=$cache/debian/$1-bpftool
    "$system_python" scripts/debian_tree.py "$1/bookworm" "$tree" bpftool
    local libraries=("$tree"/usr/lib/*-linux-gnu)
    printf '#!/usr/bin/env bash\nexec %q --library-path %q %q "$@"\n' \
        "${libraries[0]}"/ld-linux*.so.? "${libraries[0]}" "$tree/usr/sbin/bpftool" >"$tree/run"
    chmod +x "$tree/run"
}

# Builds for this machine, in build/. Debian 11 has no Zydis, and its libbpf and bpftool are too old.
build_here() {
    local architecture options=()
    if is_system bullseye; then
        architecture=$(dpkg --print-architecture)
        if [[ $architecture == *64 ]]; then
            need_unpacked_libraries "$architecture"
            need_unpacked_bpftool "$architecture"
            options=("-DSTACKWELL_UNPACKED=$cache/debian/$architecture-libraries"
                "-DBPFTOOL=$cache/debian/$architecture-bpftool/run")
        fi
    fi
    build_in build "${options[@]}"
}

command_build() {
    (($# == 0)) || die_of_usage "build takes no arguments"
    need_packages build
    build_here
}

command_deb() {
    (($# == 0)) || die_of_usage "deb takes no arguments"
    need_packages build deb
    build_here
    (umask 022 && cd build && cpack)
}
