"""A column's type and blocks as messages of Arrow's IPC. What is read is trusted in nothing."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vecconv.core.arrow_sizes import check_row_count, check_row_sizes
from vecconv.core.arrow_values import pyarrow
from vecconv.formats.support.arrow_extensions import safe_schema


def schema_message(kind: Any) -> bytes:
    return bytes(pyarrow().schema([("column", kind)]).serialize())


def block_messages(array: Any) -> tuple[bytes, bytes]:
    """The messages of the array's dictionaries, if it has any, and that of its rows."""
    pa = pyarrow()
    batch, sink = pa.RecordBatch.from_arrays([array], ["column"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions()) as writer:
        writer.write_batch(batch)
    messages = pa.ipc.MessageReader.open_stream(sink.getvalue())
    _, *dictionaries, rows = (message.serialize() for message in messages)
    return b"".join(dictionaries), bytes(rows)


class ArrowDecoder:
    """Raises ValueError for anything that is not valid Arrow."""

    def __init__(self, schema: bytes) -> None:
        with _as_value_error():
            self._schema = safe_schema(schema, lambda inert: [_only_field(inert)])
            self.type = _only_field(self._schema).type

    def array(self, dictionaries: memoryview, rows: memoryview) -> Any:
        with _as_value_error():
            [batch] = pyarrow().ipc.open_stream(_Joined(self._schema, dictionaries, rows))
            batch.validate(full=True)
            check_row_count(len(batch), len(rows))
            check_row_sizes(batch.column(0))
        return batch.column(0)


def _only_field(message: bytes) -> Any:
    pa = pyarrow()
    stream = pa.BufferReader(message)
    [field] = pa.ipc.open_stream(stream).schema
    if stream.tell() != len(message):
        raise ValueError("more follows the schema")
    return field


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except (pyarrow().ArrowException, OSError, OverflowError) as error:
        raise ValueError(error) from None


class _Joined:
    """Whole messages as one file, with no copy: blocks with one dictionary share its memory."""

    closed = False

    def __init__(self, *parts: bytes | memoryview) -> None:
        self._parts = deque(memoryview(part) for part in parts if part)

    def read(self, count: int) -> memoryview:
        part = self._parts.popleft() if self._parts else memoryview(b"")
        if rest := part[count:]:
            self._parts.appendleft(rest)
        return part[:count]
