"""A first look at a file, which takes no longer for a large one."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from vecconv.analysis.checking import Health, check
from vecconv.api.load import parse_read_options
from vecconv.core.batch import Batch
from vecconv.core.notes import Notes
from vecconv.core.options import Inputs, ReadOptions
from vecconv.core.step_options import NO_STEPS
from vecconv.numeric.dtypes import shortest_values
from vecconv.reading.open import Input, for_values, open_rows, with_steps
from vecconv.steps.order import Steps
from vecconv.streams.locations import is_url

_SCAN_BYTES, _REMOTE_SCAN_BYTES = 32 << 20, 1 << 20
_SHOWN_ROWS, _SHOWN_VALUES = 5, 6


@dataclass(frozen=True)
class Inspection:
    file: str
    format: str
    """Of the first shard, if there are several."""
    shards: int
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
    check: Health | None

    @property
    def rows_estimated(self) -> bool:
        return self.rows_from == "estimate"


def inspect(
    path: Inputs, *, format: str | None = None, check: bool = False, **read_options: Any
) -> Inspection:
    """Format, shape, type and first rows. A large file is read whole only with `check`."""
    return run_inspection(path, format, parse_read_options(read_options), check)


def run_inspection(
    path: Inputs, format: str | None, options: ReadOptions, checks: bool = False
) -> Inspection:
    options = for_values(options if checks else replace(options, threads=options.threads or 1))
    steps, health = Steps(NO_STEPS, options, Notes(""), sees_whole_table=not checks), None
    with open_rows(path, format, options, None) as stored, ExitStack() as stack:
        opened = with_steps(stored, steps, stack)
        opened.source.skipped = [] if checks else None
        opened.source.glance = not checks and any(map(is_url, opened.locations))
        first = next(opened.batches, None)
        if checks:
            health = check(chain([first] if first else [], opened.batches), opened.source)
        rows, rows_from = (health.rows, "scan") if health else _count_rows(opened, first, options)
        opened.source.notes.flush()
    schema = opened.schema
    keys = (first.keys or [])[:_SHOWN_ROWS] if first else []
    return Inspection(
        file=opened.source.name,
        format=opened.format.name,
        shards=len(opened.locations),
        rows=rows,
        rows_from=rows_from,
        dim=schema.dim,
        dtype=(opened.stored if options.dtype is None else schema).dtype.name,
        size=None if opened.source.folder else opened.source.stored.size,
        has_keys=schema.has_keys,
        first_keys=keys if schema.has_keys else None,
        first_values=_first_values(first) if first else [],
        columns=list(schema.columns),
        metadata=dict(schema.metadata),
        warnings=list(opened.source.notes.said),
        check=health,
    )


def _count_rows(opened: Input, first: Batch | None, options: ReadOptions) -> tuple[int | None, str]:
    schema, source, stored = opened.schema, opened.source, opened.source.stored
    allowance = _REMOTE_SCAN_BYTES if source.glance else _SCAN_BYTES
    small = source is stored and source.size is not None and source.size <= allowance
    if schema.rows_certain and not small:
        return schema.rows, "header"
    estimate = opened.estimated_rows
    if small or not source.glance or (estimate is None and schema.rows is None):
        counted = len(first) if first else 0
        for batch in opened.batches:
            counted += len(batch)
            if not small and source.position > _SCAN_BYTES // 4:
                break
        else:
            return counted, "scan"
        if stored.size is not None:
            estimate = round(counted * stored.size / source.bytes_done)
    if estimate is not None:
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
    return list(map(shortest_values, batch.vectors[:_SHOWN_ROWS, :_SHOWN_VALUES]))
