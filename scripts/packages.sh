# Installs the distribution's packages of scripts/packages.txt.

# bpftool and modprobe are in sbin, which a user's PATH lacks.
PATH=$PATH:/usr/sbin:/sbin

is_ubuntu() {
    grep -Eqs '^ID(_LIKE)?=.*ubuntu' /etc/os-release
}

# Prints the packages that this machine needs for the given purposes.
packages_for() {
    local purpose="" name notes note
    while read -r name notes; do
        if [[ $name == \[*\] ]]; then
            purpose=${name:1:-1}
        elif [[ " $* " == *" $purpose "* ]]; then
            for note in $notes; do
                case $note in
                unless=*) if has_command "${note#*=}"; then continue 2; fi ;;
                ubuntu=*) if is_ubuntu; then name=${note#*=}; fi ;;
                esac
            done
            echo "$name"
        fi
    done < <(read_list scripts/packages.txt) | sort -u
}

# Prints those of the given packages that are not installed.
missing_packages() {
    local installed name
    installed=$(dpkg-query -W -f '${Package}=${db:Status-Status} ' "$@" 2>/dev/null) || true
    for name; do
        [[ " $installed" == *" $name=installed "* ]] || echo "$name"
    done
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
    if ((EUID != 0)); then
        has_command sudo && sudo true || return
        apt=(sudo "${apt[@]}")
    fi
    # One unreachable source fails the update, though the others may have all that we need.
    "${apt[@]}" update || say "apt-get update failed; trying with the lists as they are"
    "${apt[@]}" install -y --no-install-recommends "$@"
}

need_packages() {
    local wanted missing
    mapfile -t wanted < <(packages_for "$@")
    if ! has_command dpkg-query || ! has_command apt-get; then
        say "without apt, packages are neither checked nor installed. If a step fails, install" \
            "your distribution's counterparts of: ${wanted[*]}"
        return
    fi
    mapfile -t missing < <(missing_packages "${wanted[@]}")
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    apt_install "${missing[@]}" >&2 ||
        die "cannot install the missing packages. As root, run:"$'\n' \
            " apt-get update && apt-get install --no-install-recommends ${missing[*]}"
}
