"""The inert values that a pickle becomes, beside Python's own scalars, lists, tuples and dicts.

They may refer to one another in cycles, and many times over. So code that walks them limits its
depth and pays a `Budget`, as `cells.as_cell` does, and never prints, compares or hashes them.
"""

import io
import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from vecconv.core.errors import show
from vecconv.core.source import Source
from vecconv.formats.support.dense.rows import shrank

MAX_DEPTH = 64
MAX_EXPANSION = 500
"""Memory for each stored byte. Only a compressed pickle can reach it."""
_FREE_BYTES = 128 << 20
# The attributes of their objects are internals, such as the three arrays of a sparse matrix.
_LIBRARY = re.compile(
    r"(?:numpy|scipy|sparse|sklearn|pandas|polars|pyarrow|xarray|torch\w*|keras|tensorflow|jax"
    r"|gensim|faiss|hnswlib|annoy|uuid|argparse)\."
)


@dataclass(frozen=True, slots=True)
class Name:
    """A class or a function, as `module.name`."""

    path: str


@dataclass(eq=False, slots=True, repr=False)
class Instance:
    """What calling `name` would have made."""

    name: str
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: list[Any] | None = None
    """What was appended to it, or set in it: then keys and values alternate."""

    @property
    def class_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def attributes(self) -> dict[Any, Any]:
        """Empty if its state has another form than those of Python and of pydantic."""
        match self.state:
            case {"__dict__": dict(found)} | dict(found) | (None, dict(found)):
                return found
            case (dict(found), dict(slots)):
                return found | slots
        return {}


@dataclass(eq=False, slots=True)
class Blob:
    """Bytes that are left in their file until they are needed."""

    source: Source
    offset: int
    size: int
    checksum: int | None = None
    """A CRC-32 that has yet to be verified."""

    def read_into(self, start: int, buffer: memoryview) -> None:
        if self.source.read_into(self.offset + start, buffer) < len(buffer):
            raise shrank(self.source)

    def read(self) -> bytes:
        self.read_into(0, memoryview(content := bytearray(self.size)))
        return bytes(content)


class OldText(str):
    """Python 2's `str`, which may be text or bytes. Bytes that are not UTF-8 are escaped."""

    __slots__ = ()

    @property
    def raw(self) -> bytes:
        return self.encode("utf-8", "surrogateescape")


class Unordered(list[Any]):
    """A set. The order of its items in the file need not be that of any rows."""

    __slots__ = ()


class Floats:
    """A list that starts with floats, at 8 bytes each for as long as it holds nothing else."""

    __slots__ = ("items",)

    def __init__(self) -> None:
        self.items: array[float] | list[Any] = array("d")

    def extend(self, values: Iterable[Any]) -> None:
        if not isinstance(values, array) and set(map(type, values)) != {float}:
            self.items = self.items if isinstance(self.items, list) else self.items.tolist()
        self.items.extend(values)


class Budget:
    """The work that a file's size justifies, so that references cannot multiply it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._left = max(64 << 20, 16 * (source.size or 0))
        self._held = 0

    def hold(self, size: int) -> None:
        """Count the memory of values that were unpickled."""
        self._held += size
        stored = self.source.stored
        if self._held > max(_FREE_BYTES, MAX_EXPANSION * (stored.size or stored.position)):
            raise self.source.error(
                f"the pickle's values take over {MAX_EXPANSION} times its compressed size in "
                "memory, which is not read; if you trust it, decompress it first"
            )

    def allow(self, size: int) -> None:
        """For values that were decoded from the file, and may be larger than it."""
        self._left += 2 * size

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise self.source.error(
                "the pickle refers to the same values so often that they come to over 16 times "
                "its size, which is not read"
            )


def as_record(value: Any) -> Any:
    """An object of the program's own class is its attributes. Anything else is left as it is."""
    if type(value) is not Instance or value.arguments or value.items is not None:
        return value
    return value if _LIBRARY.match(value.name) else value.attributes or value


def as_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    return value.read() if isinstance(value, Blob) else OldText(value + "").raw


def as_blob(value: Any, file: Source) -> Blob:
    if isinstance(value, Blob):
        return value
    content = as_bytes(value)
    return Blob(Source(io.BytesIO(content), file.notes, size=len(content)), 0, len(content))


def described(value: Any) -> str:
    """What a value is, for a message."""
    if isinstance(value, Instance | Name):
        name = value.name if isinstance(value, Instance) else value.path
        return f"an object of {show(name, 200)}"
    kinds = {Blob: "bytes", OldText: "str", Floats: "list", Unordered: "set"}
    name = kinds.get(type(value), type(value).__name__)
    return {"NoneType": "None", "Strided": "an array", "int": "an int"}.get(name, f"a {name}")
