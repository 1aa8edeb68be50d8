"""Choosing and checking the mixing weights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from ..common.errors import InputError
from ..common.units import parse_number
from .network import Network, Weighting
from .values import parse_choice
from .yamlfile import place_of

_TOLERANCE = 1e-6


def with_weights(network: Network, weights: object, place: str) -> Network:
    """`weights` is the name of a rule, or each node's row by name."""
    if not isinstance(weights, Mapping):
        rule = cast(Weighting, parse_choice(("uniform", "metropolis"), weights, place))
        return replace(network, weighting=rule, weights_chosen=True, explicit_weights={})
    rows = {}
    for name, row in weights.items():
        where = f"{place_of(weights, place, name)}: the weights of {name}"
        i = network.find(name, where)
        if not isinstance(row, Mapping):
            raise InputError(f"{where}: expected each neighbour's name and weight")
        rows[i] = {network.find(other, where): _weight(w, where) for other, w in row.items()}
        rows[i].setdefault(i, max(0.0, 1 - sum(rows[i].values())))
        if not network.overlay_generator:  # else the neighbours are not known yet
            _check_row(network, i, rows[i], where)
    return replace(network, weighting="explicit", weights_chosen=True, explicit_weights=rows)


def _weight(value: object, place: str) -> float:
    top, slash, bottom = value.partition("/") if isinstance(value, str) else (value, "", "")
    weight, whole = parse_number(top, place), parse_number(bottom, place) if slash else 1
    if not 0 <= weight <= whole or not whole:
        raise InputError(f"{place}: {value} is not between 0 and 1")
    return weight / whole


def _check_row(network: Network, i: int, row: Mapping[int, float], place: str) -> None:
    if network.nodes[i].router:
        raise InputError(f"{place}: a router has no weights")
    if unheard := sorted(row.keys() - {i, *network.hears[i]}):
        raise InputError(f"{place}: it does not hear {network.list_names(unheard)}")
    if missing := [j for j in network.hears[i] if j not in row]:
        raise InputError(f"{place}: none is given for {network.list_names(missing)}")
    if abs((total := sum(row.values())) - 1) > _TOLERANCE:
        raise InputError(f"{place}: they add up to {total:.7g}, not 1; fractions such as 1/3 work")


def settle_weights(network: Network, place: str) -> Network:
    """Check chosen weights against the network's final neighbours, or give it the default ones."""
    if not network.weights_chosen:
        return replace(network, weighting=network.default_weighting)
    if network.weighting == "metropolis" and network.directed:
        raise InputError(f"{place}: Metropolis weights need every neighbour to be heard both ways")
    if network.weighting == "explicit":
        for i in network.participants:
            where = f"{place}: the weights of {network.names[i]}"
            if i not in network.explicit_weights:
                raise InputError(f"{where} are missing")
            _check_row(network, i, network.explicit_weights[i], where)
    return network
