"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
STACKWELL = Path(os.environ.get("STACKWELL") or ROOT / "build" / "stackwell").resolve()
CACHE = Path(os.environ.get("STACKWELL_CACHE") or ROOT / ".cache").resolve()
CORPUS = Path(os.environ.get("STACKWELL_CORPUS") or ROOT.parent / "shared" / "corpus").resolve()
