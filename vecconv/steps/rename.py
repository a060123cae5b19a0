"""`--rename`: all at once, so two fields can swap their names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch
from vecconv.core.column import Column, values_of
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError, listed, show
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.frameworks.documents import FieldChange
from vecconv.frameworks.registry import with_copies_changed

_ABSENT = object()


@dataclass(frozen=True)
class Rename(Step):
    names: Mapping[str, str]
    keeps_framework: bool
    flag = "--rename"

    def check_files(self) -> None:
        for new in self.names.values():
            if not all(new.split(".")):
                raise UsageError(f"--rename takes OLD=NEW, and {show(new)} is no name")
            if list(self.names.values()).count(new) > 1:
                raise _clash(new)

    def apply(self, reading: Reading, context: Context) -> Reading:
        schema, moves = reading.schema, dict(self.names)
        context.wants_columns = True
        own = {"key_name": schema.key_name or KEY_NAME} if schema.has_keys else {}
        own["vector_name"] = schema.vector_name or VECTOR_NAME
        roles = {
            role: moves.pop(old)
            for role, old in own.items()
            if old in moves and old not in schema.columns
        }
        # One that is a column's whole name is no path.
        wholes = {old: new for old, new in moves.items() if old in schema.columns or "." not in old}
        inner = {old.partition(".")[0] for old in moves if old not in wholes}
        if not schema.late_columns and (absent := {*wholes, *inner} - set(schema.columns)):
            raise _missing(reading, min(absent))
        kept = [name for name in schema.columns if name not in wholes]
        others = [name for role, name in own.items() if role not in roles]
        if taken := [n for n in (*moves.values(), *roles.values()) if n in (*kept, *others)]:
            raise _clash(taken[0])
        outer = [new.partition(".")[0] for new in moves.values()]
        changed = inner | {new.partition(".")[0] for new in moves.values() if "." in new}
        order = (wholes[n].partition(".")[0] if n in wholes else n for n in schema.columns)

        def carried(items: Mapping[str, Any]) -> dict[str, Any]:
            named = {wholes.get(name, name): item for name, item in items.items()}
            return {n: item for n, item in named.items() if n not in changed}

        text = moves.get(schema.text_name or "", schema.text_name)
        # A framework's layout would undo these.
        is_laid_out = (
            roles
            or text != schema.text_name
            or any(old.rpartition(".")[0] != new.rpartition(".")[0] for old, new in moves.items())
        )
        columns = tuple(dict.fromkeys((*order, *outer)))
        changes: dict[str, Any] = {
            "columns": columns,
            "column_types": {n: t for n, t in carried(schema.column_types).items() if n in columns},
            "further_vectors": carried(schema.further_vectors),
            "text_name": text if text in ("", *columns) else None,
            "framework": None if is_laid_out and not self.keeps_framework else schema.framework,
        }
        fields = {old: new for old, new in moves.items() if old != schema.text_name}
        reading = with_copies_changed(reading, FieldChange(lambda old: fields.get(old, old)))
        return reading.with_batches(_renamed(reading, moves), **changes, **roles)


def _renamed(reading: Reading, moves: dict[str, str]) -> Iterator[Batch]:
    unseen, is_empty = set(moves), True
    for batch in reading.batches:
        columns, is_empty = dict(batch.columns), False
        taken: dict[str, Column] = {}
        for old in sorted(moves, key=len, reverse=True):  # a field before its object
            outer, *path = old.split(".")
            if old in columns:
                taken[old] = columns.pop(old)
                unseen.discard(old)
                continue
            cells = values_of(columns[outer]) if outer in columns else [None] * len(batch)
            pairs = [_without(cell, path) if path else (None, _ABSENT) for cell in cells]
            if any(value is not _ABSENT for _, value in pairs):
                unseen.discard(old)
                columns[outer] = [rest for rest, _ in pairs]
            elif outer in columns:
                columns[outer] = cells
            taken[old] = [None if value is _ABSENT else value for _, value in pairs]
        for old in sorted(moves, key=lambda old: moves[old].count(".")):
            outer, *path = (new := moves[old]).split(".")
            if not path and new in columns:
                raise _clash(new)
            if not path:
                columns[new] = taken[old]
                continue
            cells = values_of(columns[outer]) if outer in columns else [None] * len(batch)
            rows = zip(cells, values_of(taken[old]), strict=True)
            columns[outer] = [_with(cell, path, value, new) for cell, value in rows]
        yield replace(batch, columns=columns)
    if unseen and not is_empty:
        raise _missing(reading, min(unseen))


def _without(cell: Any, path: list[str]) -> tuple[Any, Any]:
    """The object less the field at this path, and that field's value."""
    if type(cell) is not dict or path[0] not in cell:
        return cell, _ABSENT
    if len(path) == 1:
        return {name: item for name, item in cell.items() if name != path[0]}, cell[path[0]]
    rest, value = _without(cell[path[0]], path[1:])
    return {**cell, path[0]: rest}, value


def _with(cell: Any, path: list[str], value: Any, name: str) -> Any:
    if cell is not None and (not path or type(cell) is not dict):
        raise _clash(name)
    if not path:
        return value
    fields = cell or {}
    inner = _with(fields.get(path[0]), path[1:], value, name)
    return fields if inner is None else {**fields, path[0]: inner}


def _clash(name: str) -> VecconvError:
    return UsageError(f"--rename would give two fields the name {show(name)}; rename the other too")


def _missing(reading: Reading, name: str) -> VecconvError:
    columns = listed(reading.schema.columns, 100)
    return reading.notes.error(f"no field {show(name)} to rename; its other columns: {columns}")
