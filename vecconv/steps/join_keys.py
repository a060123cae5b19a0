"""Finding a joined table's rows by the values of one column, whatever the types of either side."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from vecconv.cells.keys import id_in, is_missing
from vecconv.core.batch import Array
from vecconv.core.column import Column, values_of
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.support.text_cells import scalar_of


class RowsByKey:
    def __init__(
        self,
        column: Column,
        name: str,
        added: Iterable[Column],
        duplicates: str | None,
        notes: Notes,
    ) -> None:
        values, self._notes = values_of(column), notes
        repeats: list[tuple[int, int]] = []
        self._rows: dict[str | None, int] = {}
        self._found = np.zeros(len(values) + 1, bool)
        # A CSV's cells 1.0 and true have become values, so such a key must become one too.
        self._parses_text = not {float, bool}.isdisjoint(map(type, values))
        for row, key in enumerate(_as_keys(values)):
            if key is None:
                notes.tally(f"rows with no {show(name)}, which were not joined", f"row {row + 1}")
            elif (first := self._rows.setdefault(key, row)) != row:
                if duplicates in ("last", "update"):
                    self._rows[key] = row
                elif duplicates != "first":
                    repeats.append((first, row))
        notes.flush()
        self._disputed = {
            first: f"rows {first + 1} and {row + 1} differ, but have the key {show(values[row])}"
            for cells in map(values_of, added if repeats else ())
            for first, row in repeats
            if cells[first] != cells[row] and repr(cells[first]) != repr(cells[row])  # NaN
        }

    def find(self, labels: Iterable[Any]) -> Array:
        """The row of each, or -1."""
        if self._parses_text:
            labels = (scalar_of(label) if type(label) is str else label for label in labels)
        rows = np.fromiter(map(self._rows.get, _as_keys(list(labels)), repeat(-1)), np.int64)
        self._found[rows] = True
        for row in filter(self._disputed.__contains__, rows.tolist() if self._disputed else ()):
            remedy = "--duplicates first or last says which to join"
            raise self._notes.error(f"{self._disputed[row]}; {remedy}")
        return rows

    def any_found(self) -> bool:
        return bool(self._found[:-1].any())

    def never_found(self) -> list[str]:
        if self._found[:-1].all():
            return []
        return [str(key) for key, row in self._rows.items() if not self._found[row]]


def _as_keys(values: list[Any]) -> Iterable[str | None]:
    return map(str if set(map(type, values)) <= {str, int} else _as_key, values)


def _as_key(value: Any) -> str | None:
    """Rows may also be joined on what is no id, such as a date."""
    if is_missing(value):
        return None
    if type(found := id_in(value)) is bytes:
        return found.decode(errors="surrogateescape")
    if found is None and hasattr(value, "isoformat"):
        return str(value.isoformat())
    return str(value if found is None else found)
