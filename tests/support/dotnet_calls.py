"""The calls that tests/programs/dotnet/Counted.cs makes, and those that a trace has."""

import json
import re
from collections import Counter
from types import SimpleNamespace

SCENES = ["Recursion", "Tiers", "Tails", "Exceptions", "Threads", "Names", "Plugins", "Vectors"]
# The callers of each method, and how often each calls it.
CALLERS = {
    "Recursion": {
        "Fib": {"Run": 1, "Fib": 242_784},
        "Even": {"Run": 1, "Odd": 500},
        "Odd": {"Even": 500},
    },
    "Tiers": {
        "Loop": {"Run": 201},
        "Wrapper": {"Loop": 300_000},
        "Small": {"Wrapper": 300_000},
        "Run.lambda#0": {"Run": 20_000},
    },
    "Tails": {"Sum": {"Run": 1_000_001}, "After": {"Run": 1}},
    "Exceptions": {
        "Once": {"Run": 100},
        "Descend": {"Rethrow": 100, "Descend": 400},
        "InFinally": {"Descend": 500},
        "InCatch": {"Rethrow": 100},
        "InNestedCatch": {"Rethrow": 100},
        "AfterCatch": {"Once": 500},
        "Length": {"Once": 100},
        "Filter": {"Rethrow": 200},  # a filter runs on top of the frame that throws
        "ThrowingFilter": {"Throw": 200},
    },
    "Threads": {"Step": {"Work": 80_000, "Foreign": 1}},
    "Names": {
        "Fetch": {"Run": 2},
        "Items": {"Run": 1},
        "Größe": {"Fetch": 2, "Items": 10},
        "Compare": {"Run.Local": 3},
        "Box.CompareTo": {"Compare": 3},
    },
    "Plugins": {"First": {"CallInCopy": 5}, "Second": {"CallInCopy": 5}},
    "Vectors": {"Deep": {"Work": 2, "Deep": 1200}, "Mix": {"Work": 600, "Deep": 1200}},
}
SMALL_LOG = """\
Enter Program.Main
  Enter Small.Run
    Enter Small.Pass
      Enter Small.Throw
      Leave Small.Throw
    Leave Small.Pass
    Enter Recursion.Fib
      Enter Recursion.Fib
      Leave Recursion.Fib
      Enter Recursion.Fib
      Leave Recursion.Fib
    Leave Recursion.Fib
  Leave Small.Run
Leave Program.Main
""".splitlines()


def read_trace(stackwell):
    report = json.loads(stackwell("report", "--json", "--graph").stdout)
    names = [row["name"].removeprefix("Counted.") for row in report["functions"]]
    calls, callers = Counter(), {name: Counter() for name in names}
    for name, row in zip(names, report["functions"], strict=True):
        calls[name] += row["calls"]
    for edge in report["graph"]:
        callers[names[edge["callee"]]][names[edge["caller"]]] += edge["calls"]
    return SimpleNamespace(report=report, calls=calls, callers=callers)


def log_of(text):
    lines = re.findall(r"^\[\d+\] ( *(?:Enter|Leave) \S+)", text, re.MULTILINE)
    return [line.replace("Counted.", "") for line in lines]
