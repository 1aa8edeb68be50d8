"""The table of rounds: streamed to `rounds.csv`, or kept in memory when there is no folder."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import json

from ..common.errors import RunFailed
from .csvtext import protect
from .folder import replacing

COLUMNS = (
    "node",
    "round",
    "time_s",
    "compute_s",
    "wait_s",
    "payload_bytes",
    "wire_bytes",
    "messages",
    "lag_s",
    "waited_for",
)
NODE, ROUND, TIME, COMPUTE, WAIT, PAYLOAD, WIRE, MESSAGES, LAG, WAITED_FOR = range(len(COLUMNS))
_WHOLE = (ROUND, PAYLOAD, WIRE, MESSAGES)


def as_columns(block: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
    """A block of numbers as named columns, with names for node indices."""
    labels = np.array([*names, ""], dtype=object)  # index -1 is nobody
    columns = list(block.T)
    for place in (NODE, WAITED_FOR):
        columns[place] = labels[columns[place].astype(int)]
    for place in _WHOLE:
        columns[place] = columns[place].astype(np.int64)
    return dict(zip(COLUMNS, columns, strict=True))


class RoundsInMemory:
    """The table of a run that has no folder."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._blocks: list[tuple[np.ndarray, Mapping[str, np.ndarray]]] = []

    def append(self, block: np.ndarray, scores: Mapping[str, np.ndarray]) -> None:
        self._blocks.append((block, scores))

    def rename(self, old: str, new: str) -> None:
        self._blocks = [
            (block, {new if name == old else name: values for name, values in scores.items()})
            for block, scores in self._blocks
        ]

    def finish(self) -> dict[str, Any]:
        whole = np.concatenate([np.empty((0, len(COLUMNS))), *(block for block, _ in self._blocks)])
        return as_columns(whole, self._names) | {
            name: np.concatenate(
                [scores.get(name, np.full(len(block), np.nan)) for block, scores in self._blocks]
            )
            for name in {name: None for _, scores in self._blocks for name in scores}
        }


class RoundsOnDisk:
    """`rounds.csv`, which gains a column when a score first appears."""

    def __init__(self, names: Sequence[str], path: Path) -> None:
        self._names = [_quoted(protect(name)) for name in names]
        self._scores: list[str] = []
        self._path = path
        self._write([COLUMNS])

    def append(self, block: np.ndarray, scores: Mapping[str, np.ndarray]) -> None:
        if new := [name for name in scores if name not in self._scores]:
            self._rewrite(self._scores + new)
        blank = np.full(len(block), np.nan)
        columns = [*as_columns(block, self._names).values()]
        columns += (scores.get(name, blank) for name in self._scores)
        self._write(zip(*map(_cells, columns), strict=True))

    def rename(self, old: str, new: str) -> None:
        if old in self._scores:
            self._rewrite([new if name == old else name for name in self._scores])

    def _rewrite(self, scores: list[str]) -> None:
        blanks = [""] * (len(scores) - len(self._scores))
        with open(self._path, encoding="utf-8", newline="") as old, replacing(self._path) as file:
            rows, writer = csv.reader(old), csv.writer(file, lineterminator="\n")
            next(rows)
            writer.writerow([*COLUMNS, *map(protect, scores)])
            writer.writerows(row + blanks for row in rows)
        self._scores = scores

    def _write(self, rows: Iterable[Sequence[str]]) -> None:
        try:
            with open(self._path, "a", encoding="utf-8", newline="") as file:
                file.write("\n".join([*map(",".join, rows), ""]))
        except OSError as error:
            raise RunFailed(f"cannot write {self._path}: {error.strerror}") from None

    def finish(self) -> None:
        """The table is on disk, so there is nothing to hand over."""


def _quoted(text: str) -> str:
    csv.writer(line := StringIO()).writerow([text])
    return line.getvalue().removesuffix("\r\n")


def _cells(column: np.ndarray) -> list[str]:
    """NaN is blank. msgspec writes numbers five times as fast as the csv module."""
    if column.dtype == object:
        return column.tolist()
    cells = json.encode(column.tolist()).decode()[1:-1].replace("null", "").split(",")
    for place in np.flatnonzero(np.isinf(column)):
        cells[place] = str(column[place])
    return cells
