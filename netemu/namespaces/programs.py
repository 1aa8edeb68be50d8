"""`netemu exec`: other people's programs on the emulated network."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import Any

from ..common.errors import InputError
from ..planning.options import RunConfig
from ..planning.plan import Plan, make_plan
from ..plugins.traits import protocol
from ..processes.control_socket import ControlSocket
from ..processes.messages import Request
from ..processes.steering import Steering
from ..results.folder import claim_folder, require_free
from ..results.recorder import Recorder
from ..results.result import Result
from ..topology.network import Network
from .addresses import host_names
from .commands import Command, node_variables
from .sandbox import ForPrograms, Sandbox
from .supervisor import Supervisor
from .tables import printable

_OPTIONS = ("topology", "link", "largest", "only", "overlay", "seed", "detect", "tcp")


@dataclass(frozen=True)
class Programs:
    """What to run, as the command line gives it. Nodes are by name."""

    on: Sequence[tuple[str, str]]
    servers: Sequence[tuple[str, str]]
    everywhere: Sequence[str]
    pcaps: Sequence[tuple[str, str]]
    environment: Mapping[str, str]


@dataclass(frozen=True)
class _ProgramsPlan(Plan):
    """A run that has programs in place of a protocol."""

    programs: Programs

    def describe(self) -> dict[str, Any]:
        """`argv` holds the words that repeat the run."""
        described, programs, argv = super().describe(), self.programs, ["exec"]
        for key in (key for key in _OPTIONS if key in self.config.model_fields_set):
            flag = [] if key == "topology" else [f"--{key}"]
            value = f"{described[key]}s" if key == "detect" else str(described[key])
            argv += [] if described[key] is None else flag if key == "largest" else [*flag, value]
        pairs = {"--server": programs.servers, "--on": programs.on, "--pcap": programs.pcaps}
        argv += [word for flag, given in pairs.items() for pair in given for word in (flag, *pair)]
        argv += [word for line in programs.everywhere for word in ("--all", line)]
        return described | {"argv": list(map(printable, argv))}


@protocol(rounds=None, connected=False)
async def _no_protocol(node: Any) -> None:
    """Stands in the plan for the programs, and is never run."""


def run_programs(
    options: dict[str, Any],
    programs: Programs,
    cancel: threading.Event,
    show: Callable[[str, str], None],
) -> Result:
    """Run to any end. `show` gets each line of output, after its node's name."""
    began = monotonic()
    fixed = {"protocol": _no_protocol, "delivery": "kernel", "on_failure": "continue"}
    config = RunConfig.checked(**options, **fixed)
    if config.out is not None:
        require_free(config.out)
    with closing(Sandbox(cancel)) as sandbox:  # first, so that it loads while the plan is made
        plan = _ProgramsPlan(config, make_plan(config).job, "exec", None, None, {}, programs)
        network = plan.job.network
        commands, links = _commands(network, programs), _captured_links(network, programs)
        recorder = Recorder(plan, began, lambda: claim_folder(config.out, "runs", "exec"), None)
        with closing(ControlSocket()) as control:
            namespaces = sandbox.build(plan, ForPrograms(control.folder, bool(links)))
            recorder.begin()
            supervisor = Supervisor(recorder, sandbox, commands, programs.environment, show, cancel)
            steering = _ShellSteering(control, recorder, supervisor, cancel, namespaces)
            outcome = supervisor.run(links, steering)
    return recorder.finish(outcome)


def find_node(network: Network, name: str, place: str) -> int:
    """By its name, or its host name."""
    hosts = host_names(network.names)
    known_as_host = name in hosts and name not in network.index
    return hosts.index(name) if known_as_host else network.find(name, place)


def _commands(network: Network, programs: Programs) -> list[Command]:
    commands = [
        Command(find_node(network, name, flag), line, server=flag == "--server")
        for flag, given in (("--server", programs.servers), ("--on", programs.on))
        for name, line in given
    ]
    commands += [Command(n, line) for line in programs.everywhere for n in network.participants]
    if not all(command.line.strip() for command in commands):
        raise InputError("a command is empty")
    return commands


def _captured_links(network: Network, programs: Programs) -> set[tuple[int, int]]:
    links = set()
    for names in programs.pcaps:
        here, there = (find_node(network, name, "--pcap") for name in names)
        if (here, there) not in network.links and (there, here) not in network.links:
            raise InputError(f"--pcap: no link joins {names[0]} and {names[1]}")
        links.add((here, there))
    return links


class _ShellSteering(Steering):
    """The `Steering` of `netemu exec`, which also tells `netemu shell` where a node is."""

    def __init__(
        self,
        control: ControlSocket,
        recorder: Recorder,
        supervisor: Supervisor,
        cancel: threading.Event,
        namespaces: dict[int, list[str]],
    ) -> None:
        super().__init__(control, recorder, supervisor, cancel)
        self._namespaces = namespaces

    def _carry_out(self, request: Request, wall: float) -> dict[str, Any]:
        if request.action != "namespaces":
            return super()._carry_out(request, wall)
        network = self._recorder.plan.job.network
        node = find_node(network, str(request.event.get("node")), "shell")
        variables = node_variables(network, host_names(network.names), node)
        return {"namespaces": self._namespaces[node], "variables": variables}
