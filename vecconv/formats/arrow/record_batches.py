"""The record batches of an untrusted Arrow file or stream, whole or in validated slices."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vecconv.core.arrow_sizes import TooLarge, check_row_count, check_row_sizes, may_expand
from vecconv.core.arrow_values import pyarrow
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.arrow.framing import framing_of
from vecconv.formats.arrow.mapped_bytes import MappedBytes, PatchedFile
from vecconv.formats.support.arrow_extensions import safe_schema


@contextmanager
def damage(source: Source, place: str) -> Iterator[None]:
    try:
        yield
    except TooLarge as error:
        raise source.error(str(error), place) from None
    except (pyarrow().ArrowException, OSError, OverflowError, ValueError) as error:
        said = show(" ".join(str(error).split()), 200)
        problem = f"the file is damaged, or uses what pyarrow cannot read: {said}"
        raise source.error(problem, place) from None


class RecordBatches:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        with damage(source, "the schema or the list of batches"):
            framing = self._framing = framing_of(source, options.ignore_count)
            self.bytes = MappedBytes(source)
            stated = source.read(framing.schema.start, len(framing.schema))
            self._schema = safe_schema(stated, lambda inert: self._open(inert).schema)
            self.fields = self._open(self._schema).schema
        self.rows, self.is_compressed = sum(framing.batch_rows), framing.is_compressed

    def whole(self) -> Iterator[tuple[int, Any]]:
        """Each batch after the number of rows before it. Only its buffers' sizes are validated."""
        first, size, reader = 0, 0, self._open(self._schema)
        for number, rows in enumerate(self._framing.batch_rows):
            with damage(self._source, f"row {first + 1} or soon after"):
                batch = reader.get_batch(number) if self._framing.is_file else next(reader, None)
                if batch is None or len(batch) != rows:
                    raise ValueError("a batch has other rows than its header says")
                batch.validate()
                size += batch.get_total_buffer_size()
                check_row_count(first + rows, size)
            yield first, batch
            del batch  # before the next is unpacked
            first += rows

    def slices(self, names: list[str], size: int, most_rows: int) -> Iterator[tuple[int, Any]]:
        """Valid slices of these columns, of about `size` bytes. They point into the file."""
        for first, batch in self.whole():
            batch = batch.select(names)
            with damage(self._source, f"row {first + 1} or soon after"):
                _validate(batch.columns, flat=False)
            nested = [n for n, kind in enumerate(batch.schema.types) if may_expand(kind)]
            step = max(1, min(most_rows, len(batch) * size // (batch.get_total_buffer_size() + 1)))
            for start in range(0, len(batch), step):
                self.bytes.release()
                with damage(self._source, f"row {first + start + 1} or soon after"):
                    _validate(batch.slice(start, step).columns, flat=True)
                    for number in nested:
                        check_row_sizes(batch.column(number).slice(start, step))
                yield first + start, batch.slice(start, step)
            del batch

    def _open(self, schema: bytes) -> Any:
        ipc, file = pyarrow().ipc, PatchedFile(self.bytes, self._framing.schema.start, schema)
        open_reader = ipc.open_file if self._framing.is_file else ipc.open_stream
        return open_reader(file, options=ipc.IpcReadOptions(use_threads=False))


def _validate(arrays: list[Any], flat: bool) -> None:
    """Checks the flat arrays, or the others: a slice of those costs as much as the whole."""
    types = pyarrow().types
    for array in arrays:
        kind = array.type
        if types.is_struct(kind):
            _validate([array.field(number) for number in range(kind.num_fields)], flat)
        elif flat != (
            kind.num_fields > 0 or types.is_dictionary(kind) or hasattr(array, "storage")
        ):
            array.validate(full=True)
