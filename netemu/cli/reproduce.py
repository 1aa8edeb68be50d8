"""`netemu reproduce`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..common.collector import loading
from . import options
from .options import option


def command(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME...]",
            help="nbpdn, onebit, beyond, or one experiment from `netemu list`.  [default: nbpdn"
            " onebit]",
            show_default=False,
        ),
    ] = None,
    quick: Annotated[
        bool, Option("--quick/--full", help="A few trials, or enough to publish.")
    ] = True,
    trials: options.Trials = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    out: Annotated[
        Path | None, option("The folder; one left unfinished is resumed.", "DIR")
    ] = None,
) -> None:
    """Run the papers' experiments, with the published values beside ours."""
    given: dict[str, Any] = locals() | {"names": names or ["nbpdn", "onebit"]}
    from .terminal import take_over_terminal

    take_over_terminal()
    with loading():
        from .sweep_terminal import reproduce

    raise typer.Exit(0 if reproduce(**given) else 1)
