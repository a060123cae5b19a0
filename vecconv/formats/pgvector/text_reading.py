"""From the first rows of COPY text to its schema and batches."""

from dataclasses import replace
from functools import partial

from vecconv.core.batch import Schema
from vecconv.core.errors import counted, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pgvector.bits import as_bits
from vecconv.formats.pgvector.converters import converter_by_look
from vecconv.formats.pgvector.copy_format import EXPORT_ADVICE, SPARSEVEC
from vecconv.formats.pgvector.fields import fields_of
from vecconv.formats.pgvector.layout import (
    CopyLayout,
    layout_around,
    layout_as_written,
    numbered_names,
    vector_place,
)
from vecconv.formats.pgvector.sample import INTEGER_DIGITS, CopySample, first_lines, texts_of
from vecconv.formats.pgvector.scanner import CopyScanner
from vecconv.formats.pgvector.text_rows import TextRows, numbered_lines
from vecconv.formats.support.numbers import CR_ALONE
from vecconv.formats.support.scanning import Scan, check_dim, estimate_rows
from vecconv.formats.support.text_cells import is_integer
from vecconv.kernels import active
from vecconv.roles.names import is_meant_as_key
from vecconv.streams.text import as_utf8, peek_text


def read_text(source: Source, options: ReadOptions) -> Reading:
    data, start = as_utf8(source, options)
    text, line, header = first_lines(partial(peek_text, data, ReadOptions())), 1, None
    if options.has_header:
        header, _, text = text.partition(b"\n")
        start, line = start + len(header) + 1, 2
    sample, place = CopySample(text), f"line {line}"
    first, _, later = text.partition(b"\n")
    if b"]\r" in first[:-1] or (not later and first.count(b"\r") > 1):
        raise source.error(CR_ALONE, place)
    described = source.described_as
    if described and not (described.columns and options.key in (None, "", described.key_name)):
        described = None
    if written := source.written_as or described:
        layout, dim = layout_as_written(written), written.width
    else:
        layout = _layout(source, options, sample, header)
        at = layout.vector
        dim = sample.bit_strings()[at] if layout.is_bits else options.width or sample.width(at)
        check_dim(source, dim, place)
    is_bare = not layout.others and layout.vector == len(layout.names) - 1
    # --verify compares the cells as text.
    by_look = [] if is_bare or source.written_as else list(range(len(layout.names)))
    if described:  # which restores the keys' type, and those that it has for the columns
        untyped = set(described.columns).difference(described.column_types)
        by_look = [at for at in by_look if at > layout.vector and layout.names[at] in untyped]
    texts = {at: texts_of(sample.columns[at]) for at in by_look if at != layout.vector}
    schema = Schema(
        dim,
        sample.dtype(layout.vector, dim, options),
        has_keys=layout.key is not None,
        integer_keys=layout.key in texts and all(map(is_integer, texts[layout.key])),
        columns=layout.other_names,
        key_name=None if header is None or layout.key is None else layout.names[layout.key],
        text_name=options.text
        if described and options.text in described.columns
        else layout.text_name,
        vector_name=None if header is None else layout.names[layout.vector],
    )
    schema = as_bits(schema, dim) if layout.is_bits else schema
    estimate = estimate_rows(source, start, active.kernel.cut_lines(text))
    if is_bare and not layout.is_bits:
        may_be_tsv = source.filename.lower().endswith(".tsv") and not source.format_was_named
        scanner = CopyScanner(schema, options, may_be_tsv)
        return Reading(schema, Scan(source, data, scanner, schema, start, line), estimate)
    converters = {at: converter_by_look(cells) for at, cells in texts.items()}
    rows = TextRows(source, options, layout, schema, converters)
    return Reading(schema, rows.batches(numbered_lines(data.open(start), line)), estimate)


def _layout(
    source: Source, options: ReadOptions, sample: CopySample, header: bytes | None
) -> CopyLayout:
    place, count = f"line {1 + (header is not None)}", len(sample.columns)
    if sample.is_sparse():
        raise source.error(SPARSEVEC, place)
    lists, bits = sample.lists(), sample.bit_strings()
    if not (lists or bits):
        problem = f"expected rows with a vector such as [1,2.5], found {show(sample.text)}"
        raise source.error(f"{problem}; {EXPORT_ADVICE}", place)
    names = numbered_names(count)
    if (own := source.described_as) and own.columns:
        names = list(layout_as_written(own).names)
    if header is not None and len(set(given := texts_of(fields_of(header)))) == count == len(given):
        names = given
    elif header is not None and count > 2:
        raise source.error(f"expected {counted(count, 'different name')}", "line 1")
    if not lists or options.vector in [names[at] for at in bits]:
        lists = _bit_columns(source, bits, options.vector is not None)
    elif options.vector is None:
        # Of two columns in a file that is known to be COPY text, the first is the key.
        known_pair = source.format_was_named and lists == [0, 1] and count == 2
        lists = [1] if known_pair else sample.vectors() or lists
    vector = vector_place(names, {at: sample.kind(at) for at in lists}, options, source.notes)
    cells = {
        at: sample.cells(at, None, is_meant_as_key(name, options.key))
        for at, name in enumerate(names)
        if at != vector
    }
    as_we_write = vector == 1 and names == numbered_names(count)
    layout = layout_around(vector, names, cells, options, source.notes, key_leads=as_we_write)
    return replace(layout, is_bits=vector in bits)


def _bit_columns(source: Source, lengths: dict[int, int], is_asked: bool) -> list[int]:
    """Those that may be the vectors. Flags and keys can be zeros and ones too, but are shorter."""
    if is_asked:
        return list(lengths)
    longest = max(lengths.values())
    found = [at for at, length in lengths.items() if length == longest]
    found = [at for at in found if at] or found
    if longest <= INTEGER_DIGITS and not source.format_was_named:
        source.notes.warn(
            "the zeros and ones were read as bits; --from pgvector confirms that, and if they are "
            f"numbers, pass --from tsv --vector 'column {found[0] + 1}', or for one column "
            "--from matrix"
        )
    return found
