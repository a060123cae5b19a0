"""Output that appears whole or not at all."""

from abc import ABC, abstractmethod
from typing import Self


class Staged(ABC):
    """Written, but not yet in its place. Leaving the block without `commit` discards it."""

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def discard(self) -> None:
        """Remove whatever has not been committed. It is always called, and called last."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()
