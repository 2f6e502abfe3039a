"""Profile a region of a program, with Python and native frames in one stack.

    with stackwell.profile("out.html"):
        work()

`profile` is also a decorator, and `start` and `stop` do the same by hand. None needs privileges.
"""

from ._profile import Profile, profile, start, stop
from ._warnings import ProfileWarning

__all__ = ["Profile", "ProfileWarning", "profile", "start", "stop"]
