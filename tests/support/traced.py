"""A trace, read back through the command line."""

from collections import Counter
from functools import cached_property

from support.recorded import Recorded

INSTRUMENT = ("-finstrument-functions",)
# -pg needs the frame pointer, and sees only the calls that the optimizer leaves.
GPROF = ("-fno-omit-frame-pointer", "-pg", "-DKEEP_CALLS")


class Traced(Recorded):
    @cached_property
    def report(self):
        return self.json("--graph")

    @cached_property
    def calls(self):
        """By the name of the function."""
        calls = Counter()
        for function in self.report["functions"]:
            calls[function["name"]] += function.get("calls", 0)
        return +calls

    def callers(self, name):
        """The calls of one function, by the name of the caller."""
        names = [function["name"] for function in self.report["functions"]]
        calls = Counter()
        for edge in self.report["graph"]:
            if names[edge["callee"]] == name:
                calls[names[edge["caller"]]] += edge.get("calls", 0)
        return dict(+calls)

    def function(self, name):
        (found,) = (function for function in self.report["functions"] if function["name"] == name)
        return found


def trace_with(stackwell, *command, flags=(), **options):
    # An empty or failed run would leave an earlier one's file.
    (stackwell.folder / "out.data").unlink(missing_ok=True)
    result = stackwell("trace", "-o", "out.data", *flags, "--", *command, **options)
    return Traced(stackwell, "out.data", result)
