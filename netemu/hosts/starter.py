"""Starting `netemu node` for the user: through ssh, or on this machine."""

import os
import shlex
import subprocess
import sys
import sysconfig
from contextlib import suppress
from time import monotonic

from ..common.errors import InputError

_WAIT = "30s"
_HINTS = {
    127: "{program} was not found there; install it, or give its path with --remote-netemu",
    255: "`ssh {name} true` must work without a password",
}


class Starter:
    """The `netemu node` processes that the launcher has started, here or through ssh."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._program = "netemu"
        self._processes: dict[subprocess.Popen[bytes], str] = {}

    def start_here(self, address: str) -> None:
        self._start("launcher", [sys.executable, "-Pm", "netemu", *_node(address, "launcher")])

    def start_through_ssh(self, name: str, address: str, netemu: str | None) -> None:
        if name.startswith("-"):
            raise InputError(f"--ssh: {name} is not the name of a machine")
        # Machines that share this one's files find the same netemu and the same protocol file.
        scripts, folder = shlex.quote(sysconfig.get_path("scripts")), shlex.quote(os.getcwd())
        self._program = netemu or "netemu"
        program = shlex.quote(self._program).replace("'~/", '"$HOME"\'/', 1)
        arguments = shlex.join(_node(address, name.rpartition("@")[2]))
        script = (
            f'cd {folder} 2>/dev/null; PATH={scripts}:"$PATH":"$HOME"/.local/bin;'
            f" exec env {shlex.join(_blas_settings())} {program} {arguments}"
        )
        options = ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15"]
        options += ["-o", "RemoteCommand=none"]  # ssh refuses a command beside a configured one
        self._start(name, ["ssh", *options, "--", name, f"sh -c {shlex.quote(script)}"])

    def _start(self, name: str, command: list[str]) -> None:
        try:
            # A session of its own keeps Ctrl-C for the launcher.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        self._processes[process] = name
        assert process.stdin is not None
        with suppress(BrokenPipeError), process.stdin as pipe:
            pipe.write(self._key + b"\n")

    def require_running(self) -> None:
        for process, name in self._processes.items():
            if (code := process.poll()) is not None:
                hint = _HINTS.get(code, "see its message above")
                hint = hint.format(name=name, program=self._program)
                raise InputError(f"cannot start netemu on {name} (exit code {code}): {hint}")

    def close(self) -> None:
        deadline = monotonic() + 2.0
        for process in self._processes:
            try:
                process.wait(max(deadline - monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _blas_settings() -> list[str]:
    """They choose the kernels, and so the last digits of a result."""
    names = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "MKL_CBWR")
    return [f"{name}={os.environ[name]}" for name in names if name in os.environ]


def _node(address: str, name: str) -> list[str]:
    return ["node", address, "--key", "-", "--name", name, "--wait", _WAIT, "--quiet"]
