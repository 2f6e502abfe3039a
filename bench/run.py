"""Prints one table of what Stackwell costs, beside other tools. See docs/performance.md."""

import argparse
import fnmatch
import importlib
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harness import table
from harness.rows import Row
from harness.tools import ROOT, FailureError, MissingError, settings

SUBJECTS = ["sampling", "waiting", "machine", "attaching", "memory", "tracing", "dotnet", "apis"]
SUBJECTS += ["perf_data", "readers", "writers", "reports", "page", "browser"]
STUDIES = ["accounting", "accuracy", "gate", "peak_sites", "window"]
QUICK_SCALE = 0.1


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"Subjects: {' '.join(SUBJECTS)}. Studies, which run alone and take arguments of "
        f"their own: {' '.join(STUDIES)}.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME|GLOB", help="rows or subjects; by default all")
    add("--goals", action="store_true", help="only the rows that have a goal")
    add("--list", action="store_true", help="name the rows, and run none")
    add("--quick", action="store_true", help="try each row once, at a tenth of its smaller size")
    add("--rounds", type=int, metavar="N", help="run each command so many times")
    add("--keep", type=Path, metavar="FOLDER", help="keep the inputs there, and use them again")
    add("--verbose", action="store_true", help="print each command")
    return parser.parse_intermixed_args()


def choose(patterns: list[str]) -> list[Row]:
    rows: list[tuple[str, Row]] = [
        (subject, row)
        for subject in SUBJECTS
        for row in importlib.import_module(f"subjects.{subject}").ROWS
    ]
    chosen = set()
    for pattern in patterns or ["*"]:
        names = {row.name for subject, row in rows if fnmatch.filter([subject, row.name], pattern)}
        if not names:
            sys.exit(f"there is no benchmark '{pattern}'; see ./dev bench --list")
        chosen |= names
    return [row for _, row in rows if row.name in chosen]


def measure(row: Row, is_quick: bool) -> tuple[str, bool]:
    """Its line of the table, and whether it has failed."""
    try:
        scales = [row.scales[0] * QUICK_SCALE] if is_quick else row.scales
        results = [row.measure(scale) for scale in scales]
    except MissingError as error:
        return table.unmeasured(row, f"not run: {error}"), False
    except Exception as error:
        details = error if isinstance(error, FailureError) else traceback.format_exc()
        print(f"{row.name}: {details}", file=sys.stderr)
        return table.unmeasured(row, "**failed**"), True
    return table.measured(row, results), any(result.has_failed for result in results)


def print_table(rows: list[Row], is_quick: bool) -> list[str]:
    """Returns the names of the rows that have failed."""
    print(table.head(), flush=True)
    failed = []
    for row in rows:
        start = time.monotonic()
        line, has_failed = measure(row, is_quick)
        print(line, flush=True)
        if has_failed:
            failed.append(row.name)
        if settings.verbose:
            print(f"{row.name} took {time.monotonic() - start:.1f} s", file=sys.stderr)
    return failed


def keep_mounts_private() -> None:
    """As root, perf and bpftrace mount tracefs by themselves, and leave it mounted."""
    if os.geteuid() == 0 and not os.environ.get("BENCH_HAS_OWN_MOUNTS"):
        os.environ["BENCH_HAS_OWN_MOUNTS"] = "1"
        os.execvp("unshare", ["unshare", "--mount", sys.executable, *sys.argv])


def main() -> None:
    keep_mounts_private()
    sys.path.append(str(ROOT / "tests"))
    os.environ.pop("DEBUGINFOD_URLS", None)
    os.environ |= {"PYTHONHASHSEED": "0", "TERM": "xterm", "no_proxy": "127.0.0.1"}
    os.environ["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"  # so that ICU is not needed
    if sys.argv[1:] and sys.argv[1] in STUDIES:
        importlib.import_module(f"studies.{sys.argv[1]}").main(sys.argv[2:])
        return
    options = parse_options()
    rows = [row for row in choose(options.names) if row.goal or not options.goals]
    if options.list:
        print("\n".join(f"{row.name:24}{row.work}" for row in rows))
        return
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        settings.scratch = Path(scratch)
        settings.inputs = (options.keep or settings.scratch).resolve()
        settings.rounds = options.rounds or (1 if options.quick else None)
        settings.verbose = options.verbose
        failed = print_table(rows, options.quick)
    print(f"{len(rows)} rows in {time.monotonic() - start:.0f} s", file=sys.stderr)
    if failed:
        sys.exit(f"these rows failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
