"""Keeping the rows for which an SQL expression is true. DuckDB parses it and runs it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch
from vecconv.core.column import arrow_view
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading, RowFilter
from vecconv.core.step import Step
from vecconv.reading.spool import spooled
from vecconv.steps.where_columns import NamedColumns

_ROW = "vecconv: row"
_BATCHES_A_QUERY = 8
_SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,
    "async_threads": 0,
}


def _duckdb() -> Any:
    return import_extra("duckdb", "duckdb", "--where")


@cache
def _database(_process: int) -> Any:
    """Connecting takes longer than most conditions. It has no tables, and no threads of its own."""
    database = _duckdb().connect(":memory:", config=_SETTINGS)
    return database.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true")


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
        columns, is_empty = NamedColumns(self.text, reading.schema), True
        if columns.need_survey:
            reading = spooled(reading.with_batches(_surveyed(reading, columns)), context)
        with _database(os.getpid()).cursor() as connection:
            judged = partial(self._judged, columns, connection, reading.notes)
            batches, needs = reading.batches, columns.needs()
            wanted = needs and RowFilter(*needs, lambda b: (mask for _, mask in judged(b)))
            if not (wanted and reading.takes_filter(wanted)):
                batches = (batch.filter(mask) for batch, mask in judged(iter(batches)))
            for batch in batches:
                is_empty &= not len(batch)
                yield batch
        if is_empty:
            reading.notes.warn("--where is true for none of its rows")

    def _judged(
        self, columns: NamedColumns, connection: Any, notes: Notes, batches: Iterator[Batch]
    ) -> Iterator[tuple[Batch, Array]]:
        for group in _groups(filter(len, batches)):
            try:
                chosen = self._chosen(group, columns, connection)
            except _duckdb().BinderException as error:
                raise notes.error(_unusable(error, columns)) from None
            except (_duckdb().Error, pyarrow().ArrowException, UnicodeError) as error:
                _database.cache_clear()  # after an internal error, it refuses all queries
                place = f"{group[0].place(0)} or soon after"
                raise notes.error(f"--where failed: {_said(error)}", place) from None
            while group:
                own, chosen = np.split(chosen, [len(group[0])])
                yield group.pop(0), own

    def _chosen(self, group: list[Batch], columns: NamedColumns, connection: Any) -> Array:
        """A mask of all their rows."""
        pa, tables, count = pyarrow(), [], 0
        for batch in group:
            numbers = arrow_view(np.arange(count, count := count + len(batch)))
            tables.append(pa.table({_ROW: numbers, **columns.arrays(batch)}))
        rows = connection.from_arrow(pa.concat_tables(tables))
        rows = rows.filter(_duckdb().SQLExpression(self.text)).project(f'"{_ROW}"')
        chosen = np.zeros(count, bool)
        chosen[rows.fetchnumpy()[_ROW]] = True
        return chosen


def _groups(batches: Iterator[Batch]) -> Iterator[list[Batch]]:
    """A query costs more than reading a batch. The first rows still come without a wait."""
    count = 1
    while group := list(islice(batches, count)):
        yield group
        count = min(2 * count, _BATCHES_A_QUERY)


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
