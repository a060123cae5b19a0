"""Output that appears whole or not at all."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self


class Staged(ABC):
    """Written, but not yet in its place. Leaving the block without `commit` discards it."""

    @abstractmethod
    def read_back(self) -> Path | None:
        """Where the complete output can be read, if anywhere. Nothing can be added after this."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def discard(self) -> None:
        """Remove whatever has not been committed."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()
