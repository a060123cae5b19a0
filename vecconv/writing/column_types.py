"""Settling the names and types of the columns, once for a whole output.

A column from JSON or CSV can show its type late, or itself turn up late. Where the job can start
again, the first rows are trusted; otherwise all the rows are seen first, and wait on disk.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Self

from vecconv.cells.numbers import PLAIN_INTEGER
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import ArrowColumn, Column, values_of
from vecconv.core.context import Context, StartAgain
from vecconv.core.description import JSON_MARK
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.seen_values import SeenValues
from vecconv.formats.support.arrow_building import built
from vecconv.formats.support.arrow_shredding import fitting_array
from vecconv.formats.support.encoded_cells import json_or_text
from vecconv.formats.support.json_cells import as_json
from vecconv.reading.spool import spooled


@dataclass
class ColumnSurvey:
    """What the columns have held. Seeing a row again changes nothing."""

    names: dict[str, None] = field(default_factory=dict)
    values: dict[str, SeenValues] = field(default_factory=dict)
    """For the columns that need a type."""
    keys: SeenValues | None = None
    """For integer keys that need one."""

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> Self:
        values = {name: SeenValues.from_dict(seen) for name, seen in facts["values"].items()}
        return cls(facts["names"], values, facts["keys"] and SeenValues.from_dict(facts["keys"]))

    def merge(self, other: "ColumnSurvey") -> None:
        self.names |= other.names
        for name, seen in other.values.items():
            self.values.setdefault(name, SeenValues()).merge(seen)
        if other.keys is not None:
            self.keys = self.keys or SeenValues()
            self.keys.merge(other.keys)

    def outcome(self) -> tuple[Any, ...]:
        """Equal for two surveys that lead to the same schema."""
        types = {name: seen.arrow_type() for name, seen in self.values.items()}
        return list(self.names), types, str(self.keys and self.keys.integer_type())


@dataclass(frozen=True)
class TypeRequirements:
    holder: str
    """What the types belong to, for messages."""
    types: bool | Collection[str] = False
    """Whether the columns need Arrow types, or which of them do."""
    key_type: bool = False
    whole_table: bool = False
    """The rows will have to wait on disk anyway."""
    keeps_json: bool = False
    """Nested and mixed columns stay without a type, as the target holds JSON."""
    keeps_mixed: bool = False
    """Only those stay so that no one type holds, as the target can restore them from text."""

    def type_for(self, name: str, schema: Schema) -> bool:
        wanted = self.types if isinstance(self.types, bool) else name in self.types
        return wanted and name not in schema.column_types

    def takes(self, kind: Any) -> bool:
        """Whether a column is given this type. None stands for text, where no one type holds it."""
        if kind is None:
            return not (self.keeps_json or self.keeps_mixed)
        return not (self.keeps_json and kind.num_fields)


def with_column_types(reading: Reading, needs: TypeRequirements, context: Context) -> Reading:
    """The reading with every column in its schema, and with the types that are needed."""
    survey = _begun(context.column_survey or ColumnSurvey(), reading.schema, needs)
    if not (reading.schema.late_columns or survey.values or survey.keys):
        return reading
    predicts = context.may_start_again and not needs.whole_table
    batches = _surveyed(reading, survey, needs, predicts)
    if predicts:
        first = iter(list(islice(batches, 1)))  # an iterator lets go of the batch at its end
        reading = reading.with_batches(
            chain(first, _as_predicted(batches, survey, survey.outcome()))
        )
    else:
        reading = spooled(reading.with_batches(batches), context)
    return _typed(reading, survey, needs, context.notes, context.notes.remark)


def with_column_types_in_memory(reading: Reading, needs: TypeRequirements, notes: Notes) -> Reading:
    """The same, for batches that can be gone through twice."""
    survey = _begun(ColumnSurvey(), reading.schema, needs)
    for _ in _surveyed(reading, survey, needs):
        pass
    notes.accepted.add("--allow-loss")  # the table keeps its own cells
    return _typed(reading, survey, needs, notes, notes.warn)


def _begun(survey: ColumnSurvey, schema: Schema, needs: TypeRequirements) -> ColumnSurvey:
    if needs.key_type and schema.has_keys and schema.integer_keys and schema.key_type is None:
        survey.keys = survey.keys or SeenValues()
    _note_names(survey, schema.columns, schema, needs)
    return survey


def _note_names(
    survey: ColumnSurvey, names: Iterable[str], schema: Schema, needs: TypeRequirements
) -> None:
    for name in names:
        survey.names[name] = None
        if needs.type_for(name, schema):
            survey.values.setdefault(name, SeenValues())


def _surveyed(
    reading: Reading, survey: ColumnSurvey, needs: TypeRequirements, predicts: bool = False
) -> Iterator[Batch]:
    """With `predicts`, the types so far are final, and columns that fit them may go on in Arrow."""
    for batch in reading.batches:
        _note_names(survey, batch.columns, reading.schema, needs)
        columns = dict(batch.columns)
        for name in survey.values.keys() & columns.keys():
            seen, cells = survey.values[name], values_of(columns[name])
            kind = seen.arrow_type()
            array = fitting_array(cells, kind) if kind is not None and needs.takes(kind) else None
            if array is None:
                seen.add(cells)
                continue
            seen.add_fitting(array)
            if predicts:
                columns[name] = ArrowColumn(array)
        if survey.keys is not None:
            survey.keys.add([int(k) if PLAIN_INTEGER.fullmatch(k) else k for k in batch.keys or ()])
        yield replace(batch, columns=columns)


def _as_predicted(
    batches: Iterable[Batch], survey: ColumnSurvey, predicted: Any
) -> Iterator[Batch]:
    for batch in batches:
        if survey.outcome() != predicted:
            raise StartAgain
        yield batch


def _typed(
    reading: Reading,
    survey: ColumnSurvey,
    needs: TypeRequirements,
    notes: Notes,
    say: Callable[[str], None],
) -> Reading:
    found = {name: seen.arrow_type() for name, seen in survey.values.items()}
    found = {name: kind for name, kind in found.items() if needs.takes(kind)}
    holder = needs.holder
    as_text = [name for name, kind in found.items() if kind is None]
    types = {name: pyarrow().string() if kind is None else kind for name, kind in found.items()}
    schema = replace(reading.schema, columns=tuple(survey.names), late_columns=False)
    if types:
        schema = replace(schema, column_types={**schema.column_types, **types})
    if as_text:
        schema = replace(schema, metadata={**schema.metadata, JSON_MARK: json.dumps(as_text)})
    if survey.keys is not None:
        key_type = survey.keys.integer_type()
        schema = replace(schema, key_type=key_type, integer_keys=key_type is not None)

    def in_arrow(name: str, column: Column) -> ArrowColumn:
        if isinstance(column, ArrowColumn) and column.type == types[name]:
            return column
        if name in as_text:
            column = [_as_text(cell, notes) for cell in values_of(column)]
        try:
            return ArrowColumn(built(values_of(column), types[name]))
        except (pyarrow().ArrowException, UnicodeError) as error:
            problem = f"{holder} cannot hold the column {show(name)} ({show(str(error), 200)})"
            raise notes.error(f"{problem}; choose with --keep") from None

    def batches() -> Iterator[Batch]:
        for batch in (batch.with_columns_of(schema) for batch in reading.batches):
            typed = {name: in_arrow(name, batch.columns[name]) for name in types}
            yield replace(batch, columns={**batch.columns, **typed})
        keys = [schema.key_name or "id"] if survey.keys and not schema.integer_keys else []
        for name in (*as_text, *keys):
            say(f"no {holder} type holds all of {show(name)}; written as text")

    return replace(reading, schema=schema, batches=batches())


def _as_text(cell: Any, notes: Notes) -> str | None:
    """Text needs quotes only if it would pass for JSON."""
    if cell is None or (type(cell) is str and json_or_text(cell) is cell):
        return cell
    text = as_json(cell, notes).decode()
    if type(cell) is str or not text.startswith('"'):
        return text
    notes.warn(f"values of the type {type(cell).__name__} were written as text, and stay so")
    return _as_text(json.loads(text), notes)
