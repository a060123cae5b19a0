"""VECL, the indexed file. docs/byte-layouts.md is the specification."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.numeric.dtypes import FLOATS, INTEGERS


class Vecl(Format):
    name = "vecl"
    description = "indexed file: opens at once, looks up by key, has checksums"
    suffixes = (".vecl",)
    keys = "optional"
    dtypes = FLOATS + INTEGERS
    holds_columns = True
    keeps_json_cells = True
    holds_metadata = True
    holds_scales = True
    appendable = True
    reads_by_seeking = True

    def stored_cell(self, value: Any) -> Any:
        from vecconv.formats.vecl.columns.json_values import json_line

        # In a list, or a sync would take true for "true".
        return None if value is None else [json_line(value).decode()]

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = source.peek(36)
        # Either half will do, so that damage to one is still reported as damage.
        has_magic = head[:4] in (b"VECL", b"VECX") and b"\0" in head[4:8]
        return Fit.CERTAIN if has_magic or head[28:] == b"vecconv\0" else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.vecl.layout import COLUMNS, read_layout
        from vecconv.formats.vecl.reading import read_batches, read_schema
        from vecconv.formats.vecl.viewing import open_view

        layout = read_layout(source)
        schema, columns = read_schema(source, layout), None
        if COLUMNS in layout.sections:
            from vecconv.formats.vecl.columns.reading import StoredColumns

            columns = StoredColumns(source, layout, options.kept_columns)
            schema = columns.described(schema)
        batches = read_batches(source, layout, schema, columns, options)
        return Reading(schema, batches, view=partial(open_view, source, layout, columns))

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.vecl.writing import write_vecl

        if schema.names_lists or not options.keep_names:
            schema = replace(schema, key_name=None, vector_name=None)
        write_vecl(sink, schema, batches)
