"""From records to rows: each one's key, its other cells, and the cell of its vector."""

from dataclasses import dataclass
from typing import Any

from vecconv.cells import wrappers
from vecconv.cells.keys import decode_key, described, id_in
from vecconv.cells.lists import Numerals
from vecconv.cells.numbers import PLAIN_INTEGER
from vecconv.cells.packed import Packed
from vecconv.cells.vectors import readable
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.formats.records.layout import RecordLayout
from vecconv.formats.records.sample import EACH, Path, dotted
from vecconv.formats.records.syntax import Record, Span
from vecconv.formats.support.scanning import BadRow
from vecconv.roles.responses import in_index_order

_SEVERAL = "rows that share a record, and so have ':' and their index after its key"
_TEXT_ID = "ids that are text among integers, and may be written as integers"
STATUS: Path = ("response", "status_code")
ERRORS: tuple[Path, ...] = ("error",), ("response", "body", "error")
GOOD_STATUSES = (None, 200)
_EXACT = (Numerals, Packed)
_ROUNDED = object()  # in the place of a vector whose numbers the JSON parser has converted


@dataclass(slots=True)
class Row:
    unit: int
    """Which record of its chunk it comes from."""
    key: str | None = None
    vector: Any = None
    """Its cell. Numbers are still text there, as going through float64 would round them twice."""
    cells: list[Any] | None = None
    late: dict[str, Any] | None = None
    """The fields that the first records lack, by their dotted names."""
    problem: str | None = None
    remarks: tuple[tuple[str, str], ...] = ()


class RecordReader:
    """Workers share it, so it keeps no state."""

    def __init__(self, layout: RecordLayout, options: ReadOptions) -> None:
        self.layout, self._options = layout, options
        self._key_name = dotted(layout.key or ())
        self._list = layout.vector[: layout.vector.index(EACH)] if EACH in layout.vector else None
        self.has_one_row = self._list is None
        """For each record."""
        self._values = list(map(_steps, layout.values))
        # Indices may turn up beside these after the first records.
        self._around = _steps(layout.vector[:-1]) if layout.vector[-1:] == ("values",) else None
        self._key = layout.key and _steps(layout.key)
        self._columns = [_steps(path) for path in layout.columns.values()]
        self._known = [(path, _steps(path), names) for path, names in layout.known.items()]
        self._usual = layout.known.get(()) if len(layout.known) == 1 else None

    def rows(self, record: Record, unit: int) -> list[Row]:
        """Raises BadRow for a fault of the whole record. A row's own fault is its `problem`."""
        fields = record.fields
        if self.layout.is_batch:
            refuse_failed_request(fields)
        items = [fields] if self._list is None else self._items(fields)
        vector_spans: set[Span] = set()
        spelled: list[Any] = []
        rows = []
        for index, item in enumerate(items):
            row = Row(unit)
            try:
                if self._values:
                    row.vector = self._vector_in(record, item, vector_spans)
                if row.vector is _ROUNDED:
                    spelled = spelled or self._spelled_vectors(record)
                    row.vector = spelled[index]
                if self._key:
                    self._read_key(row, _at(fields, item, self._key), index, len(items))
            except BadRow as bad:
                row.problem = bad.problem
            if self._usual is None or not self._usual.issuperset(fields):
                row.late = self.late_fields(fields, item)
            rows.append(row)
        if self._columns or any(row.late for row in rows):
            self._read_cells(record, rows, items, vector_spans)
        return rows

    def _vector_in(self, record: Record, item: Any, spans: set[Span]) -> Any:
        if self.layout.is_wide:
            return _ROUNDED
        value = _at(record.fields, item, self._values[0])
        around = self._around and _at(record.fields, item, self._around)
        if type(around) is dict and not wrappers.ANY_PLACES.isdisjoint(around):
            value = around if wrappers.has_places(record.restored(around)) else value
        if type(value) is str:
            return value
        if span := record.lifted(value) or record.lifted(wrappers.unwrapped(value)):
            spans.add(span)
            return Numerals(memoryview(record.data)[span[0] : span[1]])
        found = readable([cell := record.restored(value)])
        return cell if not found else found[0] if type(found[0]) in _EXACT else _ROUNDED

    def _spelled_vectors(self, record: Record) -> list[Any]:
        fields, cells = record.spelled(), []
        for item in self._items(fields):
            values = [_at(fields, item, steps) for steps in self._values]
            cell = values if self.layout.is_wide else values[0]
            for found in readable([cell]):
                is_exact = isinstance(found, _EXACT)
                cell = found if is_exact else Numerals(",".join(map(str, found)).encode())
            cells.append(cell)
        return cells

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
            error = _said(fields["error"]) if fields.get("error") else described(items)
            raise BadRow(f"expected a list of objects in {name}, found {error}")
        try:
            items = in_index_order(items) if self.layout.is_indexed else items
        except ValueError as fault:
            raise BadRow(str(fault)) from None
        return items if only is None else items[only : only + 1] or [None]

    def _read_key(self, row: Row, value: Any, index: int, count: int) -> None:
        assert self._key is not None
        try:
            key = decode_key(value, self._key_name, self._options)
        except ValueError as error:
            raise BadRow(str(error)) from None
        if self.layout.integer_keys and type(id_in(value)) is str and PLAIN_INTEGER.fullmatch(key):
            row.remarks += ((_TEXT_ID, show(key)),)
        if count > 1 and not self._key[0]:
            key = f"{key}:{index}"
            row.remarks += ((_SEVERAL, show(key)),)
        row.key = key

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


def refuse_failed_request(fields: dict[str, Any]) -> None:
    status = _at(fields, None, (False, STATUS))
    error = _at(fields, None, (False, ERRORS[0])) or _at(fields, None, (False, ERRORS[1]))
    if error or status not in GOOD_STATUSES:
        code = f" with status {status}" if type(status) is int else ""
        request = show(str(fields.get("custom_id")))
        raise BadRow(f"the request {request} failed{code}" + (f": {_said(error)}" if error else ""))


def _said(error: Any) -> str:
    return show(str(error.get("message", error) if type(error) is dict else error), 200)
