"""What `stackwell trace -p` adds to one call of a .NET method, and to a method that is not chosen.

One process times both before, during and after each trace. Each figure is the best of 7 runs.
"""

import signal
import subprocess
import tempfile
from pathlib import Path

from calls import TRACE
from dotnet_calls import RUNTIMES, compile_program


def best_times(program: subprocess.Popen[str]) -> tuple[float, float]:
    assert program.stdin
    assert program.stdout
    print(file=program.stdin, flush=True)
    chosen, other = map(float, program.stdout.readline().split())
    return chosen, other


def traced_times(program: subprocess.Popen[str], options: list[str]) -> tuple[float, float]:
    command = [*TRACE, "-p", str(program.pid), "--only", "Attached.Chosen", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as tracer:
        assert tracer.stderr
        if "recording" not in (first_line := tracer.stderr.readline()):
            raise SystemExit(first_line)
        times = best_times(program)
        tracer.send_signal(signal.SIGINT)
        tracer.communicate()
    return times


def measure(dotnet: Path, folder: Path, dll: str) -> None:
    command = [str(dotnet), str(folder / dll)]
    output = ["-o", str(folder / "stackwell.data")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as program:
        chosen, other = best_times(program)
        print(f".NET {dotnet.parents[2].name}: a bare call takes {chosen:.1f} ns; added to that:")
        for name, options in {"summed": [], "timeline": ["--timeline"], "after": None}.items():
            times = (
                best_times(program) if options is None else traced_times(program, output + options)
            )
            print(f"  {name}: {times[0] - chosen:.1f} ns, not chosen {times[1] - other:.1f} ns")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        dll = compile_program(Path(name), "Attached")
        for dotnet in sorted(RUNTIMES.glob("*/lib/dotnet/dotnet")):
            measure(dotnet, Path(name), dll)


if __name__ == "__main__":
    main()
