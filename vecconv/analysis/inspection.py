"""A first look at a file, which takes no longer for a large one."""

from dataclasses import dataclass, replace
from typing import Any

from vecconv.core.batch import Batch
from vecconv.core.options import Location, ReadOptions
from vecconv.numeric.dtypes import is_float
from vecconv.pipeline.loading import parse_read_options
from vecconv.pipeline.reading import Input, open_input

_SCAN_BYTES = 32 << 20
_SHOWN_ROWS, _SHOWN_VALUES = 5, 6


@dataclass(frozen=True)
class Inspection:
    file: str
    format: str
    rows: int | None
    """None for a long stream that does not say."""
    rows_from: str
    """`scan`: counted. `header`: as the file says. `estimate`: from its size. Or `unknown`."""
    dim: int
    dtype: str
    size: int | None
    has_keys: bool
    first_keys: list[str] | None
    first_values: list[list[float]]
    columns: list[str]
    metadata: dict[str, str]
    warnings: list[str]

    @property
    def rows_estimated(self) -> bool:
        return self.rows_from == "estimate"


def inspect(path: Location, *, format: str | None = None, **read_options: Any) -> Inspection:
    """Format, shape, type and first rows. A small file is read whole, a large one is not."""
    return run_inspection(path, format, parse_read_options(read_options))


def run_inspection(path: Location, format: str | None, options: ReadOptions) -> Inspection:
    with open_input(path, format, replace(options, threads=options.threads or 1)) as opened:
        first = next(opened.batches, None)
        rows, rows_from = _count_rows(opened, len(first) if first else 0, options)
        opened.source.notes.flush()
    schema = opened.schema
    keys = (first.keys or [])[:_SHOWN_ROWS] if first else []
    return Inspection(
        file=opened.source.name,
        format=opened.format.name,
        rows=rows,
        rows_from=rows_from,
        dim=schema.dim,
        dtype=schema.dtype.name,
        size=opened.source.stored.size,
        has_keys=schema.has_keys,
        first_keys=keys if schema.has_keys else None,
        first_values=_first_values(first) if first else [],
        columns=list(schema.columns),
        metadata=dict(schema.metadata),
        warnings=list(opened.source.notes.said),
    )


def _count_rows(opened: Input, counted: int, options: ReadOptions) -> tuple[int | None, str]:
    schema, source, stored = opened.schema, opened.source, opened.source.stored
    small = stored.path is not None and source.size is not None and source.size <= _SCAN_BYTES
    if schema.rows_certain and not small:
        return schema.rows, "header"
    for batch in opened.batches:
        counted += len(batch)
        if not small and source.position > _SCAN_BYTES // 4:
            break
    else:
        return counted, "scan"
    estimate = None
    if stored.size is not None:
        estimate = round(counted * stored.size / stored.position)
        estimate = min(estimate, options.limit or estimate)
    if schema.rows is None:
        return estimate, "unknown" if estimate is None else "estimate"
    if estimate is not None and not 0.8 * estimate <= schema.rows <= 1.25 * estimate:
        source.notes.warn(
            f"the header promises {schema.rows:,} rows, but the size suggests about {estimate:,}"
            + ("; the file may be cut short" if estimate < schema.rows else "")
        )
    return schema.rows, "header"


def _first_values(batch: Batch) -> list[list[float]]:
    corner = batch.vectors[:_SHOWN_ROWS, :_SHOWN_VALUES]
    if not is_float(corner.dtype) or corner.dtype.name == "float64":
        return list(corner.tolist())
    # The shortest decimal for each, rather than all the digits of its float64.
    return [[float(str(value)) for value in row] for row in corner.astype("float32")]
