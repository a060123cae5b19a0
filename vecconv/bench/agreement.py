"""Whether a loader's result is what the file holds, judged a batch at a time."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from vecconv.api.load import batches
from vecconv.api.table import Table
from vecconv.bench.subjects import Subject
from vecconv.core.batch import Array, Batch
from vecconv.core.errors import counted, show

# Most loaders parse to float64 first, and rounding twice can land on the next float32.
_ONE_STEP = float(np.finfo(np.float32).eps)


def disagreement(result: Any, subject: Subject, tolerance: float = 0.0) -> str | None:
    """How `result` differs from vecconv's own reading of the file, if it does.

    It may be a table, a dict of key to values, a matrix, or a pair of keys and matrix.
    """
    expected = batches(subject.path)
    if isinstance(result, Mapping):
        return _dict_differs(result, expected, tolerance)
    if isinstance(result, Table):
        result = result.keys, result.vectors
    keys, vectors = result if isinstance(result, tuple) else (None, result)
    # Keys from a key file are not in the file that was timed.
    if keys is None and subject.has_keys and subject.format != "matrix":
        return "it gave no keys"
    return _matrix_differs(keys, vectors, expected, tolerance)


def _matrix_differs(
    keys: Sequence[str] | None, vectors: Array, expected: Iterable[Batch], tolerance: float
) -> str | None:
    rows = 0
    for batch in expected:
        here = slice(rows, rows + len(batch))
        if vectors.shape[1:] != batch.vectors.shape[1:]:
            return f"it gave shape {vectors.shape} for rows of {batch.vectors.shape[1]} values"
        if here.stop <= len(vectors):
            if keys is not None and list(keys[here]) != batch.keys:
                return f"other keys in rows {rows + 1} to {here.stop}"
            if len(wrong := np.flatnonzero(~_close(vectors[here], batch.vectors, tolerance))):
                return f"other values in {batch.place(int(wrong[0]))}"
        rows = here.stop
    if len(vectors) != rows:
        return f"it gave {counted(len(vectors), 'row')}, not {rows:,}"
    if keys is not None and len(keys) != rows:
        return f"it gave {counted(len(keys), 'key')}, not {rows:,}"
    return None


def _dict_differs(
    table: Mapping[str, Sequence[float]], expected: Iterable[Batch], tolerance: float
) -> str | None:
    # A dict keeps one row of a repeated key, and any of them will do.
    matched: dict[str, bool] = {}
    for batch in expected:
        keys, dim = batch.keys or [], batch.vectors.shape[1]
        for key in keys:
            if len(table.get(key, ())) != dim:
                return f"it has no row of {counted(dim, 'value')} for key {show(key)}"
        found = np.array([table[key] for key in keys])
        for key, close in zip(keys, _close(found, batch.vectors, tolerance).tolist(), strict=True):
            matched[key] = close or matched.get(key, False)
    if len(table) != len(matched):
        return f"it gave {counted(len(table), 'key')}, not {len(matched):,}"
    return next((f"other values for key {show(k)}" for k, ok in matched.items() if not ok), None)


def _close(found: Array, expected: Array, tolerance: float) -> Array:
    """For each row, whether it is the same as float32."""
    found, expected = found.astype(np.float32, copy=False), expected.astype(np.float32, copy=False)
    same = found == expected
    if not same.all():
        same = np.isclose(found, expected, rtol=_ONE_STEP, atol=tolerance, equal_nan=True)
    return np.asarray(same.all(axis=1))
