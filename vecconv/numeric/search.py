"""Exact nearest neighbours, a block of rows at a time."""

from collections.abc import Iterable

import numpy as np

from vecconv.core.batch import Array

METRICS = ("cosine", "dot", "l2")


class Best:
    """For each query, the `count` rows with the highest scores so far. Earlier rows win ties."""

    def __init__(self, queries: int, count: int) -> None:
        self.scores = np.full((queries, count), -np.inf)
        self.rows = np.full((queries, count), -1)
        """-1 where too few rows have had a score. NaN and minus infinity are none."""
        self._seen = 0

    def add(self, scores: Array) -> None:
        """The next rows' scores, with a line for each query."""
        queries, count = self.rows.shape
        better = scores > self.scores[:, -1:].astype(scores.dtype)
        if np.count_nonzero(better) > 4 * queries * count:
            # Negated, so that NaN sorts as the worst.
            better &= ~(scores < -np.partition(-scores, count - 1, axis=1)[:, count - 1 : count])
        query, column = np.divmod(np.flatnonzero(better), scores.shape[1])
        all_scores = np.concatenate([self.scores.ravel(), scores[query, column]])
        all_rows = np.concatenate([self.rows.ravel(), column + self._seen])
        owners = np.concatenate([np.arange(queries).repeat(count), query])
        order = np.lexsort((-all_scores, owners))
        kept = order[np.searchsorted(owners[order], np.arange(queries))[:, None] + np.arange(count)]
        self.scores, self.rows = all_scores[kept], all_rows[kept]
        self._seen += scores.shape[1]


def norms(block: Array) -> Array:
    """Each row's length, in float64, where float32's squares cannot overflow or vanish."""
    wide = block.astype(np.float64, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        lengths: Array = np.sqrt(np.vecdot(wide, wide))
        if block.dtype == np.float64 and (extreme := (lengths > 1e150) | (lengths < 1e-150)).any():
            lengths[extreme] = np.hypot.reduce(wide[extreme], axis=1, initial=0)
    return lengths


def unit_rows(block: Array) -> Array:
    """In float64. Zero rows stay zero."""
    wide = block.astype(np.float64)
    lengths = norms(wide)
    with np.errstate(invalid="ignore"):
        if len(rows := _extreme_rows(lengths)):
            wide[rows] /= np.abs(wide[rows]).max(axis=1, keepdims=True)
            lengths[rows] = norms(wide[rows])
        wide /= np.where(lengths == 0, 1, lengths)[:, None]
    return wide


def _extreme_rows(lengths: Array) -> Array:
    """Those whose length has overflowed or lost digits, or whose products with others would."""
    return np.flatnonzero((lengths > 1e150) | ((lengths > 0) & (lengths < 1e-150)))


def closest(
    query: Array, blocks: Iterable[Array], metric: str, count: int
) -> list[tuple[int, float]]:
    """Rows and their cosines, dot products or distances, the closest first."""
    query = unit_rows(query[None])[0] if metric == "cosine" else query.astype(np.float64)
    best = Best(1, count)
    for block in blocks:
        wide = block.astype(np.float64, copy=False)
        with np.errstate(invalid="ignore", over="ignore"):
            scores = -norms(wide - query) if metric == "l2" else np.vecdot(wide, query)
            if metric == "cosine":
                lengths = norms(wide)
                scores /= np.where(lengths == 0, 1, lengths)
                if len(rows := _extreme_rows(lengths)):
                    scores[rows] = unit_rows(wide[rows]) @ query
                scores = np.clip(scores, -1, 1)
        best.add(np.where(np.isfinite(scores), scores, -np.inf)[None])
    sign = -1 if metric == "l2" else 1
    found = zip(best.rows[0].tolist(), best.scores[0].tolist(), strict=True)
    return [(row, sign * score + 0.0) for row, score in found if row >= 0]


def cosine_neighbours(
    queries: Array, blocks: Iterable[Array], count: int, own_rows: Array | None = None
) -> Array:
    """For each of many queries, its nearest rows, leaving out the query's own. In float32."""
    queries = unit_rows(queries).astype(np.float32)
    best, start = Best(len(queries), count), 0
    for block in blocks:
        with np.errstate(invalid="ignore"):
            scores = queries @ unit_rows(block).astype(np.float32).T
        if own_rows is not None:
            here = np.flatnonzero((own_rows >= start) & (own_rows < start + len(block)))
            scores[here, own_rows[here] - start] = -np.inf
        best.add(scores)
        start += len(block)
    return best.rows
