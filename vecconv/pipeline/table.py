"""Keys and their vectors, as `load` returns them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vecconv.core.batch import Array, Schema, in_batches
from vecconv.core.errors import MissingKeyError, VecconvError, show


class Table:
    def __init__(self, name: str, schema: Schema, vectors: Any, keys: Sequence[str] | None) -> None:
        self._name = name
        self._schema = schema
        self.vectors: Array = vectors
        self.keys = keys

    @property
    def metadata(self) -> Mapping[str, str]:
        return self._schema.metadata

    def __len__(self) -> int:
        return len(self.vectors)

    def __iter__(self) -> Iterator[str]:
        return iter(self._required_keys())

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.keys is not None and self._find(key) is not None

    def __getitem__(self, key: str | Sequence[str]) -> Array:
        """The vector of a key (its first, if it repeats), or a matrix for a list of keys."""
        if isinstance(key, list | tuple | np.ndarray):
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
            raise MissingKeyError(f"{self._name} has no keys, only rows by number")
        row = self._find(key)
        if row is None:
            raise MissingKeyError(f"{self._name} has no key {show(key)}")
        return row

    def _find(self, key: str) -> int | None:
        return self._rows_by_key.get(key)

    @cached_property
    def _rows_by_key(self) -> dict[str, int]:
        keys = list(self._required_keys())
        return dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))
