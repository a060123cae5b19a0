"""Requests and undo records that wait on disk."""

import os
import pickle
from collections.abc import Iterator
from typing import Any

from vecconv.core.temporary import temporary_file


class ObjectSpool:
    """Our own objects, in a file without a name."""

    def __init__(self) -> None:
        # No buffer, so that a full disk leaves the earlier ones readable.
        self._file: Any = temporary_file().detach()
        self._starts: list[int] = []

    def add(self, item: Any) -> None:
        start = self._file.seek(0, os.SEEK_END)
        content = memoryview(pickle.dumps(item))
        while content:
            content = content[self._file.write(content) :]
        self._starts.append(start)

    def __iter__(self) -> Iterator[Any]:
        return map(self._load, self._starts)

    def __reversed__(self) -> Iterator[Any]:
        return map(self._load, reversed(self._starts))

    def _load(self, start: int) -> Any:
        self._file.seek(start)
        return pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
