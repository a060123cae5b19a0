"""Keys that are still bytes. Making a million strings takes longer than loading their vectors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from operator import iadd
from typing import Any

_LF_TO_NUL = bytes.maketrans(b"\n", b"\0")


class PackedKeys(Sequence[str]):
    """A reader may give these for a batch's keys if its source `is_loading`."""

    def __init__(self, text: bytes, count: int) -> None:
        """`text` is valid UTF-8, with a NUL after each of its `count` keys and nowhere else."""
        self.text, self._count = text, count

    @classmethod
    def of_lines(cls, lines: bytes, count: int) -> "PackedKeys | None":
        """From keys that each end in LF, unless one is not UTF-8 or has a NUL."""
        with suppress(UnicodeError):
            if b"\0" not in lines and (lines.isascii() or lines.decode()):
                return cls(lines.translate(_LF_TO_NUL), count)
        return None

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
    """All the keys, packed if most parts are and the others can be."""
    if 2 * sum(isinstance(part, PackedKeys) for part in parts) > len(parts):
        with suppress(ValueError):
            return PackedKeys(b"".join(map(_packed, parts)), sum(map(len, parts)))
    return reduce(iadd, parts, [])


def _packed(keys: Sequence[str]) -> bytes:
    if isinstance(keys, PackedKeys):
        return keys.text
    if (text := "\0".join([*keys, ""])).count("\0") > len(keys):
        raise ValueError("a key has a NUL of its own")
    return text.encode()
