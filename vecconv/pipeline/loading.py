"""Reading into memory, whole or a batch at a time."""

from collections.abc import Iterator
from typing import Any

from vecconv.core.batch import Batch
from vecconv.core.options import Location, ReadOptions, refuse_unknown
from vecconv.pipeline.matrix_builder import MatrixBuilder
from vecconv.pipeline.reading import Input, open_input
from vecconv.pipeline.table import Table


def load(path: Location, *, format: str | None = None, **read_options: Any) -> Table:
    """Read a whole file into memory."""
    options = parse_read_options(read_options)
    with open_input(path, format, options) as opened:
        builder = MatrixBuilder(opened.schema, _room_for(opened, options))
        opened.source.allocate = builder.lend
        keys: list[str] = []
        for batch in opened.batches:
            builder.add(batch.vectors)
            keys += batch.keys or ()
    schema = opened.schema
    return Table(opened.source.name, schema, builder.finish(), keys if schema.has_keys else None)


def batches(path: Location, *, format: str | None = None, **read_options: Any) -> Iterator[Batch]:
    """Read a file in bounded memory. Each batch has `.keys` and `.vectors`, and may be kept."""
    options = parse_read_options(read_options)

    def generate() -> Iterator[Batch]:
        with open_input(path, format, options) as opened:
            yield from opened.batches

    return generate()


def parse_read_options(keywords: dict[str, Any]) -> ReadOptions:
    options = ReadOptions.take(keywords)
    refuse_unknown(keywords, ReadOptions)
    return options


def _room_for(opened: Input, options: ReadOptions) -> int:
    """Rows to set aside: a header is believed only as far as the file's size bears it out."""
    schema, estimate, size = opened.schema, opened.estimated_rows, opened.source.size
    if schema.rows_certain:
        return schema.rows or 0
    if estimate is None or size is None:
        return 0
    promised = schema.rows or 0
    rows = (
        promised + promised // 64 if estimate / 1.2 <= promised <= 4 * estimate else 1.5 * estimate
    )
    rows = min(int(rows), size // schema.dim) + 16
    return rows if options.limit is None else min(rows, options.limit)
