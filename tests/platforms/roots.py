"""Runs shell commands in another root file system, on this machine or in a guest."""

import shlex

from support.folded import parse_folded
from support.instructions import disassemble, library_for, parse_instructions, write_samples
from support.privileges import NOBODY

RELEASES = {"11": "bullseye", "12": "bookworm", "13": "trixie"}
# Four times as long as the start has taken, which is seconds in a guest.
WORK = """def work():
    end = 1 + 5 * time.process_time()
    while time.process_time() < end: sum(range(10**5))"""


class Root:
    """`shell(command, timeout=)` runs a command outside it. `mounts` maps its folders to ours."""

    def __init__(self, shell, tree, mounts):
        self._shell = shell
        self._tree = tree
        self._mounts = {"/proc": "/proc", "/sys": "/sys", "/dev": "/dev"} | mounts
        for inside in self._mounts:
            (tree / inside.lstrip("/")).mkdir(parents=True, exist_ok=True)

    def run(self, command, *, user=NOBODY, timeout=300):
        """Runs it in /tmp, and returns its standard output. The mounts end with it."""
        steps = [
            ["mount", "--rbind", str(outside), f"{self._tree}{inside}"]
            for inside, outside in self._mounts.items()
        ]
        variables = ["PATH=/tmp/venv/bin:/usr/bin:/bin:/usr/sbin:/sbin", "HOME=/tmp"]
        variables.append("PYTHONPYCACHEPREFIX=/tmp/compiled")  # unpacked packages have no .pyc
        enter = ["exec", "chroot", f"--userspec={user}:{user}", str(self._tree)]
        steps.append([*enter, "env", "-i", "-C", "/tmp", *variables, "sh", "-ec", command])
        script = " && ".join(map(shlex.join, steps))
        result = self._shell(
            shlex.join(["unshare", "--mount", "sh", "-c", script]), timeout=timeout
        )
        assert result.status == 0, f"{command}\n{result.stdout[-3000:]}{result.stderr}"
        return result.stdout

    def record(self, *options, program="stackwell", user=NOBODY):
        """The stacks of a Python program that spends its time in `work`."""
        target = ["python3", "-c", f"import time\n{WORK}\nwork()"]
        name = f"{user}.folded"
        command = shlex.join([program, "record", *options, "-o", name, "--", *target])
        return parse_folded(self.run(f"{command} && cat {name}", user=user))

    def profile_a_region(self):
        program = f"import stackwell, time\n{WORK}\nwith stackwell.profile('region.folded'): work()"
        return parse_folded(self.run(f"python3 -c {shlex.quote(program)} && cat region.folded"))

    def lists_arm_code(self, build, program="stackwell"):
        """Whether `report --asm` finds the instructions that LLVM does, which takes Capstone."""
        library = library_for(build, "portable.c", "aarch64-linux-gnu")
        addresses = list(disassemble(library, "work"))
        write_samples(self._mounts["/mnt"], library, addresses, "aarch64")
        report = self.run(f"{program} report /mnt/made.data --symfs /mnt --asm work")
        rows = parse_instructions(report)
        return list(rows) == addresses and any(row.text == "ret" for row in rows.values())


def is_whole(stacks, function="work (<string>)"):
    """Whether most samples have that function, under native frames from the program's start.

    A guest on a busy host has much unsampled time, which says nothing of the stacks.
    """
    sampled = stacks.where(lambda stack: not any("[unsampled" in frame for frame in stack))
    return sampled.share("__libc_start_main", function) > 0.5
