"""What the benchmarks share."""

import subprocess
import sysconfig
from pathlib import Path

BENCH = Path(__file__).resolve().parent
PROGRAMS = BENCH.parent / "tests" / "programs" / "record"
STACKWELL = str(BENCH.parent / "build" / "stackwell")
PYTHON = "/usr/bin/python3"


def compile_c(source: Path, output: Path, *flags: str) -> str:
    subprocess.run(["gcc", "-O2", "-g", "-pthread", *flags, source, "-o", output], check=True)
    return str(output)


def compile_extension(source: Path, folder: Path) -> None:
    headers = f"-I{sysconfig.get_path('include')}"
    compile_c(source, folder / f"{source.stem}.so", "-shared", "-fPIC", headers)


def nested_calls(depth: int, innermost: str) -> str:
    """A Python program that runs a statement `depth` frames deep, each a function of its own."""
    lines = [f"def level_{level}(): level_{level + 1}()" for level in range(2, depth)]
    return "\n".join([*lines, f"def level_{depth}():\n    {innermost}", "level_2()", ""])


def output_of(command: list[str], folder: Path) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def cpu_seconds(pid: int) -> float:
    """Of the process and its children."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return own + sum(cpu_seconds(int(child)) for child in children)
