"""Runs libFuzzer on each parser, under ASan and UBSan.

By default it is a short run with a fixed seed. STACKWELL_FUZZ_SECONDS makes each run that long and
random, and keeps what it has learnt in build/fuzz for the next. Findings go there too.
"""

import os
from types import SimpleNamespace

import pytest

from fuzz import il_seeds, profile_seeds, target_seeds
from support.paths import ROOT

FUZZER = ROOT / "build" / "sanitize" / "tests" / "fuzz" / "fuzz"
KEPT = ROOT / "build" / "fuzz"
SECONDS = int(os.environ.get("STACKWELL_FUZZ_SECONDS", "0"))
LIMITS = ["-timeout=20", "-malloc_limit_mb=512", "-rss_limit_mb=2048", "-max_len=20000"]
QUIET = ["-close_fd_mask=3", "-verbosity=0", "-print_final_stats=1"]
# With so many counters, the entropic schedule takes a third of the time.
FASTER = ["-entropic=0"]

# The target, what makes its seeds, and the length of the quick run.
RUNS = [
    ("profile", profile_seeds.recordings, 100),
    ("records", profile_seeds.records, 600),
    ("profile", profile_seeds.perf_data, 600),
    ("profile", profile_seeds.perf_stacks, 300),
    ("tracepoint", profile_seeds.tracepoints, 3000),
    ("profile", profile_seeds.perf_script, 600),
    ("profile", profile_seeds.folded, 400),
    ("profile", profile_seeds.pprof, 600),
    ("profile", profile_seeds.gperftools, 400),
    ("profile", profile_seeds.gmon, 400),
    ("profile", profile_seeds.nettraces, 400),
    ("profile", profile_seeds.pstats, 400),
    ("profile", profile_seeds.callgrind, 400),
    ("profile", profile_seeds.cpuprofile, 300),
    ("profile", profile_seeds.speedscope, 300),
    ("profile", profile_seeds.austin, 300),
    ("push", profile_seeds.push, 2000),
    ("option", profile_seeds.options, 3000),
    ("binary", target_seeds.binaries, 600),
    ("split_dwarf", target_seeds.split_dwarf, 600),
    ("debug_object", target_seeds.debug_objects, 1000),
    ("cython_lines", target_seeds.cython_lines, 1000),
    ("loaded_file", target_seeds.loaded_files, 1000),
    ("unwinding", target_seeds.unwinding, 1000),
    ("instructions", target_seeds.instructions, 500),
    ("python", target_seeds.python, 3000),
    ("python_objects", target_seeds.python_objects, 200),
    ("ring", target_seeds.ring, 1000),
    ("calls", target_seeds.calls, 2000),
    ("message", target_seeds.messages, 1000),
    ("proc", target_seeds.proc, 1000),
    ("name", target_seeds.names, 10000),
    ("generated_code", target_seeds.generated_code, 1000),
    ("event_pipe", target_seeds.event_pipe, 3000),
    ("portable_pdb", target_seeds.portable_pdbs, 2000),
    ("il", il_seeds.il, 10000),
    ("static_probes", target_seeds.static_probes, 3000),
    ("probe_plan", target_seeds.probed_code, 500),
    ("kallsyms", target_seeds.kallsyms, 2000),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "make_seeds", "quick_runs"), RUNS, ids=[run[1].__name__ for run in RUNS]
)
def test_no_input_crashes_hangs_or_leaks(
    stackwell, run, build, tmp_path, target, make_seeds, quick_runs
):
    if not FUZZER.exists():
        pytest.skip("build/sanitize was not built with clang; remove it and run ./dev test")
    folder = (KEPT if SECONDS else tmp_path) / make_seeds.__name__
    for needed in (folder / "corpus", KEPT):
        needed.mkdir(parents=True, exist_ok=True)
    tools = SimpleNamespace(stackwell=stackwell, run=run, build=build, folder=folder)
    for number, seed in enumerate(make_seeds(tools)):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
        # One that is refused would keep its reader's inner parts out of reach.
        if target == "profile":
            program = ["--exe=app"] * (folder / "app").exists()
            stackwell("report", *program, f"corpus/seed-{number}", cwd=folder)
    extent = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={quick_runs}"]
    options = [*LIMITS, *extent, *QUIET, *FASTER, f"-artifact_prefix={KEPT}/{make_seeds.__name__}-"]
    variables = {"FUZZ_TARGET": target, "HOME": folder}
    result = run(FUZZER, *options, "corpus", cwd=folder, env=variables, timeout=SECONDS + 120)
    print(result.stderr)
    assert "stat::number_of_executed_units" in result.stderr
