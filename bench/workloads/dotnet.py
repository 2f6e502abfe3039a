""".NET programs. The SDK of .NET 8 compiles them, and they run on any later runtime."""

import json
from pathlib import Path

from harness.tools import PROGRAMS, MissingError, find, output_of, quote
from workloads.store import made, once

SAMPLER = "Microsoft-DotNETCore-SampleProfiler:0:5"


def compiling(name: str) -> str:
    """The command line of the C# compiler, which writes NAME.exe in the current folder."""
    root = Path(find("dotnet8")).parent
    compiler = next(root.glob("sdk/*/Roslyn/bincore/csc.dll"), None)
    if not compiler:
        raise MissingError("needs the .NET SDK")
    libraries = root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
    references = " ".join(quote(f"-r:{library}") for library in libraries)
    source = quote(PROGRAMS / f"{name}.cs")
    return f"{quote(root / 'dotnet')} {quote(compiler)} -optimize {references} {source}"


def program(name: str, runtime: str = "dotnet10") -> str:
    """The command line of a file of programs/."""

    def make(path: Path) -> None:
        output_of(compiling(name), path.parent)
        framework = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
        options = {"runtimeOptions": {"rollForward": "Major", "framework": framework}}
        path.with_suffix(".runtimeconfig.json").write_text(json.dumps(options))

    return f"{quote(find(runtime))} {quote(once(f'dotnet-{name}', f'{name}.exe', make))}"


@made("csc.nettrace")
def nettrace(scale: float, path: Path) -> None:
    """The large one has all events of the runtime too."""
    providers = SAMPLER + (",Microsoft-Windows-DotNETRuntime:FFFFFFFFFF:5" if scale > 1 else "")
    variables = f"DOTNET_EnableEventPipe=1 DOTNET_EventPipeOutputPath={path.name}"
    output_of(
        f"env {variables} DOTNET_EventPipeConfig={providers} {compiling('Events')}", path.parent
    )
