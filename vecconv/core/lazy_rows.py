"""An array whose rows are fetched when they are asked for."""

import operator
from collections.abc import Callable, Iterator
from threading import Lock
from typing import Any

import numpy as np

from vecconv.core.batch import Array, DType


def row_numbers(index: Any, count: int) -> Array:
    if isinstance(index, slice) or index is Ellipsis:
        return np.arange(*(slice(None) if index is Ellipsis else index).indices(count))
    numbers = np.asarray(index if np.ndim(index) else operator.index(index))
    if numbers.dtype == bool and numbers.shape == (count,):
        return np.flatnonzero(numbers)
    if numbers.size and numbers.dtype.kind not in "iu":
        raise IndexError("rows go by integers, slices, or a mask with an item for each row")
    if numbers.size and not -count <= int(numbers.min()) <= int(numbers.max()) < count:
        raise IndexError(f"a row number is out of range for {count} rows")
    return np.asarray(numbers.astype(np.int64) % max(count, 1))


class LazyRows:
    ndim = 2

    def __init__(
        self, shape: tuple[int, int], dtype: DType, fetch: Callable[[Array], Array]
    ) -> None:
        """`fetch` gets row numbers that are within range, and returns those rows."""
        self.shape = shape
        self.dtype = dtype
        self._fetch_rows = fetch

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, index: Any) -> Array:
        if isinstance(index, tuple):
            rows, *columns = (slice(None), *index[1:]) if index[0] is Ellipsis else index
            fetched = self[rows]
            # Index the fetched rows as the original rows would have been, so lists pair up.
            places: Any = slice(None)
            if not isinstance(rows, slice):
                places = np.arange(fetched.size // self.shape[1]).reshape(fetched.shape[:-1])
            return fetched.reshape(-1, self.shape[1])[(places, *columns)]
        numbers = row_numbers(index, len(self))
        return self._fetch(numbers.ravel()).reshape(*numbers.shape, self.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("these rows are not in memory, so they cannot be had without a copy")
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<lazy array, {self.shape[0]} x {self.shape[1]} {self.dtype}>"

    def _fetch(self, rows: Array) -> Array:
        return self._fetch_rows(rows)


class DeferredRows(LazyRows):
    """Where one row is dear: look-ups fetch theirs, and any other use loads the matrix for good."""

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: DType,
        fetch: Callable[[Array], Array | None],
        load: Callable[[], Array],
    ) -> None:
        """`fetch` gives None once loading is the cheaper way."""
        self.shape, self.dtype, self._try, self._load = shape, dtype, fetch, load
        self._loaded: Array | None = None
        self._lock = Lock()

    def loaded(self) -> Array:
        with self._lock:
            if self._loaded is None:
                self._loaded = self._load()
            return self._loaded

    def _fetch(self, rows: Array) -> Array:
        with self._lock:
            found = self._try(rows) if self._loaded is None else None
        return self.loaded()[rows] if found is None else found
