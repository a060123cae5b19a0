"""Reading into memory, whole or a batch at a time."""

from collections.abc import Iterator
from typing import Any

from vecconv.api.table import Table
from vecconv.core.batch import Batch
from vecconv.core.options import Inputs, ReadOptions, refuse_unknown
from vecconv.core.step_options import NO_STEPS, StepOptions
from vecconv.reading.matrix_builder import MatrixBuilder
from vecconv.reading.open import Input, open_input


def load(path: Inputs, *, format: str | None = None, **options: Any) -> Table:
    """Read a whole file into memory. The options are those for reading, and the steps."""
    read, steps, overwrite = _parse_options(options)
    with open_input(path, format, read, None, steps, overwrite) as opened:
        return gather(opened, read, in_place=steps == NO_STEPS)


def run_load(path: Inputs, format: str | None, options: ReadOptions) -> Table:
    with open_input(path, format, options) as opened:
        return gather(opened, options)


def gather(opened: Input, options: ReadOptions, *, in_place: bool = True) -> Table:
    """`in_place`: the reader may fill the final matrix, as no step stands between the two."""
    schema, keys = opened.schema, []
    builder = MatrixBuilder(schema, _room_for(opened, options))
    if in_place:
        opened.source.allocate = builder.lend
    for batch in opened.batches:
        builder.add(batch.vectors)
        keys += batch.keys or []
    return Table(opened.source.name, schema, builder.finish(), keys if schema.has_keys else None)


def batches(path: Inputs, *, format: str | None = None, **options: Any) -> Iterator[Batch]:
    """Read a file in bounded memory. Each batch has `.keys` and `.vectors`, and may be kept."""
    read, steps, overwrite = _parse_options(options)

    def generate() -> Iterator[Batch]:
        with open_input(path, format, read, None, steps, overwrite) as opened:
            yield from opened.batches

    return generate()


def _parse_options(keywords: dict[str, Any]) -> tuple[ReadOptions, StepOptions, bool]:
    read, steps = ReadOptions.take(keywords), StepOptions.take(keywords)
    overwrite = steps.missing_out is not None and bool(keywords.pop("overwrite", False))
    refuse_unknown(keywords, ReadOptions, StepOptions)
    return read, steps, overwrite


def parse_read_options(keywords: dict[str, Any]) -> ReadOptions:
    options = ReadOptions.take(keywords)
    refuse_unknown(keywords, ReadOptions)
    return options


def _room_for(opened: Input, options: ReadOptions) -> int:
    """Rows to set aside: a header is believed only as far as the file's size bears it out."""
    schema, estimate, size = opened.schema, opened.estimated_rows, opened.source.size
    if schema.rows_certain:
        return schema.rows or 0
    promised = (schema.rows or 0) * 65 // 64
    if estimate is not None and size is not None:
        rows = promised if estimate / 1.2 <= promised <= 4 * estimate else int(1.5 * estimate)
        rows = min(rows, size // schema.dim)
    else:
        # Compressed, a value still takes a byte, and more often three.
        most = (opened.source.stored.size or 0) // schema.dim
        rows = min(promised, most) or most // 2
    return min(rows + 16, options.limit or rows + 16)
