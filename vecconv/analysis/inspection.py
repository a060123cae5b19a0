"""A first look at a file, which takes no longer for a large one."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Unpack

from vecconv.api.arguments import Rows, inputs_of
from vecconv.api.keywords import InspectKeywords
from vecconv.api.public import public
from vecconv.core.analysis_options import InspectOptions
from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.errors import SeveralCollections, VecconvError
from vecconv.core.option_types import as_declared
from vecconv.core.options import ReadOptions
from vecconv.core.printing import Printed
from vecconv.core.reading import Reading
from vecconv.numeric.dtypes import shortest_values
from vecconv.pipeline.job import Job, plan_job
from vecconv.pipeline.run import keeping_digits, read
from vecconv.reading.folders.pointer import point_to_neighbour
from vecconv.steps.watch import Watch

if TYPE_CHECKING:
    from vecconv.analysis.checking import Health
    from vecconv.analysis.model_check import ModelCheck

_SCAN_BYTES, _REMOTE_SCAN_BYTES = 32 << 20, 1 << 20
_SHOWN_ROWS, _SHOWN_VALUES, _SHOWN_LETTERS = 5, 6, 200


@dataclass(frozen=True, repr=False)
class Inspection(Printed, by="analysis.text.inspection"):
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
    check: "Health | None"
    keys_from: str | None = None
    vectors_from: str | None = None
    """The fields, or the key file, that gave them. None where nothing has a name."""
    text_from: str | None = None
    collection: str | None = None
    """The one that was read, of a database."""
    remarks: tuple[str, ...] = ()
    """What was put together, or could be."""
    framework: str | None = None
    """The one whose marks it has."""
    metric: str | None = None
    """What the rows are searched by, if the table states it."""
    collections: tuple["ListedCollection", ...] = ()
    """Of a database with several. `rows` is then their sum, and the other facts are empty."""
    model_check: "ModelCheck | None" = None
    first_texts: list[str | None] | None = None
    """The start of each, if the table has a text."""


@dataclass(frozen=True)
class ListedCollection:
    name: str
    rows: int | None = None
    dim: int | None = None
    metric: str | None = None
    framework: str | None = None
    error: str | None = None
    """Why it cannot be read as it was asked for."""


@public(InspectOptions, ReadOptions)
def inspect(
    path: Rows,
    *,
    format: str | None = None,
    check: bool = False,
    **read_options: Unpack[InspectKeywords],
) -> Inspection:
    """Format, shape, type and first rows. A large file is read whole only with `check`.

    Arguments:
        path: A path or URL, several of them, a database; or a table, a matrix or a frame.
        format: The input's format (default: by content).
        check: Read it all, and report its health.
    """
    checks = as_declared("check", check, bool)
    drawing = InspectOptions.take(given := dict(read_options))
    return run_inspection(path, format, ReadOptions.take(given), checks, drawing)


def run_inspection(
    path: Rows,
    format: str | None,
    options: ReadOptions,
    checks: bool = False,
    drawing: InspectOptions | None = None,
) -> Inspection:
    checks = checks or bool(drawing and (drawing.plot or drawing.embed is not None))
    context = Context(wants_columns=checks, preview=not checks)
    options = options if checks else replace(options, threads=options.threads or 1)
    job = plan_job(inputs_of(path, format, options, context.notes))
    if checks:  # which counts the duplicates itself
        steps = (Watch(duplicates=False) if isinstance(step, Watch) else step for step in job.steps)
        job = replace(job, steps=tuple(steps))
    try:
        return keeping_digits(
            lambda job: _inspect(job, context.for_attempt(False), checks, drawing), job
        )
    except SeveralCollections:
        if checks:
            raise
        return _list_collections(job, context)


def _list_collections(job: Job, context: Context) -> Inspection:
    from vecconv.reading.collections import collections_in
    from vecconv.stores.connection import KeptConnections

    inputs, found = job.inputs, []
    with closing(KeptConnections()) as context.kept:
        pattern = inputs.options.collection or "**"  # which is hardly a collection's own name
        for name in collections_in(inputs.locations[0], inputs.format_name, pattern, context):
            one = replace(inputs, options=replace(inputs.options, collection=name))
            try:
                its = _inspect(replace(job, inputs=one), context.for_attempt(False), False, None)
                found.append(ListedCollection(name, its.rows, its.dim, its.metric, its.framework))
            except VecconvError as error:
                found.append(ListedCollection(name, error=str(error)))
    format, rows = inputs.store.name if inputs.store else "", sum(its.rows or 0 for its in found)
    said = list(context.notes.said)
    blank = Inspection(
        inputs.name, format, 1, rows, "header", 0, "", None, False, None, [], [], {}, said, None
    )
    return replace(blank, collections=tuple(found))


def _inspect(
    job: Job, context: Context, checks: bool, drawing: InspectOptions | None
) -> Inspection:
    options, health, checker = job.inputs.options, None, None
    if drawing and drawing.plot:
        from vecconv.analysis.picture import Picture

        picture = Picture(drawing, job.inputs.locations)
    with read(job, context) as reading:
        if drawing and drawing.plot:
            picture.check(reading)
        if drawing and drawing.embed is not None:
            from vecconv.analysis.model_check import ModelChecker

            checker = ModelChecker(reading, drawing)
            reading = checker.reading
        point_to_neighbour(reading, job.inputs)
        schema = reading.schema
        origin = reading.origin
        columns = dict.fromkeys(reading.schema.columns)
        context.wants_columns |= reading.text_from is not None
        batches = _noting_columns(reading, columns)
        first = next(batches, None)
        texts = _first_texts(first, reading.text_from)
        batches = chain([first] if first else [], batches)
        if checks:
            from vecconv.analysis.checking import check

            health = (survey := check(reading, batches)).health
        counted = (health.rows, "scan") if health else _count_rows(reading, batches, options.limit)
        reading.notes.flush()
    if drawing and drawing.plot:
        picture.write(survey, reading)
    keys = (first.keys or [])[:_SHOWN_ROWS] if first else []
    return Inspection(
        file=reading.name,
        format=origin.format.name if origin.format and not job.inputs.in_memory else "memory",
        shards=len(job.inputs.files) or 1,
        rows=counted[0],
        rows_from="scan" if job.inputs.in_memory else counted[1],
        dim=schema.dim,
        dtype=(reading.stored_schema if options.dtype is None else schema).dtype.name,
        size=origin.size,
        has_keys=schema.has_keys,
        first_keys=keys if schema.has_keys else None,
        first_values=_first_values(first) if first else [],
        columns=list(columns),
        metadata=dict(schema.metadata),
        warnings=list(context.notes.said),
        check=health,
        keys_from=reading.keys_from,
        vectors_from=reading.vectors_from,
        text_from=reading.text_from,
        remarks=tuple(context.notes.remarks),
        collection=origin.collection,
        framework=schema.framework,
        metric=schema.metric,
        model_check=checker.result() if checker else None,
        first_texts=texts,
    )


def _noting_columns(reading: Reading, names: dict[str, None]) -> Iterator[Batch]:
    for batch in reading.batches:
        names |= dict.fromkeys(batch.columns)
        yield batch


def _count_rows(
    reading: Reading, batches: Iterator[Batch], limit: int | None
) -> tuple[int | None, str]:
    schema, origin, estimate = reading.schema, reading.origin, reading.estimated_rows
    allowance = _REMOTE_SCAN_BYTES if origin.is_preview else _SCAN_BYTES
    small = not origin.is_unpacked and origin.size is not None and origin.size <= allowance
    if schema.rows_certain and not small:
        return schema.rows, "header"
    if small or not origin.is_preview or (estimate is None and schema.rows is None):
        counted = 0
        for number, batch in enumerate(batches):
            counted += len(batch)
            if number and not small and origin.unpacked_bytes_done > _SCAN_BYTES // 4:
                break
        else:
            return counted, "scan"
        if origin.size is not None:
            estimate = round(counted * origin.size / origin.bytes_done)
    if estimate is not None:
        estimate = min(estimate, limit or estimate)
    if schema.rows is None:
        return estimate, "unknown" if estimate is None else "estimate"
    if estimate is not None and not 0.8 * estimate <= schema.rows <= 1.25 * estimate:
        reading.notes.warn(
            f"the header promises {schema.rows:,} rows, but the size suggests about {estimate:,}"
            + ("; the file may be cut short" if estimate < schema.rows else "")
        )
    return schema.rows, "header"


def _first_values(batch: Batch) -> list[list[float]]:
    return list(map(shortest_values, batch.vectors[:_SHOWN_ROWS, :_SHOWN_VALUES]))


def _first_texts(batch: Batch | None, name: str | None) -> list[str | None] | None:
    if batch is None or name is None or name not in batch.columns:
        return None
    cells = batch.columns[name][:_SHOWN_ROWS]
    return [None if cell is None else str(cell)[:_SHOWN_LETTERS] for cell in cells]
