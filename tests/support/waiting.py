"""What the tests of waiting time share."""

from pathlib import Path

from support.paths import PROGRAMS
from support.processes import wait_until

WAITER = PROGRAMS / "wall" / "waiter.py"


def thread_states(pid):
    """The letters of ps, one for each thread."""
    files = Path(f"/proc/{pid}/task").glob("*/stat")
    return "".join(path.read_text().rpartition(") ")[2][0] for path in files)


def runs_by_thread(pid):
    """How often each thread has been given a CPU."""
    files = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return {path.parent.name: int(path.read_text().split()[2]) for path in files}


def start_stuck(runner, program):
    """Starts the scene `stuck` of waiter.c, and returns once all of its threads are blocked."""
    target = runner.start(program, "stuck")
    target.wait_for_output("ready")

    def is_still():
        before = runs_by_thread(target.pid)
        return thread_states(target.pid) == "S" * 7 and before == runs_by_thread(target.pid)

    wait_until(is_still, "every thread to block")
    return target
