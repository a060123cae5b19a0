"""A pickle's values as nested nodes. This alone says what counts as a list or an object."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from vecconv.cells.keys import is_missing
from vecconv.core.column import plain
from vecconv.core.errors import show
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.cells import NotData, as_array, as_cell, as_sequence
from vecconv.formats.pickled.pandas_values import is_frame, pandas_items, read_frame
from vecconv.formats.pickled.tensors import module_tensors
from vecconv.formats.pickled.values import Blob, Budget, Instance, Unordered, as_record
from vecconv.formats.support.array_nodes import piece_rows
from vecconv.formats.support.stored_array import item_kind
from vecconv.roles import names
from vecconv.roles.fields import Kind
from vecconv.roles.nodes import FEW, MOST_SHARED_BYTES, Form, Node
from vecconv.roles.tables import grouped_alike

_SAMPLED_NAMES, _MOST_PARTS, _MOST_SHARED_VALUES = 100, 20_000, 2000
_NODE_BYTES, _ROW_BYTES = 128, 32
_SCALARS = frozenset({int, float, bool, type(None)})


class ValueNode(Node):
    """`seen` has the containers that were taken apart, so that a cycle ends."""

    _items: Sequence[Any] = ()
    _labels: Sequence[Any] = ()

    def __init__(self, value: Any, budget: Budget, seen: dict[int, Any] | None = None) -> None:
        budget.spend(_NODE_BYTES)
        self.raw, self._budget, self._seen = value, budget, {} if seen is None else seen
        if is_missing(value) and seen is not None:
            self.form = Form.NULL
        elif type(value) in (int, float) or isinstance(value, np.number):
            self.form = Form.NUMBER
        elif isinstance(value, str):
            self.form, self.head = Form.TEXT, b'"' + value[:256].encode(errors="replace")
        elif type(value) is Strided and not value.dtype.hasobject:
            self._as_array(value)
        elif is_frame(value):
            self._frame = read_frame(value, budget)
            self.form, self.count = Form.FRAME, self._frame.rows
        elif type(members := module_tensors(value) or as_record(value)) is dict:
            self._as_object(members, members.values())
        elif (items := as_sequence(value, budget)) is not None or (
            items := pandas_items(value, budget)
        ) is not None:
            self._as_list(items)

    def _as_array(self, value: Strided) -> None:
        if value.shape:
            self.form, self.count, self.shape = Form.LIST, value.shape[0], value.shape
            self.type_name, self.item_kind = value.dtype.name, item_kind(value.dtype)
        elif value.dtype.kind in "iuf":
            self.form = Form.NUMBER

    def _as_object(self, labels: Any, items: Any) -> None:
        self.form, self.count, self._labels, self._items = Form.OBJECT, len(items), labels, items
        self.names = list(map(self._name_of, islice(labels, _SAMPLED_NAMES)))

    def _as_list(self, items: Sequence[Any]) -> None:
        self.form = Form.SET if type(self.raw) is Unordered else Form.LIST
        self._items, self.count = items, len(items)

    def joined(self) -> "ValueNode":
        """A table that was saved a batch at a time becomes one."""
        if not (self.is_list and self.count > 1 and self.children):
            return self._ungrouped() if self.is_object and self.count < FEW else self
        if self._are_parts():
            self._budget.spend(_ROW_BYTES * sum(map(len, self._items)))
            labels = list(chain.from_iterable(self._items))
            self._as_object(labels, [vector for part in self._items for vector in part.values()])
            del self.children
        elif whole := self._parallel_lists():
            return ValueNode(whole, self._budget, self._seen)
        return self

    def ungrouped(self) -> "ValueNode":
        """Each name is repeated for each of its vectors. With none, it is a bad row."""
        groups = [self.row(item) or [None] for item in self._items]
        self._budget.spend(_ROW_BYTES * sum(map(len, groups)))
        labels = [name for name, group in zip(self._labels, groups, strict=True) for _ in group]
        node = self._child({})
        node._as_object(labels, list(chain.from_iterable(groups)))
        return node

    def _ungrouped(self) -> "ValueNode":
        members = self.members if any(names.is_vectors([name]) for name in self.names) else []
        for name, table in members:
            others = [((n,), node) for n, node in members if node is not table]
            if names.is_vectors([name]) and (alike := grouped_alike(table, others)):
                whole, sizes = {n: node.raw for n, node in members}, None
                for own in (name, *(path[0] for path, _ in alike)):
                    groups = list(map(self._child, dict(members)[own]._items))
                    if (counts := [group.count for group in groups]) != (sizes := sizes or counts):
                        raise self._budget.source.error(
                            f"{show(own)} is not grouped as the vectors in {show(name)} are"
                        )
                    self._budget.spend(_ROW_BYTES * sum(counts))
                    whole[own] = [row for group in groups for row in group._rows()]
                return self._child(whole)
        return self

    def _are_parts(self) -> bool:
        """Dicts of key to vector that share no key, unlike records."""
        if not (self.children[0].is_object and all(type(item) is dict for item in self._items)):
            return False
        first, second = self.children[:2]
        widths = {v.is_vector() and v.width for part in (first, second) for v in part.children}
        return len(widths) == 1 and all(widths) and set(first.names).isdisjoint(second.names)

    def _parallel_lists(self) -> dict[str, list[Any]] | None:
        """If each batch has the same fields: a matrix, and labels for its rows."""

        def fields_of(batch: ValueNode) -> dict[str, ValueNode]:
            own = batch.names or map(str, range(batch.count))
            return dict(zip(own, batch.children, strict=False)) if batch.count < FEW else {}

        first = fields_of(self.children[0])
        has_ids = any(map(names.is_row_id, first))  # beside which a batch may have one row
        matrices = (
            n for n, v in first.items() if v.is_matrix or (has_ids and len(v.shape or ()) == 2)
        )
        if (matrix := next(matrices, None)) is None:
            return None
        whole: dict[str, list[Any]] = {name: [] for name in first}
        for batch in self._items:
            fields = fields_of(self._child(batch))
            lists = {name: node for name, node in fields.items() if node.is_list}
            if fields.keys() != whole.keys() or matrix not in lists:
                return None
            rows = lists[matrix].count
            # With an id of its own, it is one row, with a vector for each of its tokens.
            is_one_row = any(map(names.is_row_id, fields.keys() - lists.keys()))
            if is_one_row or any(node.count != rows for node in lists.values()):
                return None
            self._budget.spend(_ROW_BYTES * rows * len(whole))
            items = {name: node._rows() for name, node in lists.items()}
            # Unlike the floats of a layer's bias.
            if rows and not any(isinstance(own[0], str | int | dict) for own in items.values()):
                return None
            for name, cells in whole.items():
                cells += items[name] if name in items else [fields[name].raw] * rows
        return whole

    def _rows(self) -> list[Any]:
        if self.shape and len(self.shape) > 1:
            return [self.raw.part(row) for row in range(self.count)]
        return list(self.cells())

    def _child(self, value: Any) -> "ValueNode":
        return ValueNode(value, self._budget, self._seen)

    def _name_of(self, label: Any) -> str:
        label = self.plain([label])[0] if type(label) is Strided else label
        if isinstance(label, bytes):
            return label[:1000].decode(errors="replace")
        return str(label)[:1000] if isinstance(label, str | int | float) else "?"

    @cached_property
    def children(self) -> list["ValueNode"]:  # type: ignore[override]
        items: Any = self._items
        if self.count > FEW and not self.is_object:
            items = (item for item in islice(items, 1 << 16) if not is_missing(item))
        return list(map(self._child, islice(items, _SAMPLED_NAMES if self.is_object else FEW)))

    @cached_property
    def parts(self) -> list[tuple[str, "ValueNode"]]:
        if self.form is Form.FRAME:
            frame = self._frame
            found = [(n, self._child(c)) for n, c in (frame.columns | frame.index).items()]
            for name, column in found:
                column.is_index = name in frame.index
            return found
        most = _MOST_PARTS if self.is_object else FEW * (self.is_list and not self.shape)
        if self.count > most or self._seen.setdefault(id(self.raw), self) is not self:
            return []
        parts: dict[str, ValueNode] = {}
        own = map(self._name_of, self._labels or range(self.count))
        for name, item in zip(own, self._items, strict=True):
            parts[f"{name} ({len(parts) + 1})" if name in parts else name] = self._child(
                item
            ).joined()
        return list(parts.items())

    @property
    def is_numbers(self) -> bool:
        return type(self._items) is array or super().is_numbers

    @property
    def has_fractions(self) -> bool:
        node = self
        for _ in range(3):  # down to the first vector
            node = node.children[0] if node.children and node.children[0].count else node
        cells = (cell.raw for cell in node.children or [node])
        return node.item_kind is Kind.FLOAT or any(
            isinstance(c, float | np.floating) for c in cells
        )

    @property
    def is_small(self) -> bool:
        waiting, size = [self.raw], 0
        for value in waiting:
            if type(value) in (dict, list, tuple):
                waiting += islice(
                    value.values() if type(value) is dict else value, _MOST_SHARED_VALUES
                )
            size += len(value) if isinstance(value, str | bytes) else 0
            is_large = type(value) is Blob or (type(value) is Strided and bool(value.shape))
            if is_large or size > MOST_SHARED_BYTES or len(waiting) > _MOST_SHARED_VALUES:
                return False
        return not any(type(value) is Instance for value in waiting)

    def cells(self, whole: bool = False) -> Iterator[Any]:
        if isinstance(self.raw, NotData):
            return iter([self.raw])
        if not self.shape:
            return iter(self._items)
        step = piece_rows(self.shape, self.raw.dtype.itemsize)
        return chain.from_iterable(self._piece(at, step) for at in range(0, self.count, step))

    def _piece(self, start: int, count: int) -> Any:
        part = self.raw.part(start, min(count, self.count - start))
        try:
            values = as_array(part, self._budget)
        except NotData as what:
            return [what] * part.shape[0]
        return plain(values.reshape(-1)) if values.shape[1:] in ((), (1,)) else values

    def labels(self, whole: bool = False) -> Iterator[Any]:
        return map(_tuple_in, self._labels) if "?" in self.names else iter(self._labels)

    def value(self) -> Any:
        if self.is_list and not self.shape:
            return dict(enumerate(self._items))
        return self.plain([self.raw])[0] if self.is_scalar else self.raw

    def record(self, cell: Any) -> dict[Any, Any]:
        return super().record(as_record(cell))

    def row(self, cell: Any) -> Any:
        return cell if type(cell) in (list, tuple) else list(as_sequence(cell, self._budget) or ())

    def plain(self, cells: list[Any]) -> list[Any]:
        """A cell that is not data becomes a `NotData`, which says what it is."""
        kinds = set(map(type, cells))
        if kinds <= _SCALARS or kinds == {np.ndarray}:
            return cells
        if kinds == {str} and all(map(str.isascii, cells)):
            self._budget.spend(sum(map(len, cells)))
            return cells
        found = []
        for cell in cells:
            try:
                found.append(cell if type(cell) is NotData else as_cell(cell, self._budget))
            except NotData as what:
                found.append(what)
        return found


def _tuple_in(label: Any) -> Any:
    match label:
        case Instance(name="builtins.tuple", arguments=[tuple(parts)]):
            return parts
    return label
