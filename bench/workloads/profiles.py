"""Profiles of real programs, as the tools of each format write them."""

import ctypes.util
import shutil
import subprocess
from pathlib import Path

from harness.tools import (
    PYTHON,
    TEST_PROGRAMS,
    MissingError,
    find,
    output_of,
    quote,
    words_of,
)
from workloads import jobs
from workloads.jobs import GCC, PERF, PYTHON_TESTS, count
from workloads.store import compiled, made

DWARF = "-m 64M -e cpu-clock -F 5000 --call-graph dwarf,16384"
# Each page that it touches is one sample.
FAULTS = """
import mmap, sys
with mmap.mmap(-1, 100 * mmap.PAGESIZE, mmap.MAP_PRIVATE) as pages:
    for _ in range(int(sys.argv[1]) // 100):
        pages[:: mmap.PAGESIZE] = bytes(100)
        pages.madvise(mmap.MADV_DONTNEED)
"""
# Whole kernel stacks with many different frames.
READING = "find /usr -type f | head -30000 | xargs -d '\\n' head -qc 100000 >/dev/null"


def write_output(line: str, path: Path) -> None:
    with path.open("wb") as file:
        subprocess.run(words_of(line), stdout=file, stderr=subprocess.DEVNULL, check=True)


def perf_record(options: str, line: str, path: Path) -> None:
    output_of(f"{PERF} {options} -o {path.name} -- {line}", path.parent)


def rewriting_for(seconds: float, python: str = PYTHON) -> str:
    return f"timeout {seconds} {jobs.rewriting(1_000_000, python)}; true"


def record_halves(python: str, samples: float, path: Path) -> None:
    """Half are of a C program with debug information, and half of Python."""
    seconds = samples / 5000 / 2
    native = f"{compiled(TEST_PROGRAMS / 'native.c')} plain {seconds}"
    perf_record(DWARF, f"sh -c {quote(f'{native}; {rewriting_for(seconds, python)}')}", path)


def record_faults(python: str, samples: int, path: Path) -> None:
    perf_record("-m 8M -g -e page-faults -c 1", f"{python} -c {quote(FAULTS)} {samples}", path)


@made("perf.data")
def dwarf_halves(scale: float, path: Path) -> None:
    record_halves(PYTHON, 30_000 * scale, path)


@made("perf.data")
def dwarf_halves_debug(scale: float, path: Path) -> None:
    record_halves(find("python313"), 30_000 * scale, path)


@made("perf.data")
def dwarf_gcc(scale: float, path: Path) -> None:
    perf_record(DWARF, GCC.line(scale), path)


@made("perf.data")
def faults(scale: float, path: Path) -> None:
    record_faults(PYTHON, count(scale, 200_000), path)


@made("perf.data")
def faults_debug(scale: float, path: Path) -> None:
    record_faults("@python313", count(scale, 200_000), path)


@made("perf.data")
def chains(scale: float, path: Path) -> None:
    """The interpreter has no frame pointers, so most chains are broken."""
    perf_record("-m 8M -g -e cpu-clock -F 20000", PYTHON_TESTS.line(scale), path)


@made("perf.data")
def chains_go(scale: float, path: Path) -> None:
    perf_record("-m 8M -g -e cpu-clock -F 20000", jobs.GOFMT.line(scale), path)


@made("perf.data")
def flat(scale: float, path: Path) -> None:
    perf_record(
        "-m 8M -e cpu-clock -F 20000", jobs.rewriting(count(scale, 10), find("python313")), path
    )


@made("script.txt")
def reading_text(_: float, path: Path) -> None:
    script = f"{READING}; {jobs.rewriting(50)}"
    perf_record("-g -e cpu-clock -F 10000", f"sh -c {quote(script)}", path.with_name("perf.data"))
    write_output(f"perf script -i {quote(path.with_name('perf.data'))}", path)


@made("script.txt")
def repeated_text(scale: float, path: Path) -> None:
    text = reading_text(1).read_bytes()
    with path.open("wb") as file:
        file.writelines([text] * count(scale, 100e6 / len(text)))


@made("script.txt")
def go_text(scale: float, path: Path) -> None:
    write_output(f"perf script --no-inline -i {quote(chains_go(scale))}", path)


