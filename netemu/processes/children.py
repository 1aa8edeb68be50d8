"""Starting one of netemu's modules as a child process that inherits some sockets, and ending it."""

import os
import signal
import socket
import subprocess
import sys

from ..common.system import ONE_THREAD

_GRACE_S = 10


def start_module(
    module: str, ends: list[socket.socket], stdin: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """The child takes `ends` from `inherited_sockets`, and they are closed here."""
    descriptors = [end.fileno() for end in ends]
    try:
        # A session of its own keeps Ctrl-C for the launcher, which then stops the run in order.
        return subprocess.Popen(
            [sys.executable, "-Pum", module, *map(str, descriptors)],
            stdin=stdin,
            pass_fds=descriptors,
            env=os.environ | ONE_THREAD,
            start_new_session=True,
        )
    finally:
        for end in ends:
            end.close()


def inherited_sockets() -> list[socket.socket]:
    """In the child, the `ends` that `start_module` was given."""
    return [socket.socket(fileno=int(number)) for number in sys.argv[1:]]


def reap(child: subprocess.Popen[bytes]) -> None:
    """Wait for a child that has been told to end, and kill its process group if it does not."""
    try:
        child.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
