# ./dev demo and ./dev bench.

command_demo() {
    (($# == 0)) || die_of_usage "demo takes no arguments"
    need_packages build extension
    build_here
    mkdir -p build/demo
    gcc -O2 -g -fomit-frame-pointer -shared -fPIC -I "$(python_headers)" \
        -o build/demo/mandelbrot.so examples/mandelbrot/mandelbrot.c -lm
    PYTHONPATH=$root/build/demo build/stackwell record \
        -o build/demo/profile.html -o build/demo/profile.data \
        -- "$system_python" examples/mandelbrot/app.py build/demo/mandelbrot.ppm
    printf '\nThe flame graph is in %s\nOpen it in a browser.\n' "$root/build/demo/profile.html"
}

python_headers() {
    "$system_python" -c 'import sysconfig; print(sysconfig.get_path("include"))'
}

# A benchmark is a file of bench/ that can run as a program; the others are their helpers.
benchmark_names() {
    grep -ls '^if __name__ == "__main__":' bench/*.py | sed 's|^bench/||; s|\.py$||'
}

command_bench() {
    local name names
    mapfile -t names < <(benchmark_names)
    ((${#names[@]})) || die "there is no benchmark in bench/"
    if (($#)); then
        [[ " ${names[*]} " == *" $1 "* ]] ||
            die_of_usage "there is no benchmark '$1', only: ${names[*]}"
        names=("$1")
    fi
    need_packages build extension venv bench
    need_venv
    need_dotnets
    need_peers
    build_in build
    for name in "${names[@]}"; do
        say "bench/$name.py"
        STACKWELL_CACHE=$cache "$venv/bin/python" "bench/$name.py" "${@:2}"
    done
}
