"""A table's vectors, with their lengths kept between searches for as long as that is safe."""

from sys import getrefcount
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.lazy_rows import DeferredRows, LazyRows
from vecconv.numeric.bits import as_packed
from vecconv.numeric.estimates import row_lengths
from vecconv.numeric.search import Neighbours, nearest


class SearchedMatrix:
    """Lengths go stale if the values are changed in place, which an array never reports.

    So they are dropped whenever a writable array is handed out, and are not kept again until
    nothing else refers to it or to its memory. Meanwhile, each search computes its own.
    """

    def __init__(self, values: Any, *, is_given: bool = False) -> None:
        """`is_given`: it is the caller's, so being read-only says nothing of its memory."""
        self.values = values
        """For reading now. What may keep it, or write to it, takes `handed_out()`."""
        is_writable = isinstance(values, np.ndarray) and values.flags.writeable
        is_writable |= isinstance(values, DeferredRows)
        self.is_given = is_given
        self._is_fixed = not (is_given or is_writable)
        self._lengths: Array | None = None
        self._searches = 0
        self._unshared = object()
        self.among: Array | None = None
        """The only rows to find, if not all."""

    def handed_out(self) -> Any:
        if not self._is_fixed:
            self._lengths, self._searches = None, 0
        return self._whole()

    def row(self, number: int) -> Any:
        return (self.values if isinstance(self.values, DeferredRows) else self.handed_out())[number]

    def _whole(self) -> Any:
        if isinstance(values := self.values, DeferredRows):
            self.values = values.loaded()
        return self.values

    @property
    def rows(self) -> Any:
        values = self._whole()
        return values if isinstance(values, np.ndarray | LazyRows) else np.asarray(values)

    def nearest(self, queries: Any, top: int, metric: str) -> Neighbours:
        count = min(int(top), len(self.values))
        if (among := self.among) is not None:
            rows: Any = as_packed(self.rows) if metric == "hamming" else self.rows
            some = LazyRows((len(among), rows.shape[1]), rows.dtype, lambda at: rows[among[at]])
            found = nearest(queries, some, count, metric)
            return found._replace(rows=np.append(among, -1)[found.rows])
        if metric == "hamming":
            return nearest(queries, as_packed(self.rows), count, metric)
        self._whole()
        lengths = self._known_lengths()
        return nearest(queries, self.rows, count, metric, lengths)

    def _known_lengths(self) -> Array | None:
        """None for the first search, as the only one would read the rows twice."""
        self._searches += 1
        if self._lengths is None and self._searches > 1 and (self._is_fixed or self._is_private()):
            self._lengths = row_lengths(self.rows)
        return self._lengths

    def _is_private(self) -> bool:
        # What the count is for a single reference depends on the version of Python.
        once = getrefcount(self._unshared)
        if type(self.values) is not np.ndarray or getrefcount(self.values) != once:
            return False
        return self.values.flags.owndata or (
            type(self.values.base) is np.ndarray
            and self.values.base.flags.owndata
            and getrefcount(self.values.base) == once
        )
