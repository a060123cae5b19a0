"""How the first rows of a CSV or TSV file spell their values, and how many they have."""

import re
from collections import Counter
from itertools import islice

from vecconv.cells.lists import (
    have_decimal_commas,
    is_list,
    list_items,
    list_values,
    mix_up_commas,
)
from vecconv.cells.numbers import is_number
from vecconv.cells.packed import Packing, settle_packing
from vecconv.core.errors import UsageError, show
from vecconv.formats.delimited.columns import Columns
from vecconv.formats.delimited.layout import Layout
from vecconv.formats.delimited.rows import Spelling
from vecconv.formats.delimited.syntax import NO_VALUE
from vecconv.formats.support.repeated_header import RepeatedHeader
from vecconv.formats.support.text_cells import scalar_of

_THOUSANDS = re.compile(rb"[+-]?[1-9]\d{0,2},\d{3}")


def settle_spelling(columns: Columns, layout: Layout) -> tuple[Spelling, int]:
    """The spelling, but for that of the ids, and the width of the vectors."""
    options, header, repeats = columns.options, columns.sample.header, None
    if header:
        line = columns.sample.dialect.separator.join(header.cells)
        repeats = RepeatedHeader(line, header.text(layout.values[-1]))
    if layout.in_one_cell and columns.kind(layout.values[0]) == "packed":
        packing = _packing(columns, layout)
        return Spelling(packing=packing, header=repeats), packing.dim
    if options.bytes_as is not None and options.refuses_unused:
        raise UsageError(
            f"{columns.notes.name} has its vectors as numbers, not as base64 or hex, so "
            "--bytes-as does not apply"
        )
    if layout.in_one_cell:
        point, dim = _list_style(columns, layout.values[0])
        return Spelling(point, header=repeats), dim
    return Spelling(_decimal_mark(columns, layout), header=repeats), len(layout.values)


def _packing(columns: Columns, layout: Layout) -> Packing:
    column, first = layout.values[0], columns.sample.rows[0]
    cells = [t.decode(errors="replace") for t in columns.texts(column) if not NO_VALUE.fullmatch(t)]
    beside = {
        layout.names[other]: scalar_of(first.text(other).decode(errors="replace"))
        for other in layout.others
    }
    return settle_packing(layout.names[column], cells, beside, columns.options, columns.notes)


def _list_style(columns: Columns, column: int) -> tuple[bytes, int]:
    """The decimal mark and the usual length."""
    lists, point = list(islice(filter(is_list, columns.texts(column)), 9)), b"."
    name = show(columns.names[column])
    if have_decimal_commas(lists):
        point = b","
        columns.notes.warn(f"the lists in {name} were read with decimal commas")
    elif mix_up_commas(lists):
        raise columns.notes.error(
            f"the lists in {name}, such as {show(lists[0])}, seem to have commas both in and "
            "between their values; export them with decimal points"
        )
    found = filter(None, (list_values(text, point) for text in lists))
    lengths = Counter(len(list_items(*values)) for values in found)
    return point, lengths.most_common(1)[0][0] if lengths else 1


def _decimal_mark(columns: Columns, layout: Layout) -> bytes:
    texts = [row.text(column) for row in columns.sample.rows for column in layout.values]
    commas = [text for text in texts if b"," in text and is_number(text)]
    if not commas or len(commas) <= sum(b"." in text for text in texts):
        return b"."
    if all(map(_THOUSANDS.fullmatch, commas)):
        columns.notes.warn(
            f"the comma in values such as {show(commas[0])} was read as a decimal one"
        )
    return b","
