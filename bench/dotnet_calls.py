"""What `stackwell trace` adds to one call of a .NET method, measured as in calls.py."""

import json
import os
import tempfile
from pathlib import Path

from calls import TRACE, best_times
from common import BENCH, output_of

RUNTIMES = Path(os.environ.get("STACKWELL_CACHE") or BENCH.parent / ".cache") / "dotnet"


def compile_program(folder: Path, name: str = "Calls") -> str:
    os.environ["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"  # so that ICU is not needed
    compiler = next(RUNTIMES.glob("*/lib/dotnet/sdk/*/Roslyn/bincore/csc.dll"), None)
    if not compiler:
        raise SystemExit("there is no .NET SDK; with micromamba, ./dev bench installs one")
    root = compiler.parents[4]
    references = [f"-r:{dll}" for dll in root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
    source = str(BENCH / f"{name}.cs")
    output_of([str(root / "dotnet"), str(compiler), "-optimize", *references, source], folder)
    framework = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
    settings = {"runtimeOptions": {"rollForward": "Major", "framework": framework}}
    (folder / f"{name}.runtimeconfig.json").write_text(json.dumps(settings))
    return f"{name}.exe"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        program = compile_program(Path(name))
        for dotnet in sorted(RUNTIMES.glob("*/lib/dotnet/dotnet")):
            bare = [str(dotnet), program]
            commands = {
                "bare": bare,
                "summed": [*TRACE, *bare],
                "timeline": [*TRACE, "--timeline", *bare],
            }
            times = best_times(commands, Path(name))
            print(
                f".NET {dotnet.parents[2].name}: summed {times['summed']:.1f} ns a call, "
                f"timeline {times['timeline']:.1f} ns"
            )


if __name__ == "__main__":
    main()
