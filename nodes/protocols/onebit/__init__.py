"""Protocols for 1-bit measurements, and what they all declare."""

from collections.abc import Callable
from typing import Any

import netemu

from ...coordination import rice
from ...coordination.master_checks import require_delivery
from ...coordination.master_workers import ROUNDS
from ...tuning.choices import Options, refuse_operator


def traits(name: str, warm_up: Callable[[], None], **others: Any) -> dict[str, Any]:
    """The arguments of `netemu.protocol`."""

    def prepare(data: netemu.Data, _: Options) -> Options:
        refuse_operator(name, data)
        return {}

    def warm_up_all(_: Options) -> None:
        rice.warm_up()
        warm_up()

    shared = {
        "problem": "onebit",
        "kinds": ("onebit",),
        "check": require_delivery,
        "rounds": ROUNDS,
    }
    return shared | {"prepare": prepare, "warm_up": warm_up_all} | others
