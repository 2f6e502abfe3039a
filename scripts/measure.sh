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

# Builds 0.2.1, which is the baseline of the benchmarks that have no peer.
make_released() {
    local folder=$cache/released commit=37901c15470853ae3cbffc885b0bddd8c6608d9b
    [[ -x $folder/build/stackwell ]] && return
    git cat-file -e "$commit" || return
    say "building 0.2.1 in $folder"
    mkdir -p "$folder"
    git archive "$commit" | tar -x -C "$folder" && cd "$folder" && build_in build
}

command_bench() {
    need_packages build extension venv bench
    need_venv
    need_node_modules
    need_conda_pythons
    need_dotnets
    need_peers
    need_pprof
    exclusively make_released || say "cannot build 0.2.1; that baseline will be left out"
    build_here
    cd "$caller_folder" || return
    STACKWELL_CACHE=$cache "$venv/bin/python" "$root/bench/run.py" "$@"
}
