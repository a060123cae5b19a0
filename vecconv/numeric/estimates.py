"""Scores in float32 for a block of rows, with a bound on their error. Higher is closer.

With u = 2^-24, a float32 sum of d products, in any order, is off by at most du / (1 - du) times the
product of the two lengths (Higham, Accuracy and Stability of Numerical Algorithms, section 3.1).
As d is at most 2^20, that is under 1.07 du. A length that is computed so adds half as much again,
and casts and scaling add a few u. So (2d + 16) u covers all of it, and the rounding of the float64
scores too. Overflow and underflow are outside that rule: lengths beyond `_LONG` get no estimate,
and every length counts as at least `_SHORT`, whose error exceeds whatever underflow can lose.
"""

from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.kernels import active
from vecconv.numeric.dtypes import holds_exactly
from vecconv.numeric.norms import norms, unit_rows

_SHORT, _LONG = 1e-15, 1e15
_FLOAT32 = np.dtype(np.float32)
_CACHED_VALUES = 1 << 17  # a block that is gone through twice should stay in the processor's cache
_COPIED_VALUES = 1 << 21
_VIEWED_VALUES = 1 << 25
_FEW_QUERIES = 8
_SAMPLE_ROWS = 16


def row_lengths(rows: Any) -> Array:
    """In float32. A search that is given these goes through each row only once."""
    lengths, step = np.empty(len(rows), np.float32), max(1, _CACHED_VALUES // rows.shape[1])
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), step):
            lengths[start : start + step] = _lengths(_narrow(rows[start : start + step]))
    return lengths


def _lengths(block: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(block, block)))


def _narrow(block: Array) -> Array:
    return np.ascontiguousarray(block, np.float32)


