"""Keeping the rows for which an SQL expression is true. DuckDB parses it and runs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch
from vecconv.core.column import arrow_view
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.extras import import_extra
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.reading.spool import spooled
from vecconv.steps.where_columns import NamedColumns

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
        columns, kept = NamedColumns(self.text, reading.schema), 0
        if columns.need_survey:
            reading = spooled(reading.with_batches(_surveyed(reading, columns)), context)
        with _duckdb().connect(":memory:", config=_SETTINGS) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true")
            for batch in filter(len, reading.batches):
                try:
                    rows = self._rows_of(batch, columns, connection)
                except _duckdb().BinderException as error:
                    raise reading.notes.error(_unusable(error, columns)) from None
                except (_duckdb().Error, pyarrow().ArrowException, UnicodeError) as error:
                    place = f"{batch.place(0)} or soon after"
                    raise reading.notes.error(f"--where failed: {_said(error)}", place) from None
                kept += len(rows)
                yield batch if len(rows) == len(batch) else batch.take(rows)
        if not kept:
            reading.notes.warn("--where is true for none of its rows")

    def _rows_of(self, batch: Batch, columns: NamedColumns, connection: Any) -> Array:
        table = pyarrow().table({_ROW: arrow_view(np.arange(len(batch))), **columns.arrays(batch)})
        chosen = connection.from_arrow(table).filter(_duckdb().SQLExpression(self.text))
        return np.sort(chosen.project(f'"{_ROW}"').fetchnumpy()[_ROW])


def _surveyed(reading: Reading, columns: NamedColumns) -> Iterator[Batch]:
    for batch in reading.batches:
        columns.survey(batch)
        yield batch


def _unusable(error: Exception, columns: NamedColumns) -> str:
    remedy = f"the columns are {listed(columns.paths(), 100)}"
    if "VARCHAR" in str(error) and "explicit cast" in str(error):
        remedy = "text such as 1.50 or 007 is a number as TRY_CAST(name AS DOUBLE)"
    elif alike := columns.ambiguous():
        remedy = f"SQL ignores case, so it can use only one of {listed(alike)}, spelled exactly"
    return f"--where cannot be used: {_said(error)}; {remedy}"


def _said(error: Exception) -> str:
    """The first line of DuckDB's message. The others name what it was given, not what we have."""
    return show(str(error).partition("\n")[0].split(" Error: ", 1)[-1], 300)
