"""Writing a file: from another file, or from memory."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.batch import Batch, Schema, in_batches
from vecconv.core.errors import VecconvError, counted
from vecconv.core.limits import MAX_DIM
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.source import Source
from vecconv.numeric.dtypes import FLOATS, INTEGERS, requested_dtype
from vecconv.pipeline.casting import Caster
from vecconv.pipeline.key_files import key_files_beside
from vecconv.pipeline.reading import checked, open_input
from vecconv.pipeline.table import Table
from vecconv.pipeline.target import Target, plan_target
from vecconv.pipeline.writing import CountWasWrong, Report, write_output

Progress = Callable[[int, int | None], None]
"""Called with the bytes read so far, and their total if it is known."""


def convert(
    source: Location,
    target: Location,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Any,
) -> Report:
    """Convert in bounded memory. The output appears whole or not at all."""
    read, write = ReadOptions.take(options), WriteOptions.take(options)
    refuse_unknown(options, ReadOptions, WriteOptions)
    return run_conversion(source, source_format, read, plan_target(target, target_format, write))


def run_conversion(
    source: Location,
    source_format: str | None,
    read: ReadOptions,
    target: Target,
    progress: Progress | None = None,
) -> Report:
    started = time.perf_counter()
    target.refuse_dtype(requested_dtype(read.dtype))
    target.refuse_to_replace(source, read.keys_file, *key_files_beside(source))
    notes = Notes(target.name)

    def attempt(trust_count: bool) -> Report:
        with open_input(source, source_format, read, notes) as opened:
            stored = opened.source.stored
            batches = _reporting(opened.batches, stored, progress) if progress else opened.batches
            can_start_again = stored.path is not None and not target.is_stream
            can_start_again &= target.options.keys_out != "-"
            report = write_output(
                opened.schema,
                batches,
                target.suited_to(opened.format, opened.schema),
                notes,
                read.workers,
                trust_count=trust_count and can_start_again,
            )
        seconds = time.perf_counter() - started
        return replace(report, source_format=opened.format.name, seconds=seconds)

    # A header is nearly always right, so it is worth a rare second try to skip counting first.
    try:
        return attempt(trust_count=not read.ignore_count and read.on_bad_row != "skip")
    except CountWasWrong:
        notes = Notes(target.name, notes.said)
    try:
        return attempt(trust_count=False)
    except CountWasWrong:
        raise VecconvError(
            f"{source}: its reader gave another number of rows than it promised"
        ) from None


def _reporting(batches: Iterable[Batch], source: Source, progress: Progress) -> Iterator[Batch]:
    for batch in batches:
        progress(source.position, source.size)
        yield batch


def save(
    path: Location,
    vectors: Any,
    keys: Iterable[Any] | None = None,
    *,
    format: str | None = None,
    dtype: Any = None,
    threads: int | None = None,
    **write_options: Any,
) -> Report:
    """Write a matrix (or a table, or a dict of key to vector) and its keys."""
    started = time.perf_counter()
    write = WriteOptions.take(write_options)
    refuse_unknown(write_options, WriteOptions)
    target = plan_target(path, format, write)
    target.refuse_dtype(dtype := requested_dtype(dtype))
    notes = Notes(target.name)
    schema, batches = _from_memory(vectors, keys, target.name)
    if dtype is not None:
        schema, batches = replace(schema, dtype=dtype), Caster(dtype, notes).over(batches)
    workers = ReadOptions(threads=threads).workers
    report = write_output(schema, checked(batches, notes), target, notes, workers)
    return replace(report, seconds=time.perf_counter() - started)


def _from_memory(
    vectors: Any, keys: Iterable[Any] | None, name: str
) -> tuple[Schema, Iterator[Batch]]:
    metadata: Mapping[str, str] = {}
    if isinstance(vectors, Table):
        metadata, keys = vectors.metadata, vectors.keys if keys is None else keys
        vectors = vectors.vectors
    elif isinstance(vectors, Mapping):
        vectors, keys = list(vectors.values()), vectors.keys() if keys is None else keys
    if np.ma.is_masked(vectors):
        raise VecconvError(f"{name}: some values are masked; fill them first")
    try:
        matrix = np.atleast_2d(np.asarray(vectors))
    except (ValueError, TypeError) as error:
        raise VecconvError(f"{name}: the vectors do not form a matrix: {error}") from None
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= MAX_DIM:
        raise VecconvError(
            f"{name}: expected rows of 1 to {MAX_DIM:,} values, found shape {matrix.shape}"
        )
    if matrix.dtype.name not in FLOATS + INTEGERS:
        raise VecconvError(f"{name}: expected floats or integers, found {matrix.dtype}")
    texts, integer_keys = (None, False) if keys is None else _key_texts(keys, name)
    if texts is not None and len(texts) != len(matrix):
        counts = f"{counted(len(matrix), 'row')} but {counted(len(texts), 'key')}"
        raise VecconvError(f"{name}: there are {counts}")
    schema = Schema(
        dim=matrix.shape[1],
        dtype=matrix.dtype if matrix.dtype.isnative else matrix.dtype.newbyteorder("="),
        has_keys=texts is not None,
        rows=len(matrix),
        rows_certain=True,
        integer_keys=integer_keys,
        metadata=metadata,
    )
    return schema, in_batches(schema, matrix, texts)


def _key_texts(keys: Iterable[Any], name: str) -> tuple[list[str], bool]:
    """The keys as text, and whether they were all integers."""
    given = [keys] if isinstance(keys, str | bytes) else list(keys)
    kinds = set(map(type, given))
    for kind in kinds:
        if not issubclass(kind, str | int | np.integer) or kind is bool:
            raise VecconvError(f"{name}: keys must be text or integers, found {kind.__name__}")
    integers = bool(kinds) and not any(issubclass(kind, str) for kind in kinds)
    return list(map(str, given)), integers
