"""`netemu list`."""

from ..common.collector import loading
from .options import AsJson


def command(as_json: AsJson = False) -> None:
    """List the protocols, problems, codecs and networks, with their options."""
    with loading():
        from . import catalogue

        print(catalogue.as_json() if as_json else catalogue.as_text())
