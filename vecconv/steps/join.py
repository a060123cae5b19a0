"""Adding the columns of another table, which is held in memory."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Array, Batch, Schema
from vecconv.core.column import Column, concat, nulls, take, type_of, values_of
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, counted, listed, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.formats.documents.names import says_id
from vecconv.formats.support.choosing import is_id_name
from vecconv.reading.plain_tables.open import PlainTable, read_plain_table


@dataclass(frozen=True)
class Join(Step):
    location: Location
    on: str | None
    read: ReadOptions
    flag = "--join"
    needs_whole_table = "a row's match may be in any shard"

    def reads(self) -> list[Location]:
        return [self.location]

    def check(self, schema: Schema, name: str) -> Schema:
        """Keyless rows may get keys, so each step is checked again as it is applied."""
        return replace(schema, has_keys=schema.has_keys or self.on is None)

    def apply(self, reading: Reading, context: Context) -> Reading:
        context.wants_columns = True
        other, notes = read_plain_table(self.location, self.read, context), context.notes
        notes, schema = notes.about(self.location.name), reading.schema
        by_position = self.on is None and not schema.has_keys
        key = _ids_of(other) if by_position else self._key_column(other, reading, notes)
        added = self._to_add(other, key, reading)
        if by_position:
            batches = self._by_position(reading, other, key, added)
        else:
            assert key is not None
            batches = self._by_key(
                reading, _rows_by_key(other.columns[key], key, notes), added, notes
            )
        types = {name: kind for name, c in added.items() if (kind := type_of(c)) is not None}
        joined = reading.with_batches(
            batches,
            columns=(*schema.columns, *added),
            column_types={**schema.column_types, **types},
        )
        if not (by_position and key):
            return joined
        reading.origin.key_file = f"{key} in {self.location.name}"
        integers = type(other.columns[key][0]) is int
        return joined.with_batches(batches, has_keys=True, key_name=key, integer_keys=integers)

    def _key_column(self, other: PlainTable, reading: Reading, notes: Notes) -> str:
        """--join-on may name a column of either table, or of both."""
        schema, names = reading.schema, list(other.columns)
        is_own = self.on in schema.columns
        if self.on is not None and not (is_own or _like(self.on, names)):
            raise notes.error(
                f"has no column {show(self.on)} for --join-on, nor has {reading.name}; "
                f"its columns: {listed(names, 100)}"
            )
        if not (is_own or schema.has_keys):
            raise UsageError(
                f"{reading.name} has no keys, nor a column {show(self.on or '')}; "
                "without --join-on, its rows are joined by position"
            )
        for wanted in (self.on, None if is_own else schema.key_name, KEY_NAME):
            if found := wanted and _like(wanted, names):
                return found
        if len(ids := list(filter(says_id, names))) == 1:
            return ids[0]
        raise notes.error(
            f"cannot tell which of its columns has the keys: {listed(names, 100)}; name it with "
            "--join-on"
        )

    def _to_add(self, other: PlainTable, key: str | None, reading: Reading) -> dict[str, Column]:
        schema, kept = reading.schema, self.read.kept_columns
        taken = {*schema.columns, schema.vector_name or VECTOR_NAME}
        taken |= {schema.key_name or KEY_NAME} if schema.has_keys else set()
        added = {name: column for name, column in other.columns.items() if name != key}
        if kept is not None:
            added = {name: c for name, c in added.items() if name in kept or name not in taken}
        self._refuse_clash(reading, added, taken)
        return added

    def _refuse_clash(self, reading: Reading, added: Iterable[str], own: Iterable[str]) -> None:
        if both := sorted(set(added).intersection(own)):
            raise reading.notes.error(
                f"it has {listed(both)}, and so has {self.location.name}; rename one of them, or "
                "choose the other columns with --keep"
            )

    def _by_position(
        self, reading: Reading, other: PlainTable, key: str | None, added: Mapping[str, Column]
    ) -> Iterator[Batch]:
        """A row that was skipped as damaged takes its partner with it."""
        rows = 0
        for batch in reading.batches:
            assert batch.source_rows is not None
            rows += len(batch)
            if len(batch) and batch.source_row(-1) < other.rows:
                joined = self._joined(reading, batch, added, batch.source_rows)
                keys = None if key is None else take(other.columns[key], batch.source_rows)
                yield replace(joined, keys=None if keys is None else list(map(str, keys)))
        total = rows + reading.origin.skipped_rows
        if total > other.rows or (total < other.rows and rows != self.read.limit):
            raise reading.notes.error(
                f"has {counted(total, 'row')}, but {self.location.name} has {other.rows:,}; rows "
                "without keys are joined by position, so there must be as many of each"
            )

    def _by_key(
        self, reading: Reading, rows: dict[str, int], added: Mapping[str, Column], notes: Notes
    ) -> Iterator[Batch]:
        # A row of nulls at the end, which -1 takes.
        padded = {name: concat([c, nulls(1, type_of(c))]) for name, c in added.items()}
        used = np.zeros(max(rows.values(), default=0) + 2, bool)
        for batch in reading.batches:
            labels: Any = batch.keys
            if self.on in reading.schema.columns:
                labels = map(_as_key, batch.with_columns_of(reading.schema).columns[self.on])
            found = np.fromiter((rows.get(label, -1) for label in labels), np.int64, len(batch))
            used[found] = True
            if len(alone := np.flatnonzero(found < 0)):
                what = f"rows without a match in {self.location.name}, whose new columns are null"
                reading.notes.tally(what, batch.place(int(alone[0])), len(alone))
            yield self._joined(reading, batch, padded, found)
        if self.read.limit is None and (left := [k for k, row in rows.items() if not used[row]]):
            notes.warn(
                f"keys that match no row of {reading.name}: {len(left):,} (such as {show(left[0])})"
            )

    def _joined(
        self, reading: Reading, batch: Batch, added: Mapping[str, Column], rows: Array
    ) -> Batch:
        self._refuse_clash(reading, added, batch.columns)
        taken = {name: take(column, rows) for name, column in added.items()}
        return replace(batch, columns={**batch.columns, **taken})


def _like(wanted: str, names: list[str]) -> str | None:
    alike = [name for name in names if name.lower() == wanted.lower()]
    return wanted if wanted in names else alike[0] if len(alike) == 1 else None


def _ids_of(other: PlainTable) -> str | None:
    """The column that gives keyless rows their keys."""
    names = list(filter(is_id_name, other.columns))
    name = _like(KEY_NAME, names) or (names[0] if len(names) == 1 else None)
    kinds = set(map(type, other.columns[name])) if name else set()
    return name if kinds in ({str}, {int}) else None


def _as_key(value: Any) -> str | None:
    """pandas turns integers into floats as soon as one is missing."""
    if type(value) is float:
        return None if value != value else str(int(value) if value.is_integer() else value)
    if type(value) is bytes:
        return value.decode(errors="surrogateescape")
    return (
        None if value is None else value.isoformat() if hasattr(value, "isoformat") else str(value)
    )


def _rows_by_key(column: Column, name: str, notes: Notes) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, key in enumerate(map(_as_key, values_of(column))):
        if key is None:
            notes.tally(f"rows with no {show(name)}, which were not joined", f"row {row + 1}")
        elif rows.setdefault(key, row) != row:
            what = "rows that repeat a key, whose first row was joined"
            notes.tally(what, f"row {row + 1}, key {show(key)}")
    notes.flush()
    return rows
