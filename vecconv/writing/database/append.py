"""Fitting new rows to the collection that they are added to."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch
from vecconv.core.column import ArrowColumn, Column, to_arrow, type_of, values_of
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database
from vecconv.formats.support.json_cells import PLAIN_INTEGER
from vecconv.reading.database import read_collection
from vecconv.writing.append import in_type_of, refuse_mismatch
from vecconv.writing.database.unique_keys import KeySet, key_hashes
from vecconv.writing.database.verify import comparable
from vecconv.writing.target import Target


class Existing:
    """A collection's schema, keys and count of rows."""

    def __init__(self, database: Database, name: str, target: Target, context: Context) -> None:
        self._target, self._notes, self.keys, self.rows = target, context.notes, KeySet(), 0
        names = target.options
        options = ReadOptions(key=names.key_name, vector=names.vector_name, on_bad_row="skip")
        quiet = Context(Notes(target.name, quiet=True), wants_columns=False)
        reader = partial(_read_for_writing, database, name)
        with read_collection(reader, target.location, options, quiet) as (_, reading):
            self._schema = reading.schema
            for batch in reading.batches:
                self.keys.add(key_hashes(batch.keys or []))
                self.rows += len(batch)
            self.rows += reading.origin.skipped_rows

    def fitted(self, new: Reading) -> Reading:
        """The new rows in the collection's schema, less the columns that they lack."""
        old, options = self._schema, self._target.options
        refuse_mismatch(old, new.schema, self._target)
        if options.metric and old.metric not in (None, options.metric):
            raise UsageError(f"{self._target.name} is searched by {old.metric}, not --metric")
        if added := [
            name for name, text in new.schema.metadata.items() if old.metadata.get(name) != text
        ]:
            self._notes.warn(f"--append keeps the collection's metadata; dropped {listed(added)}")
        self._refuse_new_columns(new.schema.columns)
        new = in_type_of(old, new, self._notes)
        kinds = {n: kind for n, kind in new.schema.column_types.items() if n not in old.columns}
        kinds |= {n: kind for n, kind in old.column_types.items() if n in new.schema.columns}
        schema = replace(old, columns=new.schema.columns, column_types=kinds, rows=None)
        schema = replace(schema, late_columns=new.schema.late_columns)
        return replace(new, schema=schema, batches=self._batches(new))

    def _batches(self, new: Reading) -> Iterator[Batch]:
        for batch in new.batches:
            self._refuse_new_columns(tuple(batch.columns))
            if self._schema.integer_keys:
                self._refuse_other_keys(batch)
            columns = {name: self._in_type(name, batch) for name in batch.columns}
            yield replace(batch, columns=columns)

    def _refuse_new_columns(self, names: tuple[str, ...]) -> None:
        old = self._schema
        if not old.late_columns and (extra := [name for name in names if name not in old.columns]):
            raise self._notes.error(
                f"cannot append the columns {listed(extra)}, which the collection lacks; "
                f"choose with --keep among {listed(old.columns, 30)}"
            )

    def _refuse_other_keys(self, batch: Batch) -> None:
        limits = np.iinfo(self._schema.key_type or np.int64)
        for row, key in enumerate(batch.keys or ()):
            if not (PLAIN_INTEGER.fullmatch(key) and limits.min <= int(key) <= limits.max):
                problem = f"cannot append this key to keys of type {limits.dtype}"
                raise self._notes.error(problem, batch.place(row))

    def _in_type(self, name: str, batch: Batch) -> Column:
        column, kind = batch.columns[name], self._schema.column_types.get(name)
        if kind is None or kind == type_of(column):
            return column
        if (fitted := _converted(column, kind)) is None:
            raise self._notes.error(
                f"cannot append the column {show(name)}: the collection has it as {kind}, which "
                "would change its values; leave it out with --keep",
                f"{batch.place(0)} or soon after",
            )
        return fitted


def _read_for_writing(
    database: Database, name: str, source: Source, options: ReadOptions
) -> Reading:
    """On this side, other flags choose the keys and the vectors."""
    try:
        return database.read(name, source, options)
    except VecconvError as error:
        raise VecconvError(re.sub(r"--(key|vector)(?![-\w])", r"--\1-name", str(error))) from None


def _converted(column: Column, kind: Any) -> ArrowColumn | None:
    """The column in that type, if the values stay the same. Text may spell a time or a UUID."""
    pa, values = pyarrow(), values_of(column)
    failures = (pa.ArrowException, ValueError, TypeError, OverflowError)
    is_text = set(map(type, values)) <= {str, type(None)}
    with suppress(*failures):
        if is_text and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
            return ArrowColumn(pa.array(values, pa.string()).cast(kind))
        if is_text and kind == pa.uuid():
            return ArrowColumn(pa.array([text and UUID(text).bytes for text in values], kind))
    wanted = list(map(comparable, values))
    # Arrow casts some types, and builds others only from values.
    for given in (column, [str(value) if isinstance(value, UUID) else value for value in values]):
        with suppress(*failures):
            if list(map(comparable, fitted := ArrowColumn(to_arrow(given, kind)))) == wanted:
                return fitted
    return None
