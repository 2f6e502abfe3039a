"""./dev test-vm --run COMMAND: runs it in the checkout, and ends with its status."""

import shlex
import sys

from support.paths import ROOT
from vm.guest import Guest
from vm.image import GuestError
from vm.machines import DEFAULT_MACHINE, MACHINES, chosen_machines

TIMEOUT = 600


def run_in(machine, command):
    scratch = ROOT / "build" / "scratch"
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        with Guest(machine, scratch) as guest:
            result = guest.run(f"cd {shlex.quote(str(ROOT))}; {command}", TIMEOUT)
    except GuestError as error:
        return f"dev: {error}"
    sys.stdout.buffer.write(result.stdout_bytes)
    sys.stderr.write(result.stderr)
    return result.status


def main(command):
    for name in chosen_machines([DEFAULT_MACHINE]):
        if status := run_in(MACHINES[name], command):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
