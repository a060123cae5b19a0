"""From the first rows of a CSV or TSV file to its schema and batches."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from vecconv.cells.bad_rows import TITLE_OR_ROW
from vecconv.cells.numbers import is_number
from vecconv.cells.vector_decoder import refuse_bytes_as, vector_decoder
from vecconv.core.batch import Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.delimited.cell_values import (
    as_text,
    id_spelling,
    is_like_id,
    typed_value,
    typed_values,
)
from vecconv.formats.delimited.header import (
    KEY_HEADINGS,
    TableSample,
    has_fractions,
    header_may_be_row,
)
from vecconv.formats.delimited.layout import Columns, TableLayout
from vecconv.formats.delimited.respelling import respelled
from vecconv.formats.delimited.rows import RowReader, Spelling
from vecconv.formats.delimited.sample import (
    best_sample,
    cuts_lists,
    joint_in,
    rows_of,
    sample_table,
)
from vecconv.formats.delimited.scan import DelimitedParser, without_total
from vecconv.formats.delimited.syntax import Cell, Cells, is_quoted
from vecconv.formats.support.numbers import CR_ALONE
from vecconv.formats.support.repeated_header import RepeatedHeader
from vecconv.formats.support.scanning import BadRow, Scan, check_dim, estimate_rows, scanned_dtype
from vecconv.formats.support.text_cells import are_of_one_type, scalar_of
from vecconv.roles.fields import SAMPLED_ROWS
from vecconv.streams.text import as_utf8, peek_text

_TYPING_BYTES = 1 << 20
_TYPING_ROWS = 10_000
_THOUSANDS = re.compile(rb"[+-]?[1-9]\d{0,2},\d{3}")


Converters = dict[int, Callable[[Cells], list[Any]]]


def read_table(source: Source, options: ReadOptions) -> Reading:
    data, bom = respelled(*as_utf8(source, options))
    sample = _checked_sample(source, data, options)
    first = sample.header or sample.rows[0]
    start = sample.header.end if sample.header else first.start
    seen = sample.rows[-1].end if sample.rows else start
    text, whole = peek_text(data, ReadOptions(), max(_TYPING_BYTES, seen + 4))
    reader, converters = plan_rows(sample, text + b"\n" * whole, whole, options, source.notes)
    layout, decoder = reader.layout, reader.spelling.decoder
    dim = decoder.dim if decoder else len(layout.values)
    if options.needs_vectors:
        check_dim(source, dim, f"line {first.line}")
    parser = DelimitedParser(source.notes, reader, dim, converters, options)
    schema = Schema(
        dim,
        decoder.dtype if decoder else scanned_dtype(data, parser, dim, bom + start),
        has_keys=layout.key is not None,
        integer_keys=reader.spelling.ids is not None,
        columns=tuple(layout.names[column] for column in layout.others),
        key_name=layout.name_of(layout.key),
        evident_roles=() if layout.key is None or layout.name_of(layout.key) else ("key",),
        text_name=layout.text_name,
        vector_name=layout.name_of(layout.values[0]) if decoder else layout.stem,
        vector_columns=() if decoder else tuple(filter(None, map(layout.name_of, layout.values))),
    )
    line = 1 + text.count(b"\n", 0, start)
    scan = Scan(source, data, parser, schema, bom + start, line)
    if other_cells := len(sample.rows) * len(layout.others):
        scan.bytes_per_cell = max(1, (seen - start) / other_cells)
    best_sample.cache_clear()  # a sample may be as long as the longest row
    if data.size is not None:
        data.forget_peeked()
    estimate = estimate_rows(source, start, (seen - start, len(sample.rows)))
    return Reading(schema, without_total(scan, source, options.limit), estimate)


def plan_rows(
    sample: TableSample, text: bytes, whole: bool, options: ReadOptions, notes: Notes
) -> tuple[RowReader, Converters]:
    """How to read the rows and the other columns of the file that starts with `text`."""
    columns = Columns(notes, sample, options)
    layout = columns.with_values()
    spelling = _spelling(sample, columns, layout, options, notes)
    cells = _first_cells(text, whole, sample, RowReader(sample.dialect, layout, spelling, options))
    # Quotes mark a cell as text, unless the values have them too.
    quotes_tell = (
        layout.in_one_cell
        or not layout.values
        or not all(is_quoted(cell) for row in sample.rows[:1] for cell in row.cells)
    )
    point = "." if layout.in_one_cell else spelling.point.decode()
    marked = sample.own_header.text_columns if sample.own_header else ()
    converters: Converters = {}
    typed, literal = {}, {}
    for column, some in cells.items():
        literal[column] = [text if text or quoted else None for text, quoted in some[:SAMPLED_ROWS]]
        values = [typed_value(cell, point, quotes_tell) for cell in some]
        if is_typed := column not in marked and are_of_one_type(values):
            converters[column] = partial(typed_values, point=point, quotes_tell=quotes_tell)
        typed[column] = values[:SAMPLED_ROWS] if is_typed else literal[column]
    layout = columns.with_roles(layout, typed, literal)
    ids = None if layout.key is None else id_spelling(cells.get(layout.key, []), quotes_tell)
    if ids == "float":
        notes.remark("ids such as 1.0 were read as integers; in quotes they would stay text")
    reader = RowReader(sample.dialect, layout, spelling._replace(ids=ids), options)
    return reader, {column: converters.get(column, as_text) for column in layout.others}


def _spelling(
    sample: TableSample, columns: Columns, layout: TableLayout, options: ReadOptions, notes: Notes
) -> Spelling:
    """But for that of the ids."""
    header, values, repeats = sample.header, layout.values, None
    if header:
        line = sample.dialect.separator.join(header.cells)
        repeats = RepeatedHeader(line, header.text(values[-1] if values else header.width - 1))
    if not layout.in_one_cell:
        for column in values[:1]:
            refuse_bytes_as(layout.names[column], options, notes)
        return Spelling(_decimal_mark(sample, layout, notes), header=repeats)
    beside = {
        name: scalar_of(text.decode(errors="replace"))
        for row in sample.rows[:1]
        for name, text in zip(layout.names, row.texts, strict=False)
    }
    name = layout.names[values[0]]
    beside.pop(name, None)
    place = f"line {sample.rows[0].line}" if sample.rows else None
    decoder = vector_decoder(name, columns.cells(values[0]), beside, options, notes, place)
    return Spelling(decoder.point, decoder, header=repeats)


def _decimal_mark(sample: TableSample, layout: TableLayout, notes: Notes) -> bytes:
    texts = [row.text(column) for row in sample.rows for column in layout.values]
    commas = [text for text in texts if b"," in text and is_number(text)]
    if not commas or len(commas) <= sum(b"." in text for text in texts):
        return b"."
    if all(map(_THOUSANDS.fullmatch, commas)):
        notes.remark(f"the comma in values such as {show(commas[0])} was read as a decimal one")
    return b","


def _checked_sample(source: Source, data: Source, options: ReadOptions) -> TableSample:
    head, _ = peek_text(data, ReadOptions(), 1 << 16)
    if b"\r" in head.rstrip() and b"\n" not in head.rstrip():
        raise source.error(CR_ALONE, "line 1")
    sample = sample_table(data, replace(options, encoding="utf-8"))
    if sample is None:
        problem = f"expected cells between commas, semicolons or TABs, found {show(head)}"
        raise source.error(problem, "line 1")
    if options.needs_vectors and cuts_lists(sample):
        raise source.error(
            "the lists have no quotes around them, so their commas end cells; "
            "put each list in quotes, or separate the cells by TABs",
            f"line {sample.rows[-1].line}",
        )
    if sample.header and sample.numbers_as_names:
        place = f"line {sample.header.line}"
        if not has_fractions(sample):
            raise source.error(
                "0, 1, 2... could be the names of columns or a row; "
                "say which with --has-header or --no-has-header",
                place,
            )
        source.notes.warn(
            f"{place}: 0, 1, 2... was read as the header; --no-has-header reads it as a row"
        )
    told = options.has_header or options.key or options.vector
    if sample.header and not told and header_may_be_row(sample):
        name = show(sample.header.text(sample.value_columns[0]))
        raise source.error(
            f"this could be a header, with {name} as the vectors' name, or a damaged row; "
            "say which with --has-header or --no-has-header",
            f"line {sample.header.line}",
        )
    if not sample.header and options.has_header is None:
        first = sample.rows[0]
        if first.texts[0].lower() in KEY_HEADINGS:
            source.notes.warn(
                f"line {first.line} was read as a row, as it has numbers; "
                "--has-header reads it as the header"
            )
    if joint := joint_in(sample):
        source.notes.warn(joint.warning)
    is_unsure = not sample.header or not options.needs_vectors
    for title in sample.titles:
        # Above a header nothing can be a row; with none, this may be a damaged one.
        if not title.cells[0].startswith(b"#") and (is_unsure or title.width > 1):
            if not sample.header and options.needs_vectors and options.on_bad_row != "skip":
                raise source.error(TITLE_OR_ROW, f"line {title.line}")
            source.notes.tally("lines skipped as a title", f"line {title.line}")
    return sample


def _first_cells(
    text: bytes, whole: bool, sample: TableSample, reader: RowReader
) -> dict[int, list[Cell]]:
    """The outer cells of the first rows, by column."""
    rows, start = [], sample.header.end if sample.header else sample.rows[0].start
    if not reader.outer:
        return {}
    has_only_key = reader.outer == [0] and sample.own_header is not None
    has_text = False
    for _, row, _ in islice(rows_of(text, whole, reader.dialect, start), _TYPING_ROWS):
        if reader.is_header(row):
            continue
        with suppress(BadRow):
            rows.append(reader.outer_cells(row))
            has_text = has_text or (has_only_key and not is_like_id(rows[-1][0][0] or "0"))
        # One key that is text settles its type, and the sample shows whether the keys repeat.
        if has_text and len(rows) >= len(sample.rows):
            break
    return dict(zip(reader.outer, map(list, zip(*rows, strict=True)), strict=False))
