"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
STACKWELL = Path(os.environ.get("STACKWELL") or ROOT / "build" / "stackwell").resolve()
# The same, with a BPF program from the newest clang. ./dev builds it.
NEW_CLANG_STACKWELL = ROOT / "build" / "stackwell-new-clang"
CACHE = Path(os.environ.get("STACKWELL_CACHE") or ROOT / ".cache").resolve()
CORPUS = Path(os.environ.get("STACKWELL_CORPUS") or ROOT.parent / "shared" / "corpus").resolve()
