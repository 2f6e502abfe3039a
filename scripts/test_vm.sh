# ./dev test-vm.

all_machines=(amd64 amd64-5.10 amd64-6.12 arm64 arm64-5.10 armhf)

build_for_guest() {
    [[ " ${all_machines[*]} " == *" $1 "* ]] || die_of_usage "the guests are: ${all_machines[*]}"
    case ${1%-*} in
    "$(dpkg --print-architecture)") ;;
    arm64) command_cross arm64 ;;
    armhf)
        command_cross armhf
        command_cross armhf --static
        ;;
    *) die_of_usage "there is no guest '$1' on this host" ;;
    esac
}

command_test_vm() {
    local machine machines=() default_machines=("${all_machines[@]}")
    while [[ ${1:-} == --machine ]]; do
        machines+=("${2:-}")
        shift 2 || die_of_usage "--machine takes a guest's name"
    done
    if [[ ${1:-} == --run ]]; then
        (($# == 2)) || die_of_usage "--run takes one command, in quotes"
        default_machines=(amd64)
    elif [[ ${1:-} == --quick ]]; then
        default_machines=(amd64-5.10)
        set -- -m quick "${@:2}"
    fi
    ((${#machines[@]})) || machines=("${default_machines[@]}")
    export STACKWELL_MACHINES=${machines[*]}

    need_packages build extension venv vm
    need_venv
    for machine in "${machines[@]}"; do
        build_for_guest "$machine"
    done
    build_in build
    if [[ ${1:-} == --run ]]; then
        STACKWELL_CACHE=$cache PYTHONPATH=$root/tests "$venv/bin/python" -m vm "$2"
    else
        build_with_new_clang
        listing_skips run_pytest --override-ini testpaths=tests/vm "$@"
    fi
}
