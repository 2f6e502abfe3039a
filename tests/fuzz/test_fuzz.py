"""Runs libFuzzer on each parser, under ASan and UBSan.

By default it is a short run with a fixed seed. STACKWELL_FUZZ_SECONDS makes each run that long and
random, and keeps what it has learnt in build/fuzz for the next. Findings go there too.
"""

import os
from types import SimpleNamespace

import pytest

from fuzz import seeds
from support.paths import ROOT

FUZZER = ROOT / "build" / "sanitize" / "tests" / "fuzz" / "fuzz"
KEPT = ROOT / "build" / "fuzz"
SECONDS = int(os.environ.get("STACKWELL_FUZZ_SECONDS", "0"))
LIMITS = ["-timeout=20", "-malloc_limit_mb=512", "-rss_limit_mb=2048", "-max_len=20000"]


@pytest.mark.parametrize(
    ("target", "make_seeds", "quick_runs"),
    [
        ("profile", seeds.recordings, 100),
        ("records", seeds.records, 600),
        ("profile", seeds.perf_data, 600),
        ("profile", seeds.perf_script, 600),
        ("profile", seeds.folded, 400),
        ("profile", seeds.pprof, 600),
        ("profile", seeds.gperftools, 400),
        ("profile", seeds.gmon, 400),
        ("binary", seeds.binaries, 600),
        ("ring", seeds.ring, 1000),
        ("calls", seeds.calls, 2000),
        ("name", seeds.names, 10000),
        ("generated_code", seeds.generated_code, 1000),
        ("kallsyms", seeds.kallsyms, 2000),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_no_input_crashes_hangs_or_leaks(
    stackwell, run, build, tmp_path, target, make_seeds, quick_runs
):
    if not FUZZER.exists():
        pytest.skip("build/sanitize was not built with clang; remove it and run ./dev test")
    tools = SimpleNamespace(stackwell=stackwell, build=build, folder=tmp_path)
    corpus = (KEPT if SECONDS else tmp_path) / make_seeds.__name__
    for folder in (corpus, KEPT):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make_seeds(tools)):
        (corpus / f"seed-{number}").write_bytes(seed)
    extent = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={quick_runs}"]
    variables = {"FUZZ_TARGET": target, "HOME": str(tmp_path)}
    if make_seeds is seeds.gmon:
        variables["FUZZ_EXE"] = str(seeds.small_library(tools))
    findings = f"-artifact_prefix={KEPT}/{make_seeds.__name__}-"
    options = [
        *LIMITS,
        *extent,
        findings,
        "-close_fd_mask=3",
        "-verbosity=0",
        "-print_final_stats=1",
    ]
    result = run(FUZZER, *options, corpus, env=variables, timeout=SECONDS + 120)
    print(result.stderr)
    assert "stat::number_of_executed_units" in result.stderr
