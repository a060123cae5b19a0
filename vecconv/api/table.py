"""Keys, their vectors and other columns, as `load` and `open` return them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vecconv.core.batch import Array, in_batches
from vecconv.core.errors import MissingKeyError, UsageError, VecconvError, show, suggest
from vecconv.core.format import Format
from vecconv.core.notes import Notes
from vecconv.numeric.search import METRICS, closest
from vecconv.reading.collect import Contents


class Table:
    def __init__(self, name: str, contents: Contents, format: Format | None = None) -> None:
        self._name, self._schema, self._format = name, contents.schema, format
        self._find_on_disk, self._own_keys = contents.find, contents.keys
        self.vectors: Array = contents.vectors
        self.keys = contents.keys
        self.columns = contents.columns
        """The other columns by name, each a sequence with a value for each row."""

    @property
    def metadata(self) -> Mapping[str, str]:
        return self._schema.metadata

    def __len__(self) -> int:
        return len(self.vectors)

    def __iter__(self) -> Iterator[str]:
        return iter(self._required_keys())

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.keys is not None and self._find(key) is not None

    def __getitem__(self, key: str | Iterable[str]) -> Array:
        """The vector of a key (its first, if it repeats), or a matrix for several keys."""
        if isinstance(key, Iterable) and not isinstance(key, str | bytes):
            return self.vectors[[self._row_of(one) for one in key]]
        return np.asarray(self.vectors[self._row_of(key)])

    def to_dict(self) -> dict[str, list[float]]:
        """Each key's values as a list. Keyless rows go by their numbers."""
        keys = iter(map(str, range(len(self))) if self.keys is None else self.keys)
        result: dict[str, list[float]] = {}
        for batch in in_batches(self._schema, self.vectors):
            for values, key in zip(batch.vectors.tolist(), keys, strict=False):
                result.setdefault(key, values)
        return result

    def to_arrow(self) -> Any:
        """A `pyarrow.Table` of `id`, `embedding` and the columns. The matrix is not copied."""
        from vecconv.api.exports import to_arrow

        return to_arrow(*self._for_export())

    def to_pandas(self) -> Any:
        """A frame like `to_arrow()`, whose `embedding` holds views of the matrix's rows."""
        from vecconv.api.exports import to_pandas

        return to_pandas(*self._for_export())

    def to_polars(self) -> Any:
        """A frame like `to_arrow()`. The matrix is not copied."""
        from vecconv.api.exports import to_polars

        return to_polars(*self._for_export())

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _for_export(self) -> tuple[Contents, Notes]:
        from vecconv.api.from_memory import table_contents

        return table_contents(self, notes := Notes(self._name)), notes

    def similar(
        self, query: Any, top: int = 10, metric: str = "cosine"
    ) -> list[tuple[str | int, float]]:
        """The keys closest to a key (itself left out) or a vector, with their scores.

        `metric` is cosine, dot or l2. Keyless rows go by their numbers.
        """
        if isinstance(query, str):
            return self._labelled(closest_to_row(self, self._row_of(query), top, metric))
        return self._labelled(self._closest(query, top, metric, None))

    def _labelled(self, found: list[tuple[int, float]]) -> list[tuple[str | int, float]]:
        return [(row if self.keys is None else self.keys[row], score) for row, score in found]

    def _closest(
        self, query: Any, top: int, metric: str, own_row: int | None
    ) -> list[tuple[int, float]]:
        if metric not in METRICS:
            raise UsageError(f"--metric cannot be {metric!r}; {suggest(str(metric), METRICS)}")
        if isinstance(top, bool) or not hasattr(top, "__index__") or top < 1:
            raise UsageError("--top must be a whole number from 1 up")
        vector = self._as_query(query, metric)
        blocks = (batch.vectors for batch in in_batches(self._schema, self.vectors))
        found = closest(vector, blocks, metric, min(top, len(self)) + 1)
        return [(row, score) for row, score in found if row != own_row][:top]

    def _as_query(self, query: Any, metric: str) -> Array:
        wanted = f"{self._name}: expected a key or a vector of {self._schema.dim} values"
        try:
            vector = np.asarray(query, np.float64)
        except (TypeError, ValueError) as error:
            raise VecconvError(f"{wanted}: {error}") from None
        if vector.shape != (self._schema.dim,):
            raise VecconvError(f"{wanted}, found shape {vector.shape}")
        if not np.isfinite(vector).all():
            raise VecconvError(f"{self._name}: the query has NaN or infinity, so nothing is near")
        if metric == "cosine" and not vector.any():
            raise VecconvError(
                f"{self._name}: the query is a zero vector, which has no cosine; try --metric l2"
            )
        return vector

    def __repr__(self) -> str:
        keyed = "no keys" if self.keys is None else "keys"
        shape = f"{len(self)} x {self._schema.dim} {self._schema.dtype}"
        return f"<Table {self._name!r}: {shape}, {keyed}>"

    def _required_keys(self) -> Sequence[str]:
        if self.keys is None:
            raise VecconvError(f"{self._name} has no keys; rows by number are table.vectors[i]")
        return self.keys

    def _row_of(self, key: object) -> int:
        if not isinstance(key, str):
            raise MissingKeyError(
                f"keys are text, not {key!r}; rows by number are table.vectors[i]"
            )
        if self.keys is None:
            raise MissingKeyError(
                f"{self._name} has no keys; rows go by --row I, or table.vectors[i]"
            )
        row = self._find(key)
        if row is None:
            raise MissingKeyError(f"{self._name} has no key {show(key)}")
        return row

    def _find(self, key: str) -> int | None:
        return (self._find_on_disk or self._rows_by_key.get)(key)

    @cached_property
    def _rows_by_key(self) -> dict[str, int]:
        keys = list(self._required_keys())
        return dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))


def row_of(table: Table, key: str) -> int:
    return table._row_of(key)


def closest_to_row(table: Table, row: int, top: int, metric: str) -> list[tuple[int, float]]:
    return table._closest(table.vectors[row], top, metric, row)
