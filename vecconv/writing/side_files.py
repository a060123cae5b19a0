"""Sending beside a file the columns and the description that its format cannot hold."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from vecconv.cells.numbers import digits_show_type
from vecconv.core.arrow_values import leaf_types, pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import ArrowColumn, Column, to_arrow, values_of
from vecconv.core.description import JSON_MARK, Description
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.formats.support.encoded_cells import can_encode, plain_cells
from vecconv.formats.support.json_cells import SpelledFloat, json_text
from vecconv.formats.support.text_cells import nested_of, scalar_of
from vecconv.formats.vecl.columns.json_values import bare_lines, text_tag
from vecconv.reading.meta_file import SHOWN_TYPES, MetaFile
from vecconv.roles.names import document_rank
from vecconv.streams.outputs import Output
from vecconv.streams.storage import is_stream
from vecconv.writing.target import Target


@dataclass
class SideFiles:
    """Watches the rows on their way to the writer, to learn what the file will not show."""

    target: Target
    schema: Schema
    open_columns: Callable[[], Output]
    notes: Notes
    is_guarded: bool = False
    _output: Output | None = None
    _rows: int = 0
    _shows_dtype: bool = False
    _names: dict[str, None] = field(default_factory=dict)
    _beside: dict[str, None] = field(default_factory=dict)
    _filled: set[str] = field(default_factory=set)
    _copied: set[str] = field(default_factory=set)
    _texts: set[str] = field(default_factory=set)
    _tags: dict[str, str | None] = field(default_factory=dict)
    _categories: dict[str, dict[Any, None]] = field(default_factory=dict)

    def noting_misread_columns(self, reading: Reading) -> Reading:
        """Bare text shows a type only by its look. If that misleads, a copy goes beside."""
        format, schema = self.target.format, self.schema
        untyped = [name for name in schema.columns if name not in schema.column_types]
        if not (untyped and format.is_text and self._has_place) or format.takes_late_columns:
            return reading
        first, reading = reading.peeked()
        for name in untyped if first else ():
            cells = [c for c in values_of(first[0].columns.get(name, [])) if c is not None]
            kinds = {_LOOK_ALIKE.get(kind, kind) for kind in set(map(type, cells))}
            is_bare = kinds == {str} and not format.names_columns  # it has no quotes either
            if len(kinds) > 1 or (is_bare and not _looks_like_text(cells[0])):
                self._copied.add(name)
            elif kinds == {str}:
                self._texts.add(name)
        return reading

    def taking_columns(self, reading: Reading) -> Reading:
        """The rows with only those columns that the file gets."""
        if self._is_homeless and not self.target.options.drop_meta and (lost := self._unheld()):
            raise self._no_place(" or ".join(lost), "--drop-meta")
        self._note(self.schema.columns)
        held = tuple(filter(self._is_held, self.schema.columns))
        late = self.schema.late_columns and self.target.carries_columns
        return reading.with_batches(self._batches(reading.batches), columns=held, late_columns=late)

    def goes_beside(self, name: str) -> bool:
        # Labels are only text, and are for the eye.
        is_label = self.target.format.columns_in_key_file and self._has_place
        return is_label or name in self._copied or not self._is_held(name)

    def note_guard(self, place: str, text: str) -> bool:
        """Whether the cell is to be guarded. Where nothing can say so, a guard changes it."""
        options = self.target.options
        if self._has_place:
            self.is_guarded = True
        elif text.startswith("'"):
            return False
        elif not (options.spreadsheet_safe or options.drop_meta):
            raise self.notes.error(
                f"a spreadsheet would run {show(text)}, and a guard on a stream cannot be undone; "
                "pass --spreadsheet-safe to guard it for good, or --no-spreadsheet-safe",
                place,
            )
        return True

    def meta_file(self, has_key_file: bool, layout: dict[str, Any] | None) -> MetaFile | None:
        """Once the rows have passed. None if the file shows all that there is to keep.

        `layout` has the options to read it with, if it looks like another table without them.
        """
        format, schema = self.target.format, replace(self.schema, columns=tuple(self._names))
        if not self._has_place:
            return None
        types = {n: kind for n, kind in schema.description.column_types.items() if can_encode(kind)}
        for name in json.loads(schema.metadata.get(JSON_MARK, "[]")):
            types.pop(name, None)
        hides_integers = has_key_file or format.keys == "required"
        key_type = schema.key_type if schema.has_keys and schema.integer_keys else None
        if not (
            self._unheld()
            or self._beside
            or (self._names and not format.names_columns)
            or self.is_guarded
            or (schema.settings and not format.holds_metadata)
            or layout is not None
            or schema.widened_from is not None
            or (format.is_text and not self._shows_dtype)
            or (schema.has_keys and schema.integer_keys and hides_integers)
            or (not format.holds_metadata and self._hides_roles_or_types(schema, types, key_type))
        ):
            return None
        dtype = schema.dtype if schema.widened_from is None else schema.widened_from
        description = replace(schema, dtype=dtype).description
        return MetaFile(
            replace(description, column_types=types),
            format.name,
            read_with=layout or {},
            columns=list(self._names),
            columns_beside=list(self._beside),
            text_tags={name: tag for name, tag in self._tags.items() if tag},
            categories={name: list(values) for name, values in self._categories.items()},
            key_type=None if key_type is None else key_type.name,
            guarded=self.is_guarded,
        )

    @property
    def _is_homeless(self) -> bool:
        return is_stream(self.target.location)

    @property
    def _has_place(self) -> bool:
        return not (self._is_homeless or self.target.options.drop_meta)

    def _unheld(self) -> list[str]:
        """What the rows cannot be understood without, in words, where the format has no place."""
        format, schema = self.target.format, self.schema
        if format.holds_metadata:
            return []
        is_bits = replace(schema, dtype=schema.widened_from or schema.dtype).is_bits
        items = {
            f"the metric {schema.metric}": schema.metric not in (None, *format.stated_metrics),
            f"the metadata {listed(schema.metadata)}": schema.metadata,
            "the scale of int8": schema.scale is not None,
            "the count of bits": is_bits and not format.holds_bits,
            "the framework": schema.framework,
        }
        return [words for words, is_stated in items.items() if is_stated]

    def _hides_roles_or_types(self, schema: Schema, types: dict[str, Any], key_type: Any) -> bool:
        format = self.target.format
        return (
            _has_own_roles(schema.description, schema.columns)
            or (key_type is not None and key_type != np.int64)
            or not all(format.shows_type(kind) or self._shows(n, kind) for n, kind in types.items())
        )

    def _shows(self, name: str, kind: Any) -> bool:
        """Whether the cells have shown this type, as JSON's do."""
        return (name in self._filled or str(kind) == "null") and _is_of_json(kind)

    def _is_held(self, name: str) -> bool:
        target = self.target
        return target.carries_columns and target.format.holds_column(name, self.schema)

    def _note(self, names: Iterable[str]) -> None:
        new = dict.fromkeys(name for name in names if name not in self._names)
        self._names |= new
        beside = list(filter(self.goes_beside, new))
        if beside and not self._has_place:
            raise self._no_place(f"the columns {listed(beside)}", "--keep ''")
        if beside and self._output is None:
            self._output = self.open_columns()
            self._output.write(b"{}\n" * self._rows)
        self._beside |= dict.fromkeys(beside)

    def _no_place(self, what: str, flag: str) -> UsageError:
        name = self.target.name
        reason = f"{name} has none beside it; name a file" if self._is_homeless else ""
        reason = reason or "side files need a description; leave --drop-meta out"
        return UsageError(
            f"{self.target.format.name} has no place for {what}, and {reason}, or pass {flag} to "
            "do without"
        )

    def _batches(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        is_text, schema = self.target.format.is_text, self.schema
        self._shows_dtype = schema.dtype == np.float32
        for batch in batches:
            self._note(batch.columns)
            if is_text and not self._shows_dtype:
                self._shows_dtype = digits_show_type(batch.vectors[:_JUDGED_ROWS])
            for name, column in batch.columns.items():
                self._watch(name, column)
            if self._output is not None:
                self._output.write(self._lines(batch.with_columns_of(schema)))
                held = {n: column for n, column in batch.columns.items() if self._is_held(n)}
                batch = replace(batch, columns=held)
            self._rows += len(batch)
            yield batch

    def _watch(self, name: str, column: Column) -> None:
        if not isinstance(column, ArrowColumn):
            self._filled.add(name)
            is_text = name in self._texts and not self.goes_beside(name)
            if is_text and not {str, type(None)}.issuperset(map(type, values_of(column))):
                self.notes.lose(
                    f"the column {show(name)} starts as text, so all of it becomes text"
                )
            return
        for chunk in column.chunks:
            if chunk.null_count < len(chunk):
                self._filled.add(name)
            if getattr(column.type, "ordered", False):
                found = dict.fromkeys(plain_cells(chunk.dictionary))
                self._categories.setdefault(name, {}).update(found)

    def _lines(self, batch: Batch) -> bytes:
        parts: list[list[bytes]] = []
        for name in filter(batch.columns.__contains__, self._beside):
            label = b"," * bool(parts) + json_text(name) + b":"
            parts += [label] * len(batch), self._cells(name, batch.columns[name])
        parts = [[b"{"] * len(batch), *parts, [b"}\n"] * len(batch)]
        return b"".join(map(b"".join, zip(*parts, strict=True)))

    def _cells(self, name: str, column: Column) -> list[bytes]:
        kind = self.schema.column_types.get(name)
        if kind is not None and can_encode(kind):
            chunks = column.chunks if isinstance(column, ArrowColumn) else [to_arrow(column, kind)]
            # Copied, as each cell's bytes keep the 4 KiB that orjson sets aside.
            return [b"%b" % json_text(cell) for chunk in chunks for cell in plain_cells(chunk)]
        values = values_of(column)
        if name not in self._tags:
            for value in (value for value in values if value is not None):
                self._tags[name] = text_tag(value)
                break

        def report(change: str) -> None:
            self.notes.warn(f"in the column {show(name)}, {change}")

        return bare_lines(values, self._tags.get(name), report)


_JUDGED_ROWS = 16
_LOOK_ALIKE: dict[type, type] = {float: int, SpelledFloat: int, dict: list}


def _looks_like_text(cell: str) -> bool:
    return cell not in ("t", "f") and type(scalar_of(cell)) is str and nested_of(cell) is cell


def _is_of_json(kind: Any) -> bool:
    types = pyarrow().types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_struct(kind):
        return all(_is_of_json(kind.field(number).type) for number in range(kind.num_fields))
    return leaf_types(kind) == [kind] and str(kind) in SHOWN_TYPES


def _has_own_roles(description: Description, columns: Iterable[str]) -> bool:
    """Whether the columns' names would not tell a reader what they are."""
    named = [name for name in columns if document_rank(name) is not None]
    by_name = min(named, key=lambda name: document_rank(name) or 0, default="")
    return bool(description.further_vectors) or description.text_name not in (None, by_name)
