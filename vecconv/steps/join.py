"""Adding the columns of another table, which is held in memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from vecconv.cells.keys import are_integer_ids, id_in
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Array, Batch, Schema
from vecconv.core.column import Column, concat, for_many_takes, nulls, take, type_of, values_of
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, counted, listed, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.reading.joint_schema import refuse_other_model
from vecconv.reading.lining_up import in_row_order
from vecconv.reading.plain_file import PlainTable
from vecconv.reading.plain_table import frame_table, read_plain_table
from vecconv.roles.fields import LISTS, SAMPLED_ROWS, SAMPLED_VECTORS, Field, Kind
from vecconv.roles.key import choose_key, obstacle
from vecconv.roles.names import VectorName, is_bare_id, is_id, is_word, vector_name
from vecconv.steps.join_keys import RowsByKey


@dataclass(frozen=True)
class Join(Step):
    name: str
    load: Callable[[Context], PlainTable]
    files: tuple[Location, ...]
    on: str | None
    read: ReadOptions
    duplicates: str | None = None
    flag = "--join"
    needs_whole_table = "a row's match may be in any shard"

    @classmethod
    def of(cls, other: Any, on: str | None, read: ReadOptions, duplicates: str | None) -> "Join":
        """`other` is a path or a URL, or else a frame."""
        if not isinstance(other, str | PathLike):
            return cls("the frame", partial(_of_frame, other), (), on, read, duplicates)
        file = Location.input(other)
        return cls(file.name, partial(read_plain_table, file, read), (file,), on, read, duplicates)

    def reads(self) -> list[Location]:
        return list(self.files)

    def check(self, schema: Schema, name: str) -> Schema:
        """Keyless rows may get keys, so each step is checked again as it is applied."""
        return replace(schema, has_keys=schema.has_keys or self.on is None)

    def apply(self, reading: Reading, context: Context) -> Reading:
        context.wants_columns = True
        other = self.load(context)
        notes, schema = context.notes.about(self.name), reading.schema
        refuse_other_model(self.name, other.model, reading.name, schema.model)
        by_position = self.on is None and not schema.has_keys
        other = in_row_order(other) if by_position else other
        key = _keys_in(other) if by_position else self._key_column(other, reading, notes)
        if by_position and key and None in map(id_in, other.columns[key]):
            key = None
        added = self._to_add(other, key, reading)
        if by_position:
            batches = self._by_position(reading, other, key, added)
        else:
            assert key is not None
            rows = RowsByKey(other.columns[key], key, added.values(), self.duplicates, notes)
            batches = self._by_key(reading, rows, added, notes)
        types = {name: kind for name, c in added.items() if (kind := type_of(c)) is not None}
        joined = reading.with_batches(
            batches,
            columns=(*schema.columns, *added),
            column_types={**schema.column_types, **types},
        )
        if not (by_position and key):
            return joined
        reading.origin.key_file = f"{key} in {self.name}"
        integers = are_integer_ids(other.columns[key])
        return joined.with_batches(batches, has_keys=True, key_name=key, integer_keys=integers)

    def _own_column(self, schema: Schema) -> str | None:
        return None if self.on is None else _like(self.on, list(schema.columns))

    def _key_column(self, other: PlainTable, reading: Reading, notes: Notes) -> str:
        """--join-on may name a column of either table, or of both."""
        schema, names = reading.schema, list(other.columns)
        is_own = self._own_column(schema) is not None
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
        if found := _keys_in(other, may_repeat=True):
            return found
        raise notes.error(
            f"cannot tell which of its columns has the keys: {listed(names, 100)}; name it with "
            "--join-on"
        )

    def _to_add(self, other: PlainTable, key: str | None, reading: Reading) -> dict[str, Column]:
        schema, kept = reading.schema, self.read.kept_columns
        taken = {*schema.columns, schema.vector_name or VECTOR_NAME}
        taken |= {schema.key_name or KEY_NAME} if schema.has_keys else set()
        added = {name: column for name, column in other.columns.items() if name != key}
        own = schema.vector_name or VECTOR_NAME
        added = {name: c for name, c in added.items() if not _is_its_vector(name, c, own)}
        for name in self.read.named_columns:
            if name not in added and (whole := name.partition(".")[0]) in set(added) - taken:
                raise UsageError(
                    f"--keep takes the columns of {self.name} whole, so name "
                    f"{show(whole)} for {show(name)}"
                )
        if kept is not None:
            added = {name: c for name, c in added.items() if name in kept or name not in taken}
        self._refuse_clash(reading, added, taken)
        return added

    def _refuse_clash(self, reading: Reading, added: Iterable[str], own: Iterable[str]) -> None:
        if both := sorted(set(added).intersection(own)):
            raise reading.notes.error(
                f"it has {listed(both)}, and so has {self.name}; rename one of them, or "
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
                yield replace(
                    joined, keys=None if keys is None else [str(id_in(cell)) for cell in keys]
                )
        total = rows + reading.origin.skipped_rows
        if total > other.rows or (total < other.rows and rows != self.read.limit):
            raise reading.notes.error(
                f"has {counted(total, 'row')}, but {self.name} has {other.rows:,}; rows "
                "without keys are joined by position, so there must be as many of each"
            )

    def _by_key(
        self, reading: Reading, rows: RowsByKey, added: Mapping[str, Column], notes: Notes
    ) -> Iterator[Batch]:
        # A row of nulls at the end, which -1 takes.
        padded = {
            name: for_many_takes(concat([c, nulls(1, type_of(c))])) for name, c in added.items()
        }
        own, has_rows = self._own_column(reading.schema), False
        for batch in reading.batches:
            labels: Any = batch.keys
            if own is not None:
                labels = batch.with_columns_of(reading.schema).columns[own]
            elif self.on in batch.columns:
                raise reading.notes.error(
                    f"the column {show(self.on or '')} turns up too late for --join-on; "
                    "convert the table to Parquet first"
                )
            found, has_rows = rows.find(labels), has_rows or len(batch) > 0
            if len(alone := np.flatnonzero(found < 0)):
                what = f"rows without a match in {self.name}, whose new columns are null"
                reading.notes.tally(what, batch.place(int(alone[0])), len(alone))
            yield self._joined(reading, batch, padded, found)
        if self.read.limit is None and has_rows and not rows.any_found():
            raise notes.error(
                f"none of its keys ({listed(rows.never_found(), 3)}) matches a row of "
                f"{reading.name}; name the column to match with --join-on"
            )
        if self.read.limit is None and (left := rows.never_found()):
            notes.remark(
                f"keys that match no row of {reading.name}: {len(left):,} (such as {show(left[0])})"
            )

    def _joined(
        self, reading: Reading, batch: Batch, added: Mapping[str, Column], rows: Array
    ) -> Batch:
        self._refuse_clash(reading, added, batch.columns)
        taken = {name: take(column, rows) for name, column in added.items()}
        return replace(batch, columns={**batch.columns, **taken})


def _of_frame(frame: Any, _: Context) -> PlainTable:
    return frame_table(frame)


def _is_its_vector(name: str, cells: Column, ours: str) -> bool:
    """The other table's vectors stay out. A database gives them as bytes, under its own name."""
    if name != ours and vector_name([name]) is not VectorName.USUAL:
        return False
    kind = Field.of_cells((name,), values_of(cells[:SAMPLED_VECTORS])).kind
    return kind is Kind.BYTES or (name == ours and kind in LISTS)


def _like(wanted: str, names: list[str]) -> str | None:
    alike = [name for name in names if name.lower() == wanted.lower()]
    return wanted if wanted in names else alike[0] if len(alike) == 1 else None


def _keys_in(other: PlainTable, may_repeat: bool = False) -> str | None:
    """The one column that is named like keys and can be them. Between two, a guess could err."""
    named = [
        Field.of_cells((name,), values_of(column[:SAMPLED_ROWS]))
        for name, column in other.columns.items()
        if is_id(name) or is_word(name)
    ]
    if may_repeat and len(named) == 1:
        return named[0].name
    named = [field for field in named if not obstacle(field)]
    if not (key := choose_key(named, None, None, Notes(""))[0]):
        return None
    others = [] if is_bare_id(key.name) else [field for field in named if field is not key]
    return None if choose_key(others, None, None, Notes(""))[0] else key.name
