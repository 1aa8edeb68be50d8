"""JSON files, and the tables in them as pandas and others write them."""

import json
from typing import Any

from ...common.errors import InputError
from ...tables import Row, Table
from ..limits import MAX_NESTING, too_deep
from .ends import named_ends


def parse_json(text: str, file: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            repeated = next(key for key, value in pairs if found.pop(key, found) is found)
            raise InputError(f"{file}: the key {repeated[:40]!r} is given twice")
        return found

    try:
        data = json.loads(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise too_deep(file) from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{file}: not valid JSON: {error}") from None
    level = [[data]]
    for _ in range(MAX_NESTING + 1):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [v for values in inside for v in values if type(v) in (dict, list)]):
            return data
    raise too_deep(file)


def rows_of_json(data: Any) -> list[Any] | None:
    """The rows of a table in any of pandas's orientations, or None if `data` is no table."""
    if not isinstance(data, dict):
        return data if isinstance(data, list) else None
    rows, names, values = data.get("data"), data.get("columns"), list(data.values())
    if isinstance(rows, list) and "schema" in data:
        return rows
    if isinstance(rows, list) and isinstance(names, list):
        if data.get("index") == names and all(isinstance(row, list) for row in rows):  # a matrix
            return [["", *names], *([name, *row] for name, row in zip(names, rows, strict=False))]
        return [names, *rows]
    # A nested matrix has the same names at both levels.
    if not values or not all(isinstance(v, dict) and data.keys().isdisjoint(v) for v in values):
        return None
    if named_ends(list(data)):
        return [list(data), *([column.get(key) for column in values] for key in values[0])]
    return values if named_ends(list(values[0])) else None


def table_of_json(entries: list[Any], file: str) -> Table:
    """A list of rows, each an object or a list."""
    if all(isinstance(entry, dict) for entry in entries):
        names = list(dict.fromkeys(name for entry in entries for name in entry))[:200]
        entries = [names, *([entry.get(name) for name in names] for entry in entries)]
    if not all(isinstance(entry, list) and entry for entry in entries):
        raise InputError(f"{file}: expected a list of objects, or a list of lists")
    texts = (["" if cell is None else str(cell) for cell in entry] for entry in entries)
    return Table(file, (Row(number, cells) for number, cells in enumerate(texts, 1)), len(entries))
