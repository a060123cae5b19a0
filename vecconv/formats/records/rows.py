"""From records to rows: each one's key, its other cells, and the text or bytes of its values."""

import json
from dataclasses import dataclass
from typing import Any

from vecconv.cells.numbers import PLAIN_INTEGER
from vecconv.core.errors import show
from vecconv.core.limits import MAX_KEY_BYTES, is_too_long
from vecconv.formats.records import wrappers
from vecconv.formats.records.layout import Layout
from vecconv.formats.records.sample import EACH, Path, dotted
from vecconv.formats.records.syntax import Record, Span
from vecconv.formats.support.scanning import BadRow

_SEVERAL = "rows that share a record, and so have ':' and their index after its key"
_TEXT_ID = "ids that are text among integers, and may be written as integers"


@dataclass(slots=True)
class Row:
    unit: int
    """Which record of its chunk it comes from."""
    key: str | None = None
    values: memoryview | bytes = b""
    """The text between a list's brackets, or the values as bytes."""
    cells: list[Any] | None = None
    late: dict[str, Any] | None = None
    """The fields that the first records lack, by their dotted names."""
    problem: str | None = None
    ignored_as: str | None = None
    """With a `problem`: it is no row, bad or good, and is counted under these words."""
    remarks: tuple[tuple[str, str], ...] = ()


class RowReader:
    """Workers share it, so it keeps no state."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.storage = layout.storage
        self._list = layout.vector[: layout.vector.index(EACH)] if EACH in layout.vector else None
        self.has_one_row = self._list is None
        """For each record."""
        self._vector = _steps(layout.vector)
        # Indices may turn up beside these after the first records.
        self._around = _steps(layout.vector[:-1]) if layout.vector[-1] == "values" else None
        self._key = layout.key and _steps(layout.key)
        self._columns = [_steps(path) for path in layout.columns.values()]
        self._known = [(path, _steps(path), names) for path, names in layout.known.items()]
        self._usual = layout.known.get(()) if len(layout.known) == 1 else None

    def rows(self, record: Record, unit: int) -> list[Row]:
        """Raises BadRow for a fault of the whole record. A row's own fault is its `problem`."""
        fields = record.fields
        if self.layout.is_batch:
            _refuse_failed_request(fields)
        items = [fields] if self._list is None else self._items(fields)
        rows, vector_spans, spelled = [], set(), None
        for index, item in enumerate(items):
            row = Row(unit)
            value = _at(fields, item, self._vector)
            try:
                if self._key:
                    self._read_key(row, _at(fields, item, self._key), index, len(items))
                if self._around and type(around := _at(fields, item, self._around)) is dict:
                    value = around if wrappers.has_places(record, around) else value
                if span := record.lifted(value) or record.lifted(wrappers.unwrapped(value)):
                    row.values = memoryview(record.data)[span[0] : span[1]]
                    vector_spans.add(span)
                elif numbers := wrappers.numbers_in(wrappers.unwrapped(value)):
                    if not all(type(number) is bytes for number in numbers):
                        spelled = spelled or self._spelled_vectors(record)
                        numbers = wrappers.numbers_in(wrappers.unwrapped(spelled[index])) or []
                    row.values = wrappers.as_text(numbers)
                else:
                    row.values = self._values_in(record, value)
            except BadRow as bad:
                row.problem = bad.problem
            if self._usual is None or not self._usual.issuperset(fields):
                row.late = self.late_fields(fields, item)
            rows.append(row)
        if self._columns or any(row.late for row in rows):
            self._read_cells(record, rows, items, vector_spans)
        return rows

    def _spelled_vectors(self, record: Record) -> list[Any]:
        """Each row's vector with its numbers as text, as going through float64 rounds twice."""
        fields = record.spelled()
        return [_at(fields, item, self._vector) for item in self._items(fields)]

    def late_fields(self, fields: dict[str, Any], item: Any) -> dict[str, Any] | None:
        late: dict[str, Any] | None = None
        for path, steps, names in self._known:
            members = _at(fields, item, steps)
            if type(members) is dict and not names.issuperset(members):
                late = late or {}
                late |= {dotted((*path, k)): v for k, v in members.items() if k not in names}
        return late

    def _items(self, fields: dict[str, Any]) -> list[Any]:
        """The objects that each hold a vector."""
        if self._list is None:
            return [fields]
        items, only = _at(fields, None, (False, self._list)), self.layout.only_item
        if type(items) is not list or not items:
            name = show(dotted(self._list))
            error = _said(fields["error"]) if fields.get("error") else _described(items)
            raise BadRow(f"expected a list of objects in {name}, found {error}")
        if self.layout.is_indexed:
            indexes = [item.get("index") if type(item) is dict else None for item in items]
            if any(index is not None for index in indexes):
                if {i for i in indexes if type(i) is int} != set(range(len(items))):
                    wanted = f"0 to {len(items) - 1}"
                    raise BadRow(f"expected the indexes {wanted}, found {show(str(indexes))}")
                items = sorted(items, key=lambda item: item["index"])
        return items if only is None else items[only : only + 1] or [None]

    def _read_key(self, row: Row, value: Any, index: int, count: int) -> None:
        assert self._key is not None
        key = value if type(value) is str else wrappers.key_in(value)
        if type(key) is int:
            key = str(key)
        elif not isinstance(key, str):
            name = show(dotted(self.layout.key or ()))
            found = _described(value)
            raise BadRow(f"expected text or an integer as the key {name}, found {found}")
        elif is_too_long(key):
            raise BadRow(f"the key {show(key)} is over the limit of {MAX_KEY_BYTES:,} bytes")
        elif self.layout.integer_keys and PLAIN_INTEGER.fullmatch(key):
            row.remarks += ((_TEXT_ID, show(key)),)
        if count > 1 and not self._key[0]:
            key = f"{key}:{index}"
            row.remarks += ((_SEVERAL, show(key)),)
        row.key = key

    def _values_in(self, record: Record, value: Any) -> memoryview | bytes:
        if type(value) is str and (text := wrappers.list_in_text(value)):
            return text
        name = show(dotted(self.layout.vector))
        if wrappers.is_sparse(record, value):
            raise BadRow(f"found a sparse vector in {name}; only dense ones can be read")
        if self.storage and (cell := wrappers.packed_in(record, value)):
            return self.storage.row(cell)
        wanted = "a list of numbers" + ", base64 or hex" * (type(value) is str)
        raise BadRow(f"expected {wanted} in {name}, found {_described(value)}")

    def _read_cells(
        self, record: Record, rows: list[Row], items: list[Any], vector_spans: set[Span]
    ) -> None:
        fields = record.fields
        if len(vector_spans) < len(record.lists):  # other fields have lists of numbers too
            fields = record.parse(vector_spans)
            items = self._items(fields)
        for row, item in zip(rows, items, strict=True):
            row.cells = [_at(fields, item, steps) for steps in self._columns]
            row.late = row.late and self.late_fields(fields, item)


