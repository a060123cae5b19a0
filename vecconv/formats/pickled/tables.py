"""The shapes that a table has in a pickle. They are those of a JSON document, and frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from vecconv.formats.documents.names import is_field_name, says_vectors
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.batches import joined
from vecconv.formats.pickled.cells import as_sequence
from vecconv.formats.pickled.evidence import (
    FEW,
    are_alike,
    are_parts,
    are_records,
    is_list,
    is_unnamed_record,
    starts_with_text,
)
from vecconv.formats.pickled.pandas_values import is_frame, read_frame
from vecconv.formats.pickled.tensors import module_tensors
from vecconv.formats.pickled.values import MAX_DEPTH, Budget
from vecconv.formats.pickled.vectors import (
    is_matrix,
    is_vector,
    mostly,
    sample,
)

Path = tuple[str, ...]
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})
_MAX_FIELD_DEPTH = 4
_MOST_MEMBERS = 20_000


@dataclass
class Table:
    path: Path
    rows: int
    fields: dict[str, Any]
    """Each is an array or a sequence, with an item for each row. '' is the table itself."""
    entries: list[Any] | None = None
    """The keys of a dict that has an entry for each row."""
    index: list[str] | None = None
    """Of a frame: the fields that are its index."""
    has_names: bool = True
    """If not, its fields are numbered by their place."""
    is_series: bool = False


@dataclass
class Contents:
    budget: Budget
    asked: Sequence[str] = ()
    """The paths that the user has named."""
    wants_keys: bool = True
    tables: list[Table] = field(default_factory=list)
    others: dict[Path, Any] = field(default_factory=dict)
    """What lies outside them."""
    _seen: dict[int, Any] = field(default_factory=dict)
    """It keeps the values, so that no id is used again."""

    def gather(self, value: Any, path: Path = ()) -> None:
        if type(value) not in _SCALARS and len(path) < MAX_DEPTH:
            self.budget.spend(1024)
            if type(value) in (list, tuple) and value:
                value = joined(value, self.budget) or value
            if table := self._table(value, path):
                self.tables.append(table)
                return
            if id(value) not in self._seen and self._gather_within(value, path):
                return
        self.others[path] = value

    def as_one_row(self, value: Any) -> None:
        """Where there is no table, the whole may be a vector or a record."""
        if is_vector(value):
            self.tables, self.others = [Table((), 1, {"": [value]})], {}
        elif type(value) is dict and self._has_vector(value):
            self.tables, self.others = [Table((), 1, self.fields([value]))], {}

    def _gather_within(self, value: Any, path: Path) -> bool:
        """False if the value is not taken apart, as it holds no table."""
        self._seen[id(value)] = value
        members = module_tensors(value) or value
        if type(members) is not dict:
            items = as_sequence(value, self.budget)
            members = dict(enumerate(items)) if items and len(items) <= FEW else {}
        if not 0 < len(members) <= _MOST_MEMBERS:
            return False
        tables, others = len(self.tables), len(self.others)
        taken: set[str] = set()
        for name, member in members.items():
            name = name_of(name)
            taken.add(name := f"{name} ({len(taken) + 1})" if name in taken else name)
            self.gather(member, (*path, name))
        if path and len(self.tables) == tables:
            while len(self.others) > others:
                self.others.popitem()
            return False
        return True

    def _table(self, value: Any, path: Path) -> Table | None:
        if is_frame(value):
            frame = read_frame(value, self.budget)
            fields, index = frame.columns | frame.index, list(frame.index)
            return Table(path, frame.rows, fields, index=index, is_series=frame.is_series)
        if type(value) is Strided and not value.dtype.hasobject:
            is_table = len(value.shape) > 1 and value.dtype.kind not in "US"
            return Table(path, value.shape[0], {"": value}) if is_table else None
        if type(value) is not dict:
            items = as_sequence(value, self.budget)
            return self._rows(items, path, are_listed=True) if items else None
        names = [name[:100] for name in sample(value) if isinstance(name, str)]
        are_fields = 2 * sum(map(is_field_name, names)) >= len(value)
        # A word such as 'vector' among the keys does not make a record of a table.
        is_alike = are_alike(value) and not (path and are_fields)
        is_named = are_fields or any(says_vectors((name,)) for name in names)
        if len(value) < FEW and is_named and not is_alike:
            return None
        if table := self._rows(list(value.values()), path, are_listed=False):
            table.entries = list(value)
        return table

    def _rows(self, items: Sequence[Any], path: Path, are_listed: bool) -> Table | None:
        self.budget.spend(8 * len(items))
        first = sample(items)
        if any(map(is_matrix, first)):
            return None
        if are_listed and (mostly(starts_with_text, first) or self._start_with_ids(first)):
            rows = [item if is_list(item) and item else [None] for item in items]
            self.budget.spend(sum(map(len, rows)))
            return Table(path, len(items), {"key": [r[0] for r in rows], "": [r[1:] for r in rows]})
        if mostly(is_vector, first):
            return Table(path, len(items), {"": items})
        if mostly(lambda item: type(item) is dict, first):
            if are_listed and are_parts(items, self.budget):
                vectors = [vector for part in items for vector in part.values()]
                return Table(path, len(vectors), {"": vectors}, [k for part in items for k in part])
            are_rows = are_listed or len(items) >= FEW or are_records(first)
            if are_rows and any(type(item) is dict and self._has_vector(item) for item in first):
                return Table(path, len(items), self.fields(items))
        elif mostly(is_unnamed_record, first):
            self.budget.spend(64 * sum(len(row) for row in items if is_list(row)))
            records = [dict(enumerate(row)) if is_list(row) else row for row in items]
            return Table(path, len(items), self.fields(records), has_names=False)
        return None

    def _start_with_ids(self, few: list[Any]) -> bool:
        """As `[907, 0.5, 1.5]` does: distinct integers, and then floats."""
        rows = [row for row in few if is_list(row) and len(row) > 2]
        ids = {row[0] for row in rows if type(row[0]) is int and int not in map(type, row[1:8])}
        if not (self.wants_keys and len(ids) == len(few) > 1 and all(map(is_vector, few))):
            return False
        self.budget.source.notes.warn(
            "the first item of each row, a distinct integer, was read as its key; --key '' reads "
            "it as a value"
        )
        return True

    def fields(self, records: Sequence[Any], prefix: str = "") -> dict[str, Any]:
        """A field of dicts is taken apart if it holds the vectors, or one that was asked for."""
        records = [record if type(record) is dict else {} for record in records]
        self.budget.spend(8 * sum(map(len, records)))
        names = dict.fromkeys(name for record in records for name in record)
        self.budget.spend(8 * len(names) * len(records))
        fields = {f"{prefix}{name}": [record.get(name) for record in records] for name in names}
        if len(fields) < len(names) or not all(isinstance(name, str | int) for name in names):
            raise self.budget.source.error("the fields of a record must have distinct names")
        has_own = any(
            says_vectors((n,)) and mostly(is_vector, sample(c)) for n, c in fields.items()
        )
        found: dict[str, Any] = {}
        for name, cells in fields.items():
            inner = [cell for cell in sample(cells) if type(cell) is dict]
            is_asked = any(f".{name}." in f".{asked}" for asked in self.asked)
            is_wanted = is_asked or (not has_own and any(map(self._has_vector, inner[:4])))
            is_uniform = inner and all(cell is None or type(cell) is dict for cell in cells)
            if is_wanted and is_uniform and prefix.count(".") < _MAX_FIELD_DEPTH:
                found |= self.fields(cells, f"{name}.")
            else:
                found[name] = cells
        return found

    def _has_vector(self, record: dict[Any, Any], depth: int = 0) -> bool:
        """Beside a matrix, as a layer's bias is, it needs a name that says so."""
        members = [(n[:100], v) for n, v in sample(record.items()) if isinstance(n, str)]
        self.budget.spend(64 * len(members))
        vectors = [name for name, value in members if is_vector(value)]
        if any(is_matrix(value) for _, value in members):
            return any(says_vectors((name,)) for name in vectors)
        inner = [value for _, value in members if type(value) is dict and depth < _MAX_FIELD_DEPTH]
        return bool(vectors) or any(self._has_vector(value, depth + 1) for value in inner)


def name_of(key: Any) -> str:
    """A dict's key as a step of a path."""
    if isinstance(key, bytes):
        return key[:1000].decode(errors="replace")
    return str(key)[:1000] if isinstance(key, str | int | float) else "?"
