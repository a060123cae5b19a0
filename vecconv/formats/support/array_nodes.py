"""Files of named arrays, such as npz and HDF5, as nested values."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.column import plain
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.stored_array import Stored
from vecconv.roles.fields import Kind
from vecconv.roles.nodes import MOST_SHARED_BYTES, Form, Node, Path

PICKLED = "pickled objects"
"""The type of an array whose items may be anything."""
SAMPLED, MOST_PARTS, _MOST_CELLS = 100, 20_000, 1 << 12


@dataclass(frozen=True)
class ArrayFile:
    """A name may have a / between its groups."""

    source: Source
    options: ReadOptions
    arrays: Mapping[str, Stored]
    matrix: Callable[[str], Reading]
    small_arrays: Callable[[Sequence[str], Sequence[str]], Iterator[tuple[Array, list[Any]]]]
    """Given the names of arrays and of attributes, yields each array with those values."""
    pieces: Callable[[str], Iterator[Any]] | None = None
    """Yields an array's rows, some at a time. Without it, nothing beside a matrix is read."""


class Group(Node):
    form, label_name = Form.OBJECT, "name"

    def __init__(self, file: ArrayFile, content: dict[str, Any]) -> None:
        self._file, self.content, self.count = file, content, len(content)
        self.names = list(islice(content, SAMPLED))

    @cached_property
    def children(self) -> list[Node]:  # type: ignore[override]
        return [self._child(name) for name in self.names]

    @cached_property
    def parts(self) -> list[tuple[str, Any]]:
        return [(name, self._child(name)) for name in self.content if self.count <= MOST_PARTS]

    def _child(self, name: str) -> Node:
        found = self.content[name]
        return Group(self._file, found) if type(found) is dict else ArrayNode(self._file, found)

    def path_of(self, name: str) -> Path:
        return tuple(name.split("/")) if name not in self.content else (name,)

    def labels(self, whole: bool = False) -> Iterator[str]:
        return iter(self.content)

    def cells(self, whole: bool = False) -> Iterator[Any]:
        return (self._child(name).value() for name in self.content)

    def value(self) -> Any:
        return dict(zip(self.labels(), self.cells(), strict=True))

    @property
    def is_small(self) -> bool:
        return self.count <= SAMPLED and all(child.is_small for child in self.children)


class ArrayNode(Node):
    def __init__(self, file: ArrayFile, name: str) -> None:
        self._file, self.name, self.stored = file, name, (stored := file.arrays[name])
        if stored.refusal or stored.item_kind is None:
            return
        if stored.type_name == PICKLED:
            self.form, self.count = Form.LIST, stored.shape[0]
        elif stored.shape:
            self.form, self.count, self.shape = Form.LIST, stored.shape[0], stored.shape
            self.type_name, self.item_kind = stored.type_name, stored.item_kind
        elif stored.item_kind is not Kind.OTHER:
            self.form = Form.TEXT if stored.item_kind is Kind.TEXT else Form.NUMBER

    def cells(self, whole: bool = False) -> Iterator[Any]:
        assert self._file.pieces is not None
        return chain.from_iterable(map(self._decoded, self._file.pieces(self.name)))

    def value(self) -> Any:
        if self._file.pieces is None:
            return None
        return list(map(plain, self.cells())) if self.shape else next(self.cells())

    @property
    def is_small(self) -> bool:
        stored = self.stored
        if stored.shape or stored.refusal or not (stored.item_kind and self._file.pieces):
            return False
        return len(str(self.value())) <= MOST_SHARED_BYTES

    def _decoded(self, piece: Any) -> Any:
        if type(piece) is list:
            return piece
        piece = piece.reshape(-1) if piece.shape[1:] in ((), (1,)) else piece
        is_text = piece.dtype.kind == "U" and piece.size
        if is_text and piece.reshape(-1).view(f"{piece.dtype.byteorder}u4").max() > sys.maxunicode:
            raise self._file.source.error(f"{show(self.name)} is not Unicode; it is damaged")
        if piece.dtype.kind in "SO":
            return _texts(piece.tolist(), self._file.options)
        return plain(piece) if piece.ndim == 1 else piece


def _texts(cell: Any, options: ReadOptions) -> Any:
    """What is not text stays bytes."""
    try:
        encoding, errors = options.encoding, options.encoding_errors
        return [raw.decode(encoding, errors) for raw in cell]
    except (AttributeError, UnicodeError):
        if len(cell) == 1 and type(cell[0]) is not list:
            return cell
        return [_texts(c, options) if type(c) is list else _texts([c], options)[0] for c in cell]


def piece_rows(shape: tuple[int, ...], item_size: int) -> int:
    """A good number of an array's rows to read at once."""
    row_bytes = int(np.prod(shape[1:], dtype=object)) * item_size
    return max(1, min(_MOST_CELLS, BATCH_BYTES // (row_bytes + 64)))
