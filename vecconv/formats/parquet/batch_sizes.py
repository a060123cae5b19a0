"""How many rows to decode at once. The footer cannot say: it counts a repeated text only once."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from vecconv.core.arrow_sizes import decoded_bytes, text_lengths
from vecconv.core.arrow_values import pyarrow
from vecconv.formats.parquet.pages import Chunks

_FIRST_ROWS = 64
_STEP_ROWS = 1024
"""Nothing tells where long values start. Writers put about this many into a page, however long."""
_WORST_CASE = 4
"""How many times too large a batch may be if every row has the longest text of its dictionary."""


class Span(NamedTuple):
    """Row groups that follow one another."""

    groups: range
    first: int
    """The number of rows before them."""
    rows: int


def spans_of(group_rows: list[int], least_rows: int) -> list[Span]:
    """All the groups, with small ones joined, as each reader has a cost."""
    spans, start, first, rows = [], 0, 0, 0
    for stop, count in enumerate(group_rows, 1):
        rows += count
        if rows >= least_rows or stop == len(group_rows):
            spans.append(Span(range(start, stop), first, rows))
            start, first, rows = stop, first + rows, 0
    return spans


class SizedBatches:
    """Goes by the rows that were decoded last, and by the dictionaries of those to come."""

    def __init__(self, batch_bytes: int, most_rows: int, groups: Iterator[tuple[int, int]]) -> None:
        """`groups` gives the rows of each row group, and the most that one may decode to unseen."""
        self._batch_bytes, self._most_rows, self._groups = batch_bytes, most_rows, groups
        self._step = _FIRST_ROWS
        self._rows_done = self._ahead_end = 0
        self._ahead: list[tuple[int, int]] = []
        self._categorical: list[int] | None = None

    def of(self, file: Any, names: list[str], groups: range | None = None) -> Iterator[Any]:
        """Record batches of these columns. Small steps are joined, as each batch has a cost."""
        steps, rows, size = [], 0, 0
        decoded = file.iter_batches(self._next_step(0), groups, columns=names, use_threads=False)
        for step in decoded:
            steps.append(step)
            rows, size = rows + len(step), size + self._measure(step)
            # Joining would merge categories.
            if self._categorical or rows >= self._most_rows or 2 * size >= self._batch_bytes:
                yield _joined(steps)
                rows, size = 0, 0
            file.reader.set_batch_size(self._next_step(rows))
        if steps:
            yield _joined(steps)

    def _next_step(self, waiting: int) -> int:
        wanted = min(self._step, self._most_rows - waiting)
        while self._ahead_end < self._rows_done + wanted and (group := next(self._groups, None)):
            self._ahead_end += group[0]
            self._ahead.append((self._ahead_end, group[1]))
        self._ahead = [group for group in self._ahead if group[0] > self._rows_done]
        longest = max([1, *(size for _, size in self._ahead)])
        return max(1, min(wanted, _WORST_CASE * self._batch_bytes // longest))

    def _measure(self, step: Any) -> int:
        """Its decoded size, by which the next step is set."""
        if self._categorical is None:
            self._categorical = [n for n, c in enumerate(step.columns) if list(_dictionaries(c))]
        size, most = int(step.get_total_buffer_size()), max(_STEP_ROWS, 8 * step.num_columns)
        for column in map(step.column, self._categorical):
            size += decoded_bytes(column) - column.get_total_buffer_size()
            # pyarrow copies the categories for each step, so very many need longer steps.
            most = max([most, *map(len, _dictionaries(column))])
        self._step = max(1, min(most, len(step) * self._batch_bytes // max(1, size)))
        self._rows_done += len(step)
        return size


def _joined(steps: list[Any]) -> Any:
    """One batch, which takes the place of the steps: the list is emptied."""
    whole = steps[0]
    if not whole.num_columns:  # only its count of rows is wanted
        whole = pyarrow().record_batch([pyarrow().nulls(sum(map(len, steps)))], [""]).select([])
    elif len(steps) > 1:
        (whole,) = pyarrow().Table.from_batches(steps).combine_chunks().to_batches()
    steps.clear()
    return whole


def leaf_columns(footer: Any) -> Iterator[Any]:
    """`footer.schema` would make a cycle, and keep each shard's footer until the collector runs."""
    return map(pyarrow("parquet").ParquetSchema(footer).column, range(footer.num_columns))


def leaves_of(footer: Any, names: list[str]) -> list[tuple[int, Any]]:
    """The leaves of these columns, each after its number."""
    tops, within = set(names), tuple(f"{name}." for name in names)
    leaves = enumerate(leaf_columns(footer))
    return [(n, leaf) for n, leaf in leaves if leaf.path in tops or leaf.path.startswith(within)]


def longest_texts(
    footer: Any, names: list[str], groups: range, open_file: Callable[..., Any], chunks: Chunks
) -> Iterator[int]:
    """For each row group, the sum of the longest value of each dictionary, or of a plain one."""
    texts = [n for n, leaf in leaves_of(footer, names) if leaf.physical_type == "BYTE_ARRAY"]
    reader = cache(lambda: open_file(read_dictionary=texts).reader)
    for group in groups:
        yield sum(
            chunks.plain_value_bytes(group, leaf) or _longest_text(reader(), group, leaf)
            for leaf in texts
        )


def _longest_text(reader: Any, group: int, leaf: int) -> int:
    """The whole dictionary comes with the first value, which may lie past many empty lists."""
    with suppress(pyarrow().ArrowException, OSError):  # damage is named when its row is read
        for rows in reader.iter_batches(1, [group], [leaf], use_threads=False):
            for lengths in map(text_lengths, _dictionaries(rows.column(0))):
                if lengths is not None:
                    return int(lengths.max())
            reader.set_batch_size(_STEP_ROWS)
    return 0


def _dictionaries(array: Any) -> Iterator[Any]:
    kind, types = array.type, pyarrow().types
    if types.is_dictionary(kind):
        yield array.dictionary
    elif types.is_struct(kind):
        for number in range(kind.num_fields):
            yield from _dictionaries(array.field(number))
    elif hasattr(array, "values"):
        yield from _dictionaries(array.values)
