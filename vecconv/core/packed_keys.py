"""Keys that are still bytes. Making a million strings takes longer than loading their vectors."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from operator import iadd
from typing import Any


class PackedKeys(Sequence[str]):
    """A reader may give these for a batch's keys if its source `is_loading`."""

    def __init__(self, text: bytes, count: int) -> None:
        """`text` is valid UTF-8, with a NUL after each of its `count` keys and nowhere else."""
        self.text, self._count = text, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._strings[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self.unpacked())

    def unpacked(self) -> list[str]:
        keys = self.text.decode().split("\0")
        keys.pop()
        return keys

    @cached_property
    def _strings(self) -> list[str]:
        return self.unpacked()


def concat_keys(parts: Sequence[Sequence[str]]) -> Sequence[str]:
    """All the keys, still packed if every part is."""
    packed = [part for part in parts if isinstance(part, PackedKeys)]
    if packed and len(packed) == len(parts):
        return PackedKeys(b"".join([part.text for part in packed]), sum(map(len, packed)))
    return reduce(iadd, parts, [])
