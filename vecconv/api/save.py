"""Writing a file from memory."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.api.table import Table
from vecconv.core.batch import Batch, Schema, in_batches
from vecconv.core.errors import VecconvError, counted
from vecconv.core.limits import MAX_DIM
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions, WriteOptions, refuse_unknown
from vecconv.core.step_options import StepOptions
from vecconv.numeric.dtypes import FLOATS, INTEGERS, requested_dtype
from vecconv.pipeline.report import Report
from vecconv.pipeline.run import plan_steps, reshape_and_write
from vecconv.streams.outputs import check_target
from vecconv.writing.split import check_parts
from vecconv.writing.target import plan_target


def save(
    path: Location,
    vectors: Any,
    keys: Iterable[Any] | None = None,
    *,
    format: str | None = None,
    dtype: Any = None,
    threads: int | None = None,
    **options: Any,
) -> Report:
    """Write a matrix (or a table, or a dict of key to vector) and its keys."""
    started = time.perf_counter()
    write, step_options = WriteOptions.take(options), StepOptions.take(options)
    refuse_unknown(options, WriteOptions, StepOptions)
    read = ReadOptions(dtype=requested_dtype(dtype), threads=threads)
    target = plan_target(path, format, write)
    if write.shard_rows:
        check_parts(target)
    else:
        check_target(path, overwrite=True)
    steps = plan_steps(step_options, read, target, Notes(target.name))
    schema, batches = _from_memory(vectors, keys, target.name)
    report = reshape_and_write(schema, batches, steps.notes, steps, target)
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
