"""Each way to make a table smaller, tried as `convert` would do it."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from vecconv.analysis.recall import neighbours_of_rows, share_kept
from vecconv.api.load import load
from vecconv.api.save import save
from vecconv.core.batch import Array
from vecconv.core.errors import VecconvWarning
from vecconv.core.format import Container
from vecconv.core.temporary import temporary_folder
from vecconv.numeric.components import MAX_WIDTH, Covariance
from vecconv.numeric.dtypes import all_finite, cast, is_float
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.quantize import dequantize, quantize
from vecconv.numeric.search import exact_scores, nearest
from vecconv.numeric.space_map import SpaceMap
from vecconv.stores.registry import all_stores

TOP, RESCORED = 10, 100
_CODES = 256
"""Of each part of a product quantiser, which needs as many rows to learn from."""
_VALUES_AT_ONCE = 1 << 20

Change = Callable[[Array], Array]


@dataclass(frozen=True)
class Way:
    name: str
    flags: list[str]
    """For `convert`."""
    bytes_per_row: int
    size: int
    """Of all the vectors, without keys and columns."""
    recall: float
    rescored_recall: float | None = None
    """Of bits, if the full vectors then put their 100 nearest in order."""
    not_for: tuple[str, ...] = ()
    """The databases that `convert` cannot write it to."""


class ShrinkTrial:
    def __init__(self, rows: Array, queries: Array, metric: str) -> None:
        self.rows, self.queries, self.metric = rows, queries, metric
        self._wanted = self.search(rows, None, TOP, metric)

    def search(self, table: Array, change: Change | None, top: int, metric: str) -> Array:
        """`change` makes queries like the table's rows, where its space is another."""
        if self.queries.ndim == 1:
            return neighbours_of_rows(table, self.queries, top, metric)
        return nearest(change(self.queries) if change else self.queries, table, top, metric).rows

    def way(self, name: str, flags: list[str], row_bytes: int, found: Array) -> Way:
        return Way(
            name, flags, row_bytes, row_bytes * len(self.rows), share_kept(self._wanted, found)
        )

    def of_values(self, name: str, flags: list[str], change: Change, row_bytes: int) -> Way | None:
        """For a change that rounds the values. None if they overflow."""
        if not all_finite(table := _changed(self.rows, change)):
            return None
        return self.way(name, flags, row_bytes, self.search(table, None, TOP, self.metric))

    def of_space(self, name: str, flags: list[str], change: Change) -> Way:
        table = _changed(self.rows, change)
        return self.way(name, flags, table[0].nbytes, self.search(table, change, TOP, self.metric))

    def of_bits(self, name: str) -> Way:
        def packed(block: Array) -> Array:
            return np.packbits(block > 0, axis=1)

        found = self.search(table := _changed(self.rows, packed), packed, RESCORED, "hamming")
        way = self.way(name, ["--binarize"], table.shape[1], found[:, :TOP])
        return replace(way, rescored_recall=share_kept(self._wanted, self._rescored(found)))

    def _rescored(self, candidates: Array) -> Array:
        queries = self.rows[self.queries] if self.queries.ndim == 1 else self.queries
        queries = unit_rows(queries) if self.metric == "cosine" else queries.astype(np.float64)
        best = np.full((len(queries), TOP), -1)
        for query, rows, out in zip(queries, candidates, best, strict=True):
            rows = np.sort(rows[rows >= 0])
            with np.errstate(all="ignore"):
                scores = exact_scores(np.tile(query, (len(rows), 1)), self.rows[rows], self.metric)
            order = np.argsort(scores if self.metric == "l2" else -scores, kind="stable")[:TOP]
            out[: len(order)] = rows[order]
        return best

    def of_product(self, name: str, parts: int) -> Way:
        """By way of a real index, as only FAISS knows what it will make of the rows."""
        # Without "np", FAISS also reorders the codes, which takes minutes and changes no distance.
        factory = f"PQ{parts}np"
        with temporary_folder() as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore", VecconvWarning)  # that the values are approximate
            metric: Any = self.metric
            save(index := Path(folder, "trial.faiss"), self.rows, index=factory, metric=metric)
            size, table = index.stat().st_size, load(index).vectors
        flags = ["--to", "faiss", "--index", factory, "--metric", self.metric]
        return replace(
            self.way(name, flags, parts, self.search(table, None, TOP, metric)), size=size
        )


def ways_to_try(trial: ShrinkTrial) -> Iterator[tuple[str, Callable[[str], Way | None]]]:
    rows, (count, dim) = trial.rows, trial.rows.shape
    if rows.itemsize > 2:
        half = partial(cast, dtype=np.dtype(np.float16))
        yield (
            "float16",
            partial(trial.of_values, flags=["--dtype", "float16"], change=half, row_bytes=2 * dim),
        )
    if dim + 4 < rows[0].nbytes:
        yield (
            "int8",
            partial(
                trial.of_values, flags=["--dtype", "int8"], change=_through_int8, row_bytes=dim + 4
            ),
        )
    yield "bits", trial.of_bits
    widths = [width for width in dict.fromkeys((dim // 2, dim // 4)) if width]
    for width in widths:
        cut = partial(_first_values, width)
        yield f"first {width}", partial(trial.of_space, flags=["--dim", str(width)], change=cut)
    widths = [width for width in widths if width <= count and dim <= MAX_WIDTH]
    pca = _Pca(rows)
    for width in widths:
        change = partial(pca.apply, width)
        yield f"PCA to {width}", partial(trial.of_space, flags=["--pca", str(width)], change=change)
    if find_spec("faiss") and count >= _CODES:
        parts = next(n for n in range(max(1, dim // 8), 0, -1) if dim % n == 0)
        yield "product quantisation", partial(trial.of_product, parts=parts)


def with_databases_noted(way: Way) -> Way:
    def holds(store: Container) -> bool:
        if way.flags[0] == "--dtype":
            return way.flags[1] in store.dtypes
        return store.holds_bits if way.flags[0] == "--binarize" else way.flags[0] != "--to"

    return replace(way, not_for=tuple(n for n, store in all_stores().items() if not holds(store)))


def _through_int8(block: Array) -> Array:
    return dequantize(*quantize(block))


def _first_values(width: int, block: Array) -> Array:
    return block[:, :width]


class _Pca:
    def __init__(self, rows: Array) -> None:
        self._rows, self._maps = rows, dict[int, SpaceMap]()

    @cached_property
    def _covariance(self) -> Covariance:
        covariance = Covariance(self._rows.shape[1])
        for block in _blocks(self._rows):
            covariance.add(block)
        return covariance

    def apply(self, width: int, block: Array) -> Array:
        """As `--pca` does: by a map that is rounded to float32, in float64."""
        if width not in self._maps:
            self._maps[width] = (
                self._covariance.projection(width)[0].astype(np.float32).astype(np.float64)
            )
        dtype = self._rows.dtype if is_float(self._rows.dtype) else np.dtype(np.float32)
        return cast(self._maps[width].apply(block), dtype)


def _blocks(rows: Array) -> Iterator[Array]:
    step = max(1, _VALUES_AT_ONCE // rows.shape[1])
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _changed(rows: Array, change: Change) -> Array:
    first = change(rows[:1])
    table, start = np.empty((len(rows), first.shape[1]), first.dtype), 0
    for block in _blocks(rows):
        table[start : start + len(block)] = change(block)
        start += len(block)
    return table
