"""Keeping imports and just-in-time compilation off the nodes' clocks.

A process pays for them once. If they were timed, the first node of the first run would pay for
all the others. Libraries import late: torch's first optimiser takes seconds.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib import _bootstrap
from typing import Any

from .clock import background_work, begin_untimed, end_untimed, untimed
from .torch_state import on_torch_import

importer: Any = _bootstrap
"""Python calls its `_find_and_load` for every module that is not yet loaded."""
plain_import: Callable[..., Any] = importer._find_and_load
_JAX_COMPILES = "/jax/core/compile/"


def untimed_import(name: str, *rest: Any) -> Any:
    """Stands in for `plain_import` while protocol code runs."""
    if name in sys.modules:
        return plain_import(name, *rest)
    with untimed():
        module = plain_import(name, *rest)
        if name == "torch":
            on_torch_import(module)
        elif name in _COMPILERS:
            _COMPILERS[name](module)
        return module


def watch_compilers() -> None:
    """Those that are loaded already. `untimed_import` sees to the others."""
    for name, watch in _COMPILERS.items():
        if module := sys.modules.get(name):
            watch(module)


@contextmanager
def watching_libraries() -> Iterator[None]:
    """For a protocol's code that runs before the clock starts, and may load a library."""
    watch_compilers()
    before, importer._find_and_load = importer._find_and_load, untimed_import
    try:
        yield
    finally:
        importer._find_and_load = before


@cache
def _watch_numba(events: Any) -> None:
    class Compilations(events.Listener):
        def on_start(self, event: object) -> None:
            begin_untimed()

        def on_end(self, event: object) -> None:
            end_untimed()

    events.register("numba:compiler_lock", Compilations())


@cache
def _watch_jax(jax: Any) -> None:
    def listen(action: Callable[[], None], event: str, *_: object, **__: object) -> None:
        if event.startswith(_JAX_COMPILES):
            action()

    with suppress(AttributeError):  # an old JAX does not say when it begins to compile
        jax.monitoring.register_scalar_listener(partial(listen, begin_untimed))
        jax.monitoring.register_event_duration_secs_listener(partial(listen, end_untimed))
    # JAX returns before it has computed, so its work would fall in another node's turn. It can
    # be told not to, but only before its first computation.
    with suppress(AttributeError):
        if not jax._src.xla_bridge.backends_are_initialized():
            jax.config.update("jax_cpu_enable_async_dispatch", False)
            return
    background_work.append(partial(_wait_for_jax, jax))


def _wait_for_jax(jax: Any) -> None:
    for array in jax.live_arrays():
        with suppress(RuntimeError):  # the protocol sees the error when it uses the array
            if not array.is_ready():
                array.block_until_ready()


_COMPILERS = {"jax": _watch_jax, "numba.core.event": _watch_numba}
