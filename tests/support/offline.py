"""Run a command in a network namespace that has only loopback, wherever the system allows one.

python -m tests.support.offline pytest
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

BRING_UP_LOOPBACK = """
import fcntl, os, socket, struct, sys
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
os.execvp(sys.argv[1], sys.argv[1:])
"""


def is_offline():
    """Whether the routing table is empty, as it is in a new namespace."""
    routes = Path("/proc/net/route")
    return routes.exists() and len(routes.read_text().splitlines()) <= 1


@cache
def namespace_command():
    """The words to put before a command; none if this system gives no namespace."""
    if shutil.which("unshare"):
        for options in (["--net"], ["--net", "--map-root-user"]):
            words = ["unshare", *options, sys.executable, "-c", BRING_UP_LOOPBACK]
            if subprocess.run([*words, "true"], capture_output=True).returncode == 0:
                return words
    return []


if __name__ == "__main__":
    if not namespace_command():
        print(
            "This system gives no network namespace, so Ray will start with the network open.",
            file=sys.stderr,
        )
    command = [*namespace_command(), *sys.argv[1:]]
    os.execvp(command[0], command)
