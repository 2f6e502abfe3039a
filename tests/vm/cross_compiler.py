"""Compiles test programs for a guest of another architecture."""

from support.compiler import Compiler


class CrossCompiler(Compiler):
    """For C alone. `compiler` is gcc or clang."""

    def __init__(self, folder, machine):
        super().__init__(folder)
        self._machine = machine

    def _build(self, source, name, flags, compiler):
        flags = (f"--sysroot={self._machine.root}", *flags)
        if compiler == "clang":
            flags = (f"--target={self._machine.triplet}", *flags)
        else:
            compiler = f"{self._machine.triplet}-gcc"
        return super()._build(source, name, flags, compiler)
