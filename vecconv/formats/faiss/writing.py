"""Writing an index. FAISS has no cosine metric: that is the dot product of rows of length 1."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import UsageError, counted
from vecconv.core.format import Sink
from vecconv.core.notes import Notes
from vecconv.core.options import WriteOptions
from vecconv.formats.faiss.building import Builder
from vecconv.formats.faiss.flat import write_flat
from vecconv.formats.faiss.header import DOT, L2, METRICS, is_flat
from vecconv.formats.support.unit_rows import only_unit_rows, row_lengths

# Rows that were normalized and then stored as float16 are about this far from length 1.
_LENGTH_TOLERANCE = 1e-3


def write_index(
    sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
) -> None:
    asked = options.metric or schema.metric
    named_binary = (options.index or "").removeprefix("IDMap,").removeprefix("IDMap2,")[:1] == "B"
    if schema.is_bits and options.index and not named_binary:
        raise UsageError(f"bits need a binary index, such as BFlat or BHNSW32, not {options.index}")
    if schema.is_bits or named_binary:
        _check_binary(schema, options)
        metric = L2  # as FAISS marks them
    else:
        metric = _metric_number(asked, options, sink.notes)
        schema = replace(schema, dtype=np.dtype(np.float32))
        batches = (replace(b, vectors=b.vectors.astype(np.float32, copy=False)) for b in batches)
        if asked == "cosine":
            batches = _normalized(batches, options, sink.notes)
        elif asked is None:
            batches = only_unit_rows(batches, "FAISS", ("cosine", "dot", "l2"), sink.notes)
    if is_flat(options.index):
        write_flat(sink, schema, batches, metric)
    else:
        Builder(sink, schema, options, metric).write(batches)


def _metric_number(name: str | None, options: WriteOptions, notes: Notes) -> int:
    if name in (None, "cosine"):
        return DOT
    # We do not keep lp's exponent.
    number = next((n for n, known in METRICS.items() if known == name != "lp"), None)
    # Given a further metric, many an index would search by one of these two instead.
    if number is None or not (number in (DOT, L2) or is_flat(options.index)):
        flat = "" if number is None else ", or leave --index out"
        raise notes.error(
            f"the rows are searched by {name}, which this index would not do; pass --metric "
            f"cosine, dot or l2{flat}"
        )
    return number


def _check_binary(schema: Schema, options: WriteOptions) -> None:
    if schema.dtype != np.uint8:
        raise UsageError(
            f"--index {options.index} is a binary index, which takes rows of uint8 with eight "
            f"bits to a value, not {schema.dtype}"
        )
    if options.metric:
        raise UsageError("a binary index searches by Hamming distance, so --metric does not apply")
    if schema.metric not in (None, "hamming") and not options.index:
        raise UsageError(
            f"the bits are searched by {schema.metric}, and a binary index by Hamming distance; "
            "pass --index BFlat to write one all the same"
        )


def _lengths(batch: Batch) -> tuple[Array, Array]:
    """Each row's length, and the rows that could be scaled to length 1 but are not."""
    lengths = row_lengths(batch)
    scalable = np.isfinite(lengths) & (lengths > 0)
    return lengths, np.flatnonzero(scalable & (abs(lengths - 1) > _LENGTH_TOLERANCE))


def _normalized(batches: Iterable[Batch], options: WriteOptions, notes: Notes) -> Iterator[Batch]:
    changed, largest = 0, 0.0
    for batch in batches:
        lengths, rows = _lengths(batch)
        if len(rows) and options.verify:
            raise notes.error(
                "for cosine, FAISS needs this row scaled to length 1, so --verify could not pass; "
                "add --normalize",
                batch.place(rows[0]),
            )
        if len(rows):
            vectors = batch.vectors.copy()
            vectors[rows] = vectors[rows] / lengths[rows, None]
            largest = max(largest, float(abs(vectors[rows] - batch.vectors[rows]).max()))
            batch, changed = replace(batch, vectors=vectors), changed + len(rows)
        yield batch
    if changed:
        notes.warn(
            f"for cosine, FAISS needs rows of length 1, so it got {counted(changed, 'row')} scaled "
            f"(largest change {largest:.3g}); --metric dot or l2 keeps the values"
        )
