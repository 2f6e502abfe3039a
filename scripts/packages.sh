# Installs the distribution's packages of scripts/packages.txt.

# bpftool and modprobe are in sbin, which a user's PATH lacks.
PATH=$PATH:/usr/sbin:/sbin

# Whether this is the given distribution, one like it, or the release of that name.
is_system() {
    grep -Eqs "^(ID|ID_LIKE|VERSION_CODENAME)=.*\<$1\>" /etc/os-release
}

# local_name NAME NOTE...: prints what a package is called here, or nothing if there is none.
local_name() {
    local name=$1 note
    for note in "${@:2}"; do
        if is_system "${note%%=*}"; then name=${note#*=}; fi
    done
    [[ -z $name ]] || echo "$name"
}

# Prints the command that installs the given packages of [build] here, if it knows one. CMake calls
# this too, without the other scripts.
install_command() {
    local installer words names=()
    if is_system fedora; then
        installer="dnf install"
    elif is_system debian; then
        installer="apt-get install"
    else
        return 0
    fi
    while read -ra words; do
        [[ " $* " != *" ${words[0]:-} "* ]] || mapfile -t -O "${#names[@]}" names < <(
            local_name "${words[@]}")
    done < <(sed -n '/^\[build\]/,/^$/p' scripts/packages.txt)
    ((${#names[@]} == 0)) || echo "$installer ${names[*]}"
}

# Prints the packages that this machine needs for the given purposes.
packages_for() {
    local purpose="" words
    while read -ra words; do
        if [[ ${words[0]} == \[*\] ]]; then
            purpose=${words[0]:1:-1}
        elif [[ " $* " == *" $purpose "* ]]; then
            [[ ${words[*]} =~ unless=([^ ]+) ]] && has_command "${BASH_REMATCH[1]}" && continue
            local_name "${words[@]}"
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
