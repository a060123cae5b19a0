"""From the first rows of a CSV or TSV file to its schema and batches."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from vecconv.cells.numbers import text_dtype
from vecconv.core.batch import Schema
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.delimited.cell_values import as_text, typed_value, typed_values
from vecconv.formats.delimited.columns import Columns
from vecconv.formats.delimited.header import KEY_HEADINGS, Sample, has_fractions, header_may_be_row
from vecconv.formats.delimited.keys import id_spelling, is_like_id
from vecconv.formats.delimited.layout import ColumnChooser
from vecconv.formats.delimited.rows import RowReader
from vecconv.formats.delimited.sample import (
    best_sample,
    cuts_lists,
    joint_in,
    rows_of,
    sample_table,
)
from vecconv.formats.delimited.scan import DelimitedParser, noting_a_total
from vecconv.formats.delimited.spelling import settle_spelling
from vecconv.formats.delimited.syntax import Cell, Cells, is_quoted
from vecconv.formats.support.numbers import CR_ALONE
from vecconv.formats.support.scanning import BadRow, Scan, check_dim, estimate_rows
from vecconv.formats.support.text_cells import are_of_one_type
from vecconv.streams.text import as_utf8, peek_text

_TYPING_BYTES = 1 << 20
_TYPING_ROWS = 10_000


def read_table(source: Source, options: ReadOptions) -> Reading:
    data, bom = as_utf8(source, options)
    sample = _checked_sample(source, data, options)
    columns = Columns(source.notes, sample, options)
    layout = ColumnChooser(columns, source.format_was_named).layout()
    spelling, dim = settle_spelling(columns, layout)
    first = sample.header or sample.rows[0]
    check_dim(source, dim, f"line {first.line}")

    start = sample.header.end if sample.header else first.start
    seen = sample.rows[-1].end if sample.rows else start
    text, whole = peek_text(data, ReadOptions(), max(_TYPING_BYTES, seen + 4))
    reader = RowReader(sample.dialect, layout, spelling, options)
    cells = _first_cells(text + b"\n" * whole, whole, start, reader)
    # Quotes mark a cell as text, unless the values have them too.
    quotes_tell = layout.in_one_cell or not all(
        is_quoted(cell) for row in sample.rows[:1] for cell in row.cells
    )
    point = "." if layout.in_one_cell else spelling.point.decode()
    one = partial(typed_value, point=point, quotes_tell=quotes_tell)
    typed = partial(typed_values, point=point, quotes_tell=quotes_tell)
    ids = None if layout.key is None else id_spelling(cells.get(layout.key, []), quotes_tell)
    if ids == "float":
        source.notes.warn("ids such as 1.0 were read as integers; in quotes they would stay text")
    schema = Schema(
        dim,
        spelling.packing.dtype if spelling.packing else text_dtype(options),
        has_keys=layout.key is not None,
        integer_keys=ids is not None,
        columns=tuple(layout.names[column] for column in layout.others),
        key_name=layout.name_of(layout.key),
        vector_name=layout.name_of(layout.values[0]) if layout.in_one_cell else layout.stem,
        vector_columns=()
        if layout.in_one_cell
        else tuple(filter(None, map(layout.name_of, layout.values))),
    )
    converters: dict[int, Callable[[Cells], list[Any]]] = {
        column: typed if are_of_one_type(map(one, cells.get(column, ()))) else as_text
        for column in layout.others
    }
    for column in sample.own_header.text_columns if sample.own_header else ():
        if column in converters:
            converters[column] = as_text
    reader = RowReader(sample.dialect, layout, spelling._replace(ids=ids), options)
    line = 1 + text.count(b"\n", 0, start)
    parser = DelimitedParser(source.notes, reader, dim, converters, options)
    scan = Scan(source, data, parser, schema, bom + start, line)
    if other_cells := len(sample.rows) * len(layout.others):
        scan.bytes_per_cell = max(1, (seen - start) / other_cells)
    best_sample.cache_clear()  # a sample may be as long as the longest row
    if data.size is not None:
        data.forget_peeked()
    estimate = estimate_rows(source, start, (seen - start, len(sample.rows)))
    return Reading(schema, noting_a_total(scan, source.notes, options.limit), estimate)


def _checked_sample(source: Source, data: Source, options: ReadOptions) -> Sample:
    head, _ = peek_text(data, ReadOptions(), 1 << 16)
    if b"\r" in head.rstrip() and b"\n" not in head.rstrip():
        raise source.error(CR_ALONE, "line 1")
    sample = sample_table(data, replace(options, encoding="utf-8"))
    if sample is None:
        problem = f"expected cells between commas, semicolons or TABs, found {show(head)}"
        raise source.error(problem, "line 1")
    if cuts_lists(sample):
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
        source.notes.warn(
            f"line {sample.header.line} was read as the header, with {name} as the vectors' name; "
            "confirm with --has-header, or pass --no-has-header if it is a damaged row"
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
    for title in sample.titles:
        # Above a header nothing can be a row; with none, this may be a damaged one.
        if not title.cells[0].startswith(b"#") and (not sample.header or title.width > 1):
            source.notes.tally("lines skipped as a title", f"line {title.line}")
    return sample


def _first_cells(text: bytes, whole: bool, start: int, reader: RowReader) -> dict[int, list[Cell]]:
    """The outer cells of the first rows, by column."""
    rows, has_only_key = [], reader.side_by_side and reader.outer in ([], [reader.layout.key])
    for _, row, _ in islice(rows_of(text, whole, reader.dialect, start), _TYPING_ROWS):
        if reader.is_header(row):
            continue
        with suppress(BadRow):
            rows.append(reader.outer_cells(row))
            # One key that is text settles the only question that there is.
            if has_only_key and not (rows[-1] and is_like_id(rows[-1][0][0] or "0")):
                break
    return dict(zip(reader.outer, map(list, zip(*rows, strict=True)), strict=False))