_Steps = tuple[bool, Path]  # whether they start from an object of the list, and the names


def _steps(path: Path) -> _Steps:
    return (True, path[path.index(EACH) + 1 :]) if EACH in path else (False, path)


def _at(fields: dict[str, Any], item: Any, steps: _Steps) -> Any:
    value: Any = item if steps[0] else fields
    for name in steps[1]:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _refuse_failed_request(fields: dict[str, Any]) -> None:
    status = _at(fields, None, (False, ("response", "status_code")))
    error = fields.get("error") or _at(fields, None, (False, ("response", "body", "error")))
    if error or status not in (None, 200):
        code = f" with status {status}" if type(status) is int else ""
        request = show(str(fields.get("custom_id")))
        raise BadRow(f"the request {request} failed{code}" + (f": {_said(error)}" if error else ""))


def _said(error: Any) -> str:
    return show(str(error.get("message", error) if type(error) is dict else error), 200)


def _described(value: Any) -> str:
    """Lists are not quoted: their numbers have been lifted out."""
    if value is None:
        return "null or no such field"
    if type(value) is list:
        if not value:
            return "an empty list"
        if any(type(item) is list for item in value):
            return "a list of lists"
        return "a list with null in it" if None in value else "a list of something else"
    if type(value) is dict:
        return "an object"
    return show(value if type(value) is str else json.dumps(value))
