"""The bytes that a recording takes for each sample of a steady workload, times included."""

import json
import tempfile
from pathlib import Path

from common import PROGRAMS, PYTHON, STACKWELL, compile_extension, nested_calls, output_of

SECONDS = (3, 30)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compile_extension(PROGRAMS / "workload.c", folder)
        for seconds in SECONDS:
            program = nested_calls(30, f"import workload; workload.compute({seconds})")
            output_of([STACKWELL, "record", "--", PYTHON, "-c", program], folder)
            report = json.loads(output_of([STACKWELL, "report", "--json"], folder))
            samples = report["events"][0]["samples"]
            size = (folder / "stackwell.data").stat().st_size
            print(f"{samples:7,} samples  {size / samples:5.1f} bytes each")


if __name__ == "__main__":
    main()
