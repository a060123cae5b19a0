"""Writing Parquet in row groups of bounded size."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any, BinaryIO

from vecconv.core.arrow_sizes import decoded_bytes
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.core.options import WriteOptions
from vecconv.formats.support.arrow_tables import arrow_fields, arrow_table
from vecconv.formats.support.json_cells import output_names
from vecconv.streams.parallel import work_behind

GROUP_BYTES = 16 << 20


class _Encoded:
    """Pages that wait for whichever has time to write them: the reading thread, or the encoder."""

    closed = False

    def __init__(self) -> None:
        self._parts: deque[bytes] = deque()
        self._lock, self.write = Lock(), self._parts.append

    def move_to(self, stream: BinaryIO) -> None:
        with self._lock:
            while self._parts:
                stream.write(self._parts.popleft())


def write_parquet(
    sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
) -> None:
    pa, names = pyarrow(), output_names(schema, options, sink.notes)
    fields = arrow_fields(schema, *names, options.fixed_size or schema.fixed_size)
    for name in schema.columns:
        _check_type(fields.field(name), sink.notes)
    flat = [field.name for field in fields if not field.type.num_fields]
    encoded = _Encoded()
    file = pyarrow("parquet").ParquetWriter(
        encoded,
        fields,
        # Vectors seldom repeat, and nobody filters on their extremes.
        use_dictionary=[name for name in flat if name in schema.columns],
        write_statistics=flat,
        write_page_checksum=True,
    )

    last_made, is_behind = None, False

    def write_group(group: list[Any]) -> None:
        nonlocal is_behind
        file.write_table(pa.concat_tables(group))
        group.clear()
        if not (is_behind := last_made is not group):
            encoded.move_to(sink.stream)

    def tables() -> Iterator[Any]:
        for batch in batches:
            if is_behind:
                encoded.move_to(sink.stream)
            yield arrow_table(batch, fields)

    groups = (last_made := group for group in _groups(tables()))
    try:
        with _refusal("one of the other columns", sink.notes):
            work_behind(write_group, groups, sink.workers)
            file.close()
        encoded.move_to(sink.stream)
    finally:
        with suppress(OSError, pa.ArrowException):  # the first error is the cause
            file.close()


def _groups(tables: Iterable[Any]) -> Iterator[list[Any]]:
    group: list[Any] = []
    size = 0
    for table in tables:
        # A slice keeps all of its buffers alive, but may share them with the one before.
        held = pyarrow().concat_tables([*group[-1:], table]).get_total_buffer_size()
        held -= group[-1].get_total_buffer_size() if group else 0
        decoded = sum(decoded_bytes(chunk) for column in table.columns for chunk in column.chunks)
        # Each small table has a cost of its own.
        size += max(held, decoded) + 1024 * table.num_columns
        group.append(table)
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _check_type(field: Any, notes: Notes) -> None:
    """Parquet lacks some of Arrow's types. An empty file shows what becomes of this one."""
    pa, parquet = pyarrow(), pyarrow("parquet")
    with _refusal(f"the column {show(field.name)}, which is {field.type}", notes):
        parquet.ParquetWriter(trial := pa.BufferOutputStream(), pa.schema([field])).close()
        stored = parquet.read_schema(pa.BufferReader(trial.getvalue())).field(0).type
    if stored != field.type:
        notes.remark(f"Parquet has no {field.type}, so the column {show(field.name)} is {stored}")


@contextmanager
def _refusal(what: str, notes: Notes) -> Iterator[None]:
    try:
        yield
    except (pyarrow().ArrowException, UnicodeError) as error:
        problem = f"Parquet cannot hold {what} ({show(str(error), 200)}); choose with --keep"
        raise notes.error(problem) from None
