# ./dev wheel. docs/internals/development.md says where each part of the wheel comes from.

wheel_cache=$cache/wheel
wheel_machines=(x86_64 aarch64)
wheel_glibc=2.28

# The later versions bring ICU, which is twice the size of all the rest.
wheel_curl=libcurl=8.18

need_wheel_tools() {
    need_packages build venv
    need_venv "$wheel_cache/venv" packaging/wheel/requirements.txt
    need_conda_prefix "$wheel_cache/compilers" \
        "$(echo gcc_impl_linux-{64,aarch64}=14 sysroot_linux-{64,aarch64}="$wheel_glibc")"
    # All that they change is to put the compilers' own folder into each RPATH.
    rm -f "$wheel_cache"/compilers/lib/gcc/*/*/specs
}

# gather_loaded_libraries MACHINE DEBIAN_ARCHITECTURE FOLDER
gather_loaded_libraries() {
    local curl=$wheel_cache/curl-$1 debian=$cache/debian/$2-loaded
    # OpenSSL and Kerberos read settings and plugins under their prefix, so it must be root's.
    CONDA_OVERRIDE_GLIBC=$wheel_glibc CONDA_PKGS_DIRS=$wheel_cache/packages \
        need_conda_prefix "$curl" "$wheel_curl" --platform "linux-${1/x86_64/64}" \
        --relocate-prefix /usr/lib/stackwell
    # Debian 12's need a newer glibc, and there is no static libdebuginfod.
    "$system_python" scripts/debian_tree.py --alone "$2/bullseye" "$debian" libdebuginfod1 libcapstone4
    "$wheel_cache/venv/bin/python" scripts/wheel_libraries.py "$curl" "$debian" "$3"
}

build_wheel() {
    local machine=$1 folder=$root/build/wheel/$1 architecture=amd64
    local platform=manylinux_${wheel_glibc/./_}_$machine
    [[ $machine == x86_64 ]] || architecture=arm64
    need_unpacked_libraries "$architecture"
    gather_loaded_libraries "$machine" "$architecture" "$folder/loaded"

    local settings=("CMAKE_C_COMPILER=$wheel_cache/compilers/bin/$machine-conda-linux-gnu-gcc"
        "STACKWELL_UNPACKED=$cache/debian/$architecture-libraries"
        "STACKWELL_LOADED=$folder/loaded" "STACKWELL_WERROR=${STACKWELL_STRICT:+ON}")
    [[ $machine == "$(uname -m)" ]] ||
        settings+=(CMAKE_SYSTEM_NAME=Linux "CMAKE_SYSTEM_PROCESSOR=$machine")
    say "building the wheel for $machine"
    rm -f "$folder"/*.whl build/stackwell-*_"$machine".whl
    SKBUILD_BUILD_DIR=$folder/build SKBUILD_WHEEL_TAGS=py3-none-$platform \
        SKBUILD_CMAKE_ARGS=$(IFS=';' && echo "${settings[*]/#/-D}") \
        "$wheel_cache/venv/bin/pip" wheel --quiet --no-build-isolation --no-index \
        --wheel-dir "$folder" . >&2
    check_wheel "$folder"/*.whl "$machine"
    mv "$folder"/*.whl build
}

# auditwheel says which tag the contents deserve, but does not compare it with the one they have.
check_wheel() {
    local report pattern="consistent with the following platform tag: \"manylinux_2_([0-9]+)_$2\""
    report=$("$wheel_cache/venv/bin/auditwheel" show "$1")
    if ! [[ ${report//$'\n'/ } =~ $pattern ]] || ((BASH_REMATCH[1] > ${wheel_glibc#*.})); then
        die "the wheel needs more than glibc $wheel_glibc:$report"
    fi
}

command_wheel() {
    local machine
    (($#)) || set -- "${wheel_machines[@]}"
    for machine; do
        [[ " ${wheel_machines[*]} " == *" $machine "* ]] ||
            die_of_usage "wheel takes x86_64 or aarch64"
    done
    need_wheel_tools
    for machine; do
        build_wheel "$machine"
        echo "$root"/build/stackwell-*_"$machine".whl
    done
}
