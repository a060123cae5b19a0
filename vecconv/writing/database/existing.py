"""Fitting new rows to the collection that they go into."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import compress
from uuid import UUID

import numpy as np

from vecconv.cells.conversion import convert_exactly
from vecconv.cells.numbers import PLAIN_INTEGER
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import Column
from vecconv.core.context import Context
from vecconv.core.description import STEPS, VectorColumn
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import PlainReadOptions, ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Store
from vecconv.numeric.dtypes import holds_exactly
from vecconv.reading.database import read_collection
from vecconv.reading.scales import with_marks_applied
from vecconv.writing.append import in_type_of, refuse_mismatch
from vecconv.writing.database.unique_keys import KeySet, key_hashes
from vecconv.writing.target import Target


class ExistingCollection:
    """A collection's schema. To append, also its keys and its count of rows."""

    def __init__(
        self,
        database: Database,
        name: str,
        target: Target,
        dim: int,
        notes: Notes,
        better_key: str | None = None,
    ) -> None:
        """If it has the column `better_key`, its own keys are of no use, and are not read."""
        self._target, self._notes, self.keys, self.rows = target, notes, KeySet(), 0
        names = target.options
        self._cannot = f"cannot {'append' if names.append and not names.sync else 'write'}"
        self._or_force = ", or write all the rows again with --force" * names.sync
        self._reader = partial(_read_for_writing, database, name, dim, names.append)
        with self.read(wants_columns=False) as reading:
            self.schema = reading.schema
            if target.layout and not self.schema.metric:  # the application's class has one
                self.schema = replace(self.schema, metric=names.metric or target.layout.metric)
            if columns := self.schema.vector_columns:
                raise notes.error(f"{self._cannot} to a column for each value: {listed(columns)}")
            if better_key in self.schema.columns:
                return
            for batch in reading.batches if names.append and not target.merges else ():
                self.keys.add(key_hashes(batch.keys or []))
                self.rows += len(batch)
            self.rows += reading.origin.skipped_rows
        if self.schema.has_keys and reading.origin.skipped_rows and names.append:
            self.keys.add(key_hashes(list(self.all_keys())))  # a row without a vector has one too

    @contextmanager
    def read(self, wants_columns: bool, options: ReadOptions | None = None) -> Iterator[Reading]:
        """Its rows, less those that have no valid vector."""
        target, names = self._target, self._target.options
        usual = ReadOptions(key=names.key_name, vector=names.vector_name, on_bad_row="skip")
        quiet = Context(Notes(target.name, quiet=True), wants_columns=wants_columns)
        with read_collection(self._reader, target.location, options or usual, quiet) as opened:
            yield with_marks_applied(opened[1], opened[0])

    def all_keys(self) -> Iterator[str]:
        key, vector = self.schema.key_name, self._target.options.vector_name
        with self.read(False, PlainReadOptions(key=key, vector=vector, on_bad_row="skip")) as rows:
            for batch in rows.batches:
                yield from batch.keys or ()

    def without_stored(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        rest = (b.filter(~self.keys.has(key_hashes(b.keys))) if b.keys else b for b in batches)
        return filter(len, rest)

    def appended(self, new: Reading) -> Reading:
        old, options = self.schema, self._target.options
        flag = options.append_flag
        if old.scaled:
            raise self._notes.error("cannot append to int8 rows that have one scale for the table")
        if (old.is_bits, old.width) != (new.schema.is_bits, new.schema.width):
            remedy = "; see --binarize" * (old.is_bits != new.schema.is_bits)
            widths = f"rows of {_width(new.schema)} to rows of {_width(old)}"
            raise self._notes.error(f"cannot append {widths}{remedy}")
        refuse_mismatch(old, new.schema, self._target)
        is_indexed = options.index == "hnsw" and options.metric  # and the index records it
        if not (old.metric or is_indexed) and (metric := options.metric or new.schema.metric):
            what = f"{flag} keeps the collection without a metric, so {metric} is lost"
            self._notes.lose(what, flag="--drop-meta")
        given = {n: text for n, text in new.schema.description.metadata.items() if n != STEPS}
        if added := [name for name, text in given.items() if old.metadata.get(name) != text]:
            what = f"{flag} keeps the collection's metadata, so {listed(added)} is lost"
            self._notes.lose(what, flag="--drop-meta")
        self._refuse_new_columns(new.schema.columns)
        if misfit := self._other_vectors(new.schema):
            raise self._notes.error(f"cannot append the rows: {misfit} (see --keep)")
        if (store := self._target.store) and store.has_other_spellings and not self._target.merges:
            new = new.with_batches(self._in_stored_spelling(b, store) for b in new.batches)
        return self.conformed(new)

    def _in_stored_spelling(self, batch: Batch, store: Store) -> Batch:
        forms = [form for key in batch.keys or () for form in (key, *store.other_spellings(key))]
        stored = set(compress(forms, self.keys.has(key_hashes(forms))))
        return store.in_stored_spelling(batch, stored)

    def mismatch(self, new: Schema, first: list[Batch], generated: Iterable[str]) -> str | None:
        """Why these rows cannot stand in for the collection's own, if they cannot."""
        old, metric = self.schema, self._target.options.metric or new.metric
        model, old_model = new.model, old.model
        if (old.is_bits, old.width) != (new.is_bits, new.width):
            return f"they have {_width(new)}, not {_width(old)}"
        if old.scaled or not holds_exactly(old.dtype, new.dtype):
            return f"they are {new.dtype}, not {old.dtype} (see --dtype)"
        if metric and old.metric and metric != old.metric:
            return f"they are searched by {metric}, not {old.metric} (see --metric)"
        if model and old_model and model != old_model:
            return f"their model is {show(model, 200)}, not {show(old_model, 200)}"
        if lacking := [name for name in self._own_vectors(old) if name not in new.columns]:
            return f"they lack its vectors {listed(lacking)}"
        if misfit := self._other_vectors(new):
            return misfit
        if self._target.format.takes_late_columns:
            return None
        if new.has_keys != old.has_keys:
            return "they have keys, and it has none" if new.has_keys else "they have no keys"
        if {*new.columns, *generated} != {*old.columns, *generated}:
            return f"their other columns are {listed(new.columns)}, not {listed(old.columns)}"
        try:
            list(self._batches(first))
        except VecconvError as error:
            return str(error).removeprefix(f"{self._notes.name}: ")
        return None

    def _own_vectors(self, schema: Schema) -> dict[str, VectorColumn]:
        return self._target.store.own_vectors(schema) if self._target.store else {}

    def _other_vectors(self, new: Schema) -> str | None:
        for name, given in self._own_vectors(new).items():
            old = self.schema.carried_vectors.get(name)
            if old is None and self.schema.late_columns:
                return f"it has no vectors named {show(name)}"
            for fact in ("kind", "metric", "dim")[: 2 + (given.kind != "sparse")]:
                ours, its = getattr(given, fact), getattr(old, fact, None)
                if ours and its and ours != its:
                    return f"the {fact} of their {show(name)} is {ours}, not {its}"
        return None

    def conformed(self, new: Reading) -> Reading:
        """The new rows in the collection's schema, less the columns that they lack."""
        old = self.schema
        new = in_type_of(old, new, self._notes)
        kinds = {n: kind for n, kind in new.schema.column_types.items() if n not in old.columns}
        kinds |= {n: kind for n, kind in old.column_types.items() if n in new.schema.columns}
        schema = replace(old, columns=new.schema.columns, column_types=kinds, rows=None)
        schema = replace(schema, late_columns=new.schema.late_columns)
        return replace(new, schema=schema, batches=self._batches(new.batches))

    def _batches(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._refuse_new_columns(tuple(batch.columns))
            if self.schema.integer_keys:
                self._refuse_other_keys(batch)
            elif self.schema.uuid_keys and batch.keys:
                batch = replace(batch, keys=list(map(_as_uuid, batch.keys)))
            columns = {name: self._in_type(name, batch) for name in batch.columns}
            yield replace(batch, columns=columns)

    def _refuse_new_columns(self, names: tuple[str, ...]) -> None:
        old = self.schema
        if not old.late_columns and (extra := [name for name in names if name not in old.columns]):
            raise self._notes.error(
                f"{self._cannot} the columns {listed(extra)}, which the collection lacks; "
                f"choose with --keep among {listed(old.columns, 30)}{self._or_force}"
            )

    def _refuse_other_keys(self, batch: Batch) -> None:
        limits = np.iinfo(self.schema.key_type or np.int64)
        for row, key in enumerate(batch.keys or ()):
            if not (PLAIN_INTEGER.fullmatch(key) and limits.min <= int(key) <= limits.max):
                problem = f"{self._cannot} this key to keys of type {limits.dtype}"
                raise self._notes.error(problem, batch.place(row))

    def _in_type(self, name: str, batch: Batch) -> Column:
        column, kind = batch.columns[name], self.schema.column_types.get(name)
        if kind is None or name in self._own_vectors(self.schema):
            return column
        if (converted := convert_exactly(column, kind)) is None:
            raise self._notes.error(
                f"{self._cannot} the column {show(name)}: the collection has it as {kind}, which "
                f"would change its values; leave it out with --keep{self._or_force}",
                f"{batch.place(0)} or soon after",
            )
        return converted


def stored_schema(database: Database, name: str, target: Target, dim: int) -> Schema:
    """With the columns of its first rows."""
    options = ReadOptions(vector=target.options.vector_name, on_bad_row="skip")
    quiet = Context(Notes(target.name, quiet=True), preview=True)
    reader = partial(_read_for_writing, database, name, dim, True)
    with read_collection(reader, target.location, options, quiet) as (_, reading):
        return reading.schema


def _as_uuid(key: str) -> str:
    """As the database will spell it, or a sync would take it for another row's."""
    if key.islower() and key[8:24:5] == "----":
        return key
    try:
        return str(UUID(key))
    except ValueError:
        return key  # which the database refuses


def _width(schema: Schema) -> str:
    return f"{schema.width} {'bits' if schema.is_bits else 'values'}"


def _read_for_writing(
    database: Database, name: str, dim: int, appends: bool, source: Source, options: ReadOptions
) -> Reading:
    """On this side, other flags choose the keys and the vectors."""
    source.assumed_dim, source.wants_only_schema = dim, not appends
    try:
        return database.read(name, source, options)
    except VecconvError as error:
        raise VecconvError(re.sub(r"--(key|vector)(?![-\w])", r"--\1-name", str(error))) from None