@made("stacks.folded")
def go_folded(scale: float, path: Path) -> None:
    write_output(f"inferno-collapse-perf {quote(go_text(scale))}", path)


@made("job.pb.gz", "samples")
def own_pprof(scale: float, path: Path) -> None:
    record = f"stackwell record -F 5000 --all-frames -o {path.name}"
    output_of(f"{record} -- sh -c {quote(rewriting_for(scale))}", path.parent)


@made("compiler.pprof")
def go_pprof(_: float, path: Path) -> None:
    """Go comes with a profile of its compiler."""
    shutil.copy(jobs.go_root() / "src" / "cmd" / "compile" / "default.pgo", path)


@made("cpu.prof")
def gperftools(scale: float, path: Path) -> None:
    library = ctypes.util.find_library("profiler")
    if not library:
        raise MissingError("needs gperftools")
    variables = f"LD_PRELOAD={library} CPUPROFILE={path.name} CPUPROFILE_FREQUENCY=1000"
    output_of(f"env {variables} {PYTHON_TESTS.line(scale)}", path.parent)


@made("tests.pstats")
def pstats(scale: float, path: Path) -> None:
    output_of(f"python -m cProfile -o {path.name} {jobs.test_arguments(scale / 2)}", path.parent)


@made("callgrind.out")
def callgrind(scale: float, path: Path) -> None:
    """Python's start. The large one tells functions apart by their callers."""
    options = f"--tool=callgrind --callgrind-out-file={path.name}"
    options += " --separate-callers=8" if scale > 1 else ""
    output_of(f"valgrind {options} @python313 -S -c pass", path.parent)


@made("gmon.out")
def gmon(scale: float, path: Path) -> None:
    """Of a generated program, which is `app` beside it. Each function calls two later ones."""
    functions = count(scale, 500)
    lines = ["volatile long sum;"]
    for number in reversed(range(functions)):
        callees = [callee for callee in (2 * number + 1, 2 * number + 2) if callee < functions]
        calls = "".join(f"step_{callee}();" for callee in callees)
        lines.append(f"void step_{number}(void) {{ for (int i = 0; i < 999; i++) sum++; {calls} }}")
    lines.append("int main(void) { for (int i = 0; i < 100; i++) step_0(); }")
    path.with_name("app.c").write_text("\n".join(lines))
    output_of("gcc -pg app.c -o app", path.parent)
    output_of([str(path.with_name("app"))], path.parent)


@made("tsc.cpuprofile")
def cpuprofile(scale: float, path: Path) -> None:
    options = f"--cpu-prof --cpu-prof-name={path.name} --cpu-prof-interval={round(2000 / scale)}"
    output_of(jobs.typescript(options, checks=scale > 1), path.parent)


@made("tests.speedscope.json")
def speedscope(scale: float, path: Path) -> None:
    spy = f"py-spy record -r 1000 --nonblocking -f speedscope -o {path.name}"
    output_of(f"{jobs.WHATEVER_STATUS} @{spy} -- {PYTHON_TESTS.line(scale)}", path.parent)


@made("tests.austin")
def austin(scale: float, path: Path) -> None:
    output_of(f"austin -i 200 -t 1s -o {path.name} {PYTHON_TESTS.line(scale)}", path.parent)


def record_tests(program: str, scale: float, path: Path) -> None:
    line = f"{program} record -F 20000 -o {path.name} -- {PYTHON_TESTS.line(scale)}"
    output_of(line, path.parent)


@made("tests.data", "samples")
def recording(scale: float, path: Path) -> None:
    record_tests("stackwell", scale, path)


@made("tests.data", "samples")
def old_recording(scale: float, path: Path) -> None:
    """One that 0.2.1 can read too, if that is there."""
    try:
        program = quote(find("released"))
    except MissingError:
        program = "stackwell"
    record_tests(program, scale, path)


@made("tests.folded")
def folded(scale: float, path: Path) -> None:
    output_of(f"stackwell convert {quote(recording(scale))} -o {path.name}", path.parent)


@made("tests.folded")
def old_folded(scale: float, path: Path) -> None:
    output_of(f"stackwell convert {quote(old_recording(scale))} -o {path.name}", path.parent)
