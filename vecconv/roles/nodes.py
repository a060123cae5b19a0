"""One bounded view of a nested value: JSON's outline, a pickle's value, a group of arrays."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any, Self

from vecconv.roles import names
from vecconv.roles.fields import Kind

Path = tuple[str, ...]

FEW = 16
"""A record has fewer named vectors than this, and a tuple fewer parts."""
MOST_SHARED_BYTES = 1 << 16
"""Of a value that is repeated in every row."""

# Base64, or a list in brackets or without.
_ENCODED = re.compile(
    rb'"(?:[A-Za-z0-9+/=\\]{8,}+(?:"|\Z)'
    rb"|(?:[\w.]++\(|c)?[\[({][\s\['\\\x22]*+[-.\d]|[-+.\deE]++[\s,;|]++[-.\d])"
)


class Form(Enum):
    NULL = auto()
    NUMBER = auto()
    TEXT = auto()
    LIST = auto()
    """Or a tuple, or an array."""
    SET = auto()
    OBJECT = auto()
    FRAME = auto()
    """Its members are columns."""
    OTHER = auto()


class Node:
    """A container gives a subclass, which decides what counts as a list or an object in it."""

    form: Form = Form.OTHER
    count: int = 0
    """Of its entries; of a frame, its rows."""
    children: Sequence[Self] = ()
    """The first entries, unless they are all numbers or it is an array."""
    names: Sequence[str] = ()
    """Those of an object's first entries."""
    head: bytes = b""
    """Of a text: its start, as JSON spells it."""
    shape: tuple[int, ...] | None = None
    type_name: str = ""
    item_kind: Kind | None = None
    """An array of one type has these three."""
    is_index: bool = False
    """Of a frame."""
    is_streamed: bool = False
    """`cells` and `labels` give only a sample, unless they are asked for the whole."""
    label_name: str = "key"
    """Of a column that has the names of its entries."""

    def cells(self, whole: bool = False) -> Iterator[Any]:
        """Its entries. Lists and dicts are Python's; anything else may still need `plain`."""
        raise NotImplementedError

    def labels(self, whole: bool = False) -> Iterator[Any]:
        """The names of its entries, in their own types."""
        raise NotImplementedError

    def value(self) -> Any:
        """The whole of it, as one cell."""
        raise NotImplementedError

    def plain(self, cells: list[Any]) -> list[Any]:
        return cells

    def row(self, cell: Any) -> Any:
        """One of its `cells`, as a list if it is one."""
        return cell

    def record(self, cell: Any) -> dict[Any, Any]:
        """The fields of one of its `cells`, if it has any."""
        return cell if type(cell) is dict else {}

    @property
    def is_small(self) -> bool:
        """It is plain data, and short enough to be given to every row."""
        return False

    @property
    def parts(self) -> Sequence[tuple[str, Self]]:
        """All of its members, if it can be taken apart. Those of a tuple go by their places."""
        return self.members if self.is_object and self.count == len(self.children) else ()

    @property
    def members(self) -> list[tuple[str, Self]]:
        return list(zip(self.names, self.children, strict=False))

    @property
    def is_object(self) -> bool:
        return self.form is Form.OBJECT

    @property
    def is_list(self) -> bool:
        return self.form is Form.LIST

    @property
    def is_null(self) -> bool:
        return self.form is Form.NULL

    @property
    def is_scalar(self) -> bool:
        return self.form in (Form.NUMBER, Form.TEXT)

    @property
    def is_numbers(self) -> bool:
        """A flat list of them."""
        if self.shape is not None:
            return len(self.shape) == 1 and self.item_kind in (Kind.INTEGER, Kind.FLOAT)
        return self.is_list and self.has_only_numbers

    @property
    def has_only_numbers(self) -> bool:
        return bool(self.children) and all(child.form is Form.NUMBER for child in self.children)

    @property
    def has_fractions(self) -> bool:
        return self.item_kind is Kind.FLOAT or any(c.has_fractions for c in self.children[:2])

    @property
    def is_numbered(self) -> bool:
        """Numbers under the names 0, 1, 2..., as JavaScript writes a typed array."""
        is_numbers = self.count > 1 and self.is_object and self.has_only_numbers
        return is_numbers and list(self.names) == list(map(str, range(len(self.names))))

    @property
    def width(self) -> int:
        """Of a vector."""
        if self.shape:
            return self.shape[-1]
        return self.children[0].count or 1 if self.count == len(self.children) == 1 else self.count

    @property
    def is_matrix(self) -> bool:
        """It has several vectors."""
        if self.shape is not None:
            return len(self.shape) > 1 and self.item_kind is not Kind.TEXT and not self.is_vector()
        rows = self.children[:2] if self.is_list else ()
        return len(rows) == 2 and all(row.is_vector() for row in rows)

    def is_vector(self, path: Path = ()) -> bool:
        """A list of numbers, alone or as a batch of one; under a vector's name, also in text."""
        if self.shape is not None:
            is_row = bool(self.shape) and all(size == 1 for size in self.shape[:-1])
            return is_row and self.item_kind in (Kind.INTEGER, Kind.FLOAT)
        if self.form is Form.TEXT:
            return names.is_vectors(path) and _ENCODED.match(self.head) is not None
        if not self.is_list or self.is_numbers:
            return self.is_list
        if self.count == len(self.children) == 1:
            return self.children[0].is_numbers
        # A null or a word among them makes it a bad row, not something else.
        others = [child for child in self.children if child.form is not Form.NUMBER]
        return 2 * len(others) < len(self.children) and not any(child.count for child in others)

    def at(self, path: Path) -> Self | None:
        node: Self | None = self
        for name in path:
            node = dict(node.members).get(name) if node else None
        return node

    def beside(self, path: Path, above: Path = ()) -> list[tuple[Path, Self]]:
        """The members of every object on the way to `path`, other than that way itself."""
        found = []
        for name, child in (self.parts or self.members) if path else ():
            is_way = name == path[0]
            found += child.beside(path[1:], (*above, name)) if is_way else [((*above, name), child)]
        return found


Member = tuple[Path, Node]


def dotted(path: Path) -> str:
    return ".".join(filter(None, path))
