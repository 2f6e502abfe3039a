# Installs what does not come from the distribution: packages of PyPI, npm, Go and conda-forge.
# Each keeps a copy of the list that it was made from, and is left alone while that matches.

# The distribution's own interpreter; `python3` on PATH may be any other.
system_python=/usr/bin/python3
venv=$cache/venv

# need_venv [FOLDER LIST]: by default, that of the tests.
need_venv() {
    local folder=${1:-$venv} list=${2:-tests/requirements.txt}
    cmp -s "$list" "$folder/requirements.txt" || exclusively make_venv "$folder" "$list"
}

make_venv() {
    say "installing $2 in $1"
    [[ -x $1/bin/pip ]] || "$system_python" -m venv --clear "$1"
    "$1/bin/pip" install --quiet --requirement "$2" >&2
    cp "$2" "$1/requirements.txt"
}

need_node_modules() {
    cmp -s package-lock.json node_modules/.installed-lock.json && return
    say "installing package-lock.json in node_modules"
    npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    cp package-lock.json node_modules/.installed-lock.json
}

# The tests skip, with a reason, each interpreter that cannot be had.
need_conda_pythons() {
    local source version
    has_command micromamba || return 0
    while read -r source version; do
        if [[ $source == conda-forge && ! -e $cache/conda-forge/$version/.complete ]]; then
            exclusively make_conda_python "$version" </dev/null
        fi
    done < <(read_list tests/pythons.txt)
}

make_conda_python() {
    local prefix=$cache/conda-forge/$1 package="python=$1"
    [[ $1 == *t ]] && package="python=${1%t}.*=*_cp${1/./}"
    [[ -e $prefix/.complete ]] && return
    say "installing CPython $1 from conda-forge in $prefix"
    rm -rf "$prefix"
    if micromamba create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "$package" >&2; then
        touch "$prefix/.complete"
    else
        say "cannot install CPython $1; its tests will be skipped"
    fi
}

# Without their dependencies, of which the tests would use none. A missing one is skipped.
need_dotnets() {
    local version packages
    has_command micromamba || return 0
    while read -r version packages; do
        try_conda_prefix "$cache/dotnet/$version" "$packages"
    done < <(read_list tests/dotnets.txt)
}

# make_conda_prefix FOLDER PACKAGES [OPTION]...: the packages are one argument.
make_conda_prefix() {
    local prefix=$1 packages
    cmp -s - "$prefix/.complete" <<<"$2" && return
    read -ra packages <<<"$2"
    say "installing $2 from conda-forge in $prefix"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "${@:3}" "${packages[@]}" >&2 </dev/null && printf '%s\n' "$2" >"$prefix/.complete"
}

# The same, for a command that cannot do without them.
need_conda_prefix() {
    has_command micromamba || die "this needs micromamba on PATH, to install $2 from conda-forge"
    exclusively make_conda_prefix "$@" || die "cannot install $2"
}

# The same without their dependencies, for tests that are skipped if they are missing.
try_conda_prefix() {
    exclusively make_conda_prefix "$@" --no-deps ||
        say "cannot install $2; what needs it will be skipped"
}

# need_compiler gcc|clang MAJOR: sets `compiler` to the path of conda-forge's.
need_compiler() {
    local prefix=$cache/compilers/$1-$2 package=clang-$2
    compiler=$prefix/bin/clang-$2
    if [[ $1 == gcc ]]; then
        package=gcc_impl_linux-$(uname -m | sed s/x86_64/64/)=$2
        compiler=$prefix/bin/$(uname -m)-conda-linux-gnu-gcc
    fi
    need_conda_prefix "$prefix" "$package"
}

# The judge of the pprof and gperftools files that we write. Its tests skip without it.
need_pprof() {
    has_command go || return 0
    cmp -s tests/go-tools.txt "$cache/go/tools.txt" || exclusively make_go_tools
}

make_go_tools() {
    local module
    say "installing tests/go-tools.txt in $cache/go"
    while read -r module; do
        if ! GOBIN=$cache/go go install "$module" >&2 </dev/null; then
            say "cannot install $module; its tests will be skipped"
            return 0
        fi
    done < <(read_list tests/go-tools.txt)
    cp tests/go-tools.txt "$cache/go/tools.txt"
}

need_peers() {
    has_command micromamba || return 0
    exclusively make_conda_prefix "$cache/peers" "$(read_list bench/peers.txt | xargs)" ||
        say "cannot install bench/peers.txt; those peers will be left out"
}
