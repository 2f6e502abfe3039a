# ./dev cross, and the builds for the ARM guests.

# Unpacks an architecture's copies of the libraries that the build needs.
need_sysroot() {
    local libraries
    mapfile -t libraries < <(packages_for build sysroot | grep -- '-dev$')
    "$system_python" scripts/debian_tree.py "$1" "$cache/debian/$1" "${libraries[@]}"
}

# Builds for an architecture in the given folder; further arguments are options for CMake.
cross_build_in() {
    local architecture=$1 folder=$2
    need_packages build unpack "$architecture"
    need_sysroot "$architecture"
    build_in "$folder" "-DCMAKE_TOOLCHAIN_FILE=$root/cmake/toolchains/$architecture.cmake" \
        "-DCMAKE_SYSROOT=$cache/debian/$architecture" --no-warn-unused-cli "${@:3}"
}

command_cross() {
    case $* in
    arm64 | armhf) cross_build_in "$1" "build/$1" ;;
    "armhf --static" | "--static armhf")
        cross_build_in armhf build/armhf-static -DSTACKWELL_STATIC=ON
        say "copy $root/build/armhf-static/stackwell to the board"
        ;;
    *) die_of_usage "cross takes arm64, armhf, or armhf --static" ;;
    esac
}
