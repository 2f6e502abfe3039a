"""Computes, sleeps and checks its own results until a file named `go` appears.

It notes its pid in `pid`, and how many rounds it has done in `rounds`.
"""

import os
import time
from pathlib import Path


def work():
    return sum(number * number for number in range(100_000))


def note(name, value):
    Path(f"{name}.new").write_text(str(value))
    os.rename(f"{name}.new", name)


note("pid", os.getpid())
rounds = 0
while not os.path.exists("go"):
    assert work() == 333328333350000
    time.sleep(0.001)
    rounds += 1
    note("rounds", rounds)
note("done", rounds)
