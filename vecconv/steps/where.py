"""Keeping the rows for which an SQL expression is true. DuckDB parses it and runs it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Array, Batch, Schema
from vecconv.core.column import ArrowColumn, Column, arrow_view, values_of
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.extras import import_extra
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.formats.support.text_cells import text_of
from vecconv.numeric.quantize import dequantize
from vecconv.reading.spool import spooled

_ROW = "vecconv: row"
_SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,
}


def _duckdb() -> Any:
    return import_extra("duckdb", "duckdb", "--where")


@dataclass(frozen=True)
class Where(Step):
    text: str
    flag = "--where"

    def check_files(self) -> None:
        try:
            _duckdb().SQLExpression(self.text)
        except (_duckdb().Error, TypeError, UnicodeError) as error:
            raise UsageError(f"--where is not one SQL expression: {_said(error)}") from None

    def apply(self, reading: Reading, context: Context) -> Reading:
        context.wants_columns = True
        return reading.with_batches(self._kept(reading, context), rows=None, rows_certain=False)

    def _kept(self, reading: Reading, context: Context) -> Iterator[Batch]:
        batches, kept = filter(len, reading.batches), 0
        with _duckdb().connect(":memory:", config=_SETTINGS) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true")
            test = _Test(self.text, reading.schema, connection)
            while (batch := next(batches, None)) is not None:
                try:
                    rows = test.rows_of(batch)
                except _duckdb().Error as error:
                    if not (test.may_learn and isinstance(error, _duckdb().BinderException)):
                        raise test.refusal(error, reading, batch) from None
                    # In JSON, a field may first turn up in the last row.
                    rest = spooled(reading.with_batches(chain([batch], batches)), context)
                    test.learn_from(rest)
                    batches = filter(len, rest.batches)
                    continue
                kept += len(rows)
                yield batch if len(rows) == len(batch) else batch.take(rows)
        if not kept:
            reading.notes.warn("--where is true for none of its rows")


class _Test:
    def __init__(self, text: str, schema: Schema, connection: Any) -> None:
        self._text, self._schema, self._connection = text, schema, connection
        self._names = dict.fromkeys(schema.columns)
        self._types: dict[str, Any] = {}
        """Of the untyped columns, as far as they have been seen."""
        untyped = set(schema.columns) - set(schema.column_types)
        self.may_learn = schema.late_columns or any(map(self._mentions, untyped))

    def _mentions(self, name: str) -> bool:
        """Only to spare the work of converting the others."""
        return name.lower().replace('"', '""') in self._text.lower()

    def learn_from(self, whole: Reading) -> None:
        self.may_learn = False
        for batch in whole.batches:
            self._arrays(batch)

    def rows_of(self, batch: Batch) -> Array:
        table = pyarrow().table({_ROW: arrow_view(np.arange(len(batch))), **self._arrays(batch)})
        chosen = self._connection.from_arrow(table).filter(_duckdb().SQLExpression(self._text))
        return np.sort(chosen.project(f'"{_ROW}"').fetchnumpy()[_ROW])

    def _arrays(self, batch: Batch) -> dict[str, Any]:
        pa, schema, arrays = pyarrow(), self._schema, {}
        self._names |= dict.fromkeys(batch.columns)
        for name in filter(self._mentions, self._names):
            arrays[name] = self._typed(name, batch.columns.get(name, [None] * len(batch)))
        for name in filter(self._mentions, self._key_names()):
            keys = batch.keys or []
            arrays[name] = self._typed(
                name, list(map(_number, keys)) if schema.integer_keys else keys
            )
        name = schema.vector_name or VECTOR_NAME
        if self._mentions(name) and name not in arrays:
            values = (
                batch.vectors if batch.scales is None else dequantize(batch.vectors, batch.scales)
            )
            flat = arrow_view(values.astype(np.float64).reshape(-1))
            arrays[name] = pa.FixedSizeListArray.from_arrays(flat, schema.dim)
        return arrays

    def _key_names(self) -> list[str]:
        names = dict.fromkeys((self._schema.key_name or KEY_NAME, KEY_NAME))
        return [name for name in names if self._schema.has_keys and name not in self._names]

    def _typed(self, name: str, column: Column) -> Any:
        """Values that no one type holds are compared as text."""
        pa = pyarrow()
        if isinstance(column, ArrowColumn):
            return column.array
        values = values_of(column)
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            array = pa.array(values)
            known = [
                pa.schema({name: kind}) for kind in (self._types.get(name, pa.null()), array.type)
            ]
            kind = self._types[name] = pa.unify_schemas(known, promote_options="permissive")[0].type
            return array if kind == array.type else pa.array(values, kind)
        self._types[name] = pa.string()
        texts = (None if v is None else text_of(v).encode(errors="replace") for v in values)
        return pa.array(texts, pa.string())

    def refusal(self, error: Exception, reading: Reading, batch: Batch) -> Exception:
        if not isinstance(error, _duckdb().BinderException):
            place = f"{batch.place(0)} or soon after"
            return reading.notes.error(f"--where failed: {_said(error)}", place)
        kinds = {**self._types, **self._schema.column_types}
        names = [
            *self._key_names()[:1],
            *(path for n in self._names for path in _paths(n, kinds.get(n))),
        ]
        return reading.notes.error(
            f"--where cannot be used: {_said(error)}; the columns are {listed(names, 100)}"
        )


def _paths(name: str, kind: Any) -> list[str]:
    if kind is None or not pyarrow().types.is_struct(kind):
        return [name]
    return [path for inner in kind for path in _paths(f"{name}.{inner.name}", inner.type)] or [name]


def _number(key: str) -> int | str:
    try:
        return int(key)
    except ValueError:
        return key


def _said(error: Exception) -> str:
    """The first line of DuckDB's message. The others name what it was given, not what we have."""
    return show(str(error).partition("\n")[0].split(" Error: ", 1)[-1], 300)
