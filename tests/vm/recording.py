"""Records in a guest, and reads the result on the host, which is much faster."""

import itertools
import shutil

from support.paths import PROGRAMS
from support.recorded import Recorded

AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
NUMBERS = itertools.count()


def succeed(guest, script):
    result = guest.run(f"set -e; cd /tmp\n{script}", timeout=300)
    assert result.status == 0, result.stderr
    return result


def record_in(guest, stackwell, arguments, *, before=":", program="stackwell"):
    """`stackwell` is the host's. `before` is a script that runs first."""
    path = guest.scratch / f"recording{next(NUMBERS)}.data"
    script = f"{before}\n{program} record -o /tmp/{path.name} {arguments}"
    result = succeed(guest, f"{script}\ninstall -m 644 {path.name} {path}")
    return Recorded(stackwell, path, result)


def python_command(build, python, script):
    """For a script of programs/record, which can then import the extension of workload.c."""
    extension = build.extension("record/workload.c", python)
    return f"{python} -S {shutil.copy(PROGRAMS / 'record' / script, extension.parent)}"