class Estimator:
    def __init__(self, queries: Array, rows: Any, lengths: Array | None) -> None:
        self._rows, self._row_lengths, self._queries = rows, lengths, _narrow(queries)
        self._slack = (rows.shape[1] + 8) * 2.0**-23
        self._centre: Array | None = None

    @property
    def block_rows(self) -> int:
        rows = self._rows
        as_it_is = isinstance(rows, np.ndarray) and rows.dtype == _FLOAT32 and self._centre is None
        if as_it_is and rows.flags.c_contiguous and rows.flags.aligned:
            return _VIEWED_VALUES // int(rows.shape[1])
        return _COPIED_VALUES // int(rows.shape[1])

    def fill(self, rows: slice, scores: Array) -> Array:
        """Each query's error, once `scores` has a line for each row. Minus infinity is no match."""
        raise NotImplementedError

    def _multiply(self, rows: slice, block: Array, scores: Array) -> Array:
        """The rows' lengths, once `scores` has their products with the queries."""
        if self._row_lengths is not None:
            np.matmul(_narrow(block), self._queries.T, out=scores)
            return self._row_lengths[rows]
        if len(self._queries) > 1:
            np.matmul(narrow := _narrow(block), self._queries.T, out=scores)
            return _lengths(narrow)
        both, step = np.empty((len(block), 2), np.float32), max(1, _COPIED_VALUES // block.shape[1])
        for start in range(0, len(block), step):
            piece = np.require(block[here := slice(start, start + step)], np.float32, ("C", "A"))
            active.kernel.multiply_rows(piece, self._queries, both[here])
        scores[:] = both[:, :1]
        return np.asarray(np.sqrt(both[:, 1]))


class _Cosine(Estimator):
    def fill(self, rows: slice, scores: Array) -> Array:
        block = self._rows[rows]
        if self._row_lengths is None and len(self._queries) <= block.shape[1]:
            lengths = self._multiply(rows, block, scores)
            scores /= lengths[:, None]
        else:
            narrow, known = _narrow(block), self._row_lengths
            lengths = _lengths(narrow) if known is None else known[rows]
            if 1 - self._slack < lengths.min() and lengths.max() < 1 + self._slack:
                np.matmul(narrow, self._queries.T, out=scores)  # they are normalised already
                return np.full(len(self._queries), 3 * self._slack)
            if len(self._queries) > block.shape[1]:  # the rows are then fewer values to scale
                np.matmul(narrow / lengths[:, None], self._queries.T, out=scores)
            else:
                np.divide(np.matmul(narrow, self._queries.T, out=scores), lengths[:, None], scores)
        if not (lengths.min() > _SHORT and lengths.max() < _LONG):
            for some in _pieces(~((lengths > _SHORT) & (lengths < _LONG)), block.shape[1]):
                again = _narrow(unit_rows(block[some])) @ self._queries.T
                scores[some] = np.where(np.isnan(again), -np.inf, again)
        return np.full(len(self._queries), self._slack)


class _Dot(Estimator):
    def __init__(self, queries: Array, rows: Any, lengths: Array | None) -> None:
        own = norms(queries) + _SHORT
        self._query_lengths = np.where(own < _LONG, own, np.inf)
        super().__init__(np.where(own[:, None] < _LONG, queries, 0), rows, lengths)

    def fill(self, rows: slice, scores: Array) -> Array:
        block = self._rows[rows]
        shifted = block if self._centre is None else block.astype(self._centre.dtype) - self._centre
        lengths = self._multiply(rows, shifted, scores)
        longest, unusable = float(lengths.max()), []
        if not longest < _LONG:
            for some in _pieces(~(lengths < _LONG), block.shape[1]):
                unusable += some[~np.isfinite(block[some]).all(axis=1)].tolist()
            longest = float(np.delete(lengths, unusable).max(initial=0))
        if longest < _LONG:
            error = self._finish(scores, lengths, longest + _SHORT)
        else:
            scores[:], error = 0, np.full(len(self._queries), np.inf)
        if unusable:
            scores[unusable] = -np.inf
        return error

    def _finish(self, scores: Array, lengths: Array, longest: float) -> Array:
        """The error, once the products have been made into scores."""
        return np.asarray(self._slack * longest * self._query_lengths)


class _L2(_Dot):
    """x.q - x.x / 2, which falls as the distance grows."""

    def __init__(self, queries: Array, rows: Any, lengths: Array | None) -> None:
        # Far from the origin, the error would exceed all differences. Distances survive a shift.
        sample = np.asarray(rows[:: max(1, len(rows) // _SAMPLE_ROWS)], np.float64)
        sample = sample[np.isfinite(sample).all(axis=1)]
        centre = sample.sum(axis=0) / len(sample)
        if not np.square(sample - centre).sum() * 16 < len(sample) * (centre @ centre) < np.inf:
            super().__init__(queries, rows, lengths)
            return
        centre = centre.astype(np.float32 if holds_exactly(_FLOAT32, rows.dtype) else np.float64)
        super().__init__(queries - centre, rows, None)
        self._centre = centre

    def _finish(self, scores: Array, lengths: Array, longest: float) -> Array:
        scores -= (lengths * lengths / 2)[:, None]
        own = self._query_lengths
        # The last term is float64's rounding, which makes ties of all rows for a distant query.
        return np.asarray(self._slack * (longest * (own + longest) + 2.0**-28 * own * own))


class _Hamming(Estimator):
    """A constant less twice the bits that differ. Float32 counts them exactly."""

    def __init__(self, queries: Array, rows: Any, lengths: Array | None) -> None:
        self._rows, self._is_few = rows, len(queries) <= _FEW_QUERIES
        self._queries = _words(queries) if self._is_few else _signs(queries)

    @property
    def block_rows(self) -> int:
        return _COPIED_VALUES // 8 // int(self._rows.shape[1])

    def fill(self, rows: slice, scores: Array) -> Array:
        block = self._rows[rows]
        if self._is_few:
            words = _words(block)
            for column, query in enumerate(self._queries):
                differing = _narrow(np.bitwise_count(words ^ query))
                scores[:, column] = differing @ np.full(len(query), -2, np.float32)
        else:
            np.matmul(_signs(block), self._queries.T, out=scores)
        return np.zeros(len(self._queries))


def _words(block: Array) -> Array:
    kind = np.uint8 if block.shape[1] % 8 else np.uint64
    return np.ascontiguousarray(block).view(kind)


def _signs(block: Array) -> Array:
    return _narrow(np.unpackbits(block.view(np.uint8), axis=1).view(np.int8) * 2 - 1)


def _pieces(chosen: Array, dim: int) -> list[Array]:
    rows, step = np.flatnonzero(chosen), max(1, _CACHED_VALUES // dim)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def estimator(metric: str, queries: Array, rows: Any, lengths: Array | None) -> Estimator:
    kinds = {"cosine": _Cosine, "dot": _Dot, "l2": _L2, "hamming": _Hamming}
    return kinds[metric](queries, rows, lengths)
