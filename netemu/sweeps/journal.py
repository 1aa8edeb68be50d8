"""The finished runs of a sweep, a line each, from which it resumes and grows."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from ..common.errors import InputError
from .trial import Record

Key = tuple[str, int]
"""A job's key, and a seed."""


class Journal:
    """`journal.jsonl`, held by one sweep at a time. Records stay on disk until they are read."""

    def __init__(self, folder: Path) -> None:
        self._lock = FileLock(folder / ".lock", thread_local=False)
        try:
            self._lock.acquire(0)
        except Timeout:
            raise InputError(f"another sweep is already running in {folder}") from None
        self._file = open(folder / "journal.jsonl", "a+b")  # noqa: SIM115
        self._offsets = {key: offset for key, offset, _ in _whole_lines(self._file)}
        self._file.seek(0)
        self._end = sum(len(line) for line in self._file if line.endswith(b"\n"))
        self._file.truncate(self._end)  # the write that an interruption cut short

    def __contains__(self, run: Key) -> bool:
        return run in self._offsets

    def add(self, job: str, seed: int, record: Record) -> None:
        self._append((job, seed), json.dumps({"job": job, "seed": seed, **record}).encode() + b"\n")

    def _append(self, key: Key, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()
        self._offsets[key] = self._end
        self._end += len(line)

    def absorb(self, folder: Path) -> None:
        """Add the runs of another sweep's folder that are not here yet."""
        if (folder / "journal.jsonl").exists():
            with open(folder / "journal.jsonl", "rb") as other:
                for key, _, line in _whole_lines(other):
                    if key not in self:
                        self._append(key, line)

    def read(self, job: str, seed: int) -> Record:
        self._file.seek(self._offsets[job, seed])
        return json.loads(self._file.readline())

    def close(self) -> None:
        try:
            self._file.close()
        finally:
            self._lock.release()


def _whole_lines(file: BinaryIO) -> Iterator[tuple[Key, int, bytes]]:
    """Each record with its offset. A damaged one is left out, and so is run again."""
    file.seek(0)
    offset = 0
    for line in file:
        try:
            record = json.loads(line)
            job, seed = record["job"], record["seed"]
            if (
                line.endswith(b"\n")
                and "status" in record
                and (type(job), type(seed)) == (str, int)
            ):
                yield (job, seed), offset, line
        except (ValueError, KeyError, TypeError):
            pass
        offset += len(line)
