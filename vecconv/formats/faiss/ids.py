"""An index's ids as keys, and back."""

from array import array
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.notes import Notes

ID_TYPE = np.dtype("<i8")
_NO_RESULT = -1


def keys_of(ids: Array) -> list[str]:
    return list(map(str, ids.tolist()))


def with_ids(schema: Schema) -> Schema:
    return replace(schema, has_keys=True, integer_keys=True, key_type=np.dtype(np.int64))


class Ids:
    def __init__(self, notes: Notes) -> None:
        self._notes, self._ids = notes, array("q")

    @property
    def all(self) -> Array:
        return np.frombuffer(self._ids, np.int64)

    def add(self, batch: Batch) -> None:
        for index, key in enumerate(batch.keys or ()):
            try:
                self._ids.append(number := int(key))
            except (ValueError, OverflowError):
                number = _NO_RESULT
            if number == _NO_RESULT or str(number) != key:
                raise self._notes.error(
                    "an id in FAISS is a signed 64-bit integer other than -1; "
                    "--keys-out FILE puts the keys in a key file instead",
                    batch.place(index),
                )
