"""From the text of records to their schema and batches."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from vecconv.cells.numbers import PLAIN_INTEGER, text_dtype
from vecconv.cells.vector_decoder import VectorDecoder, vector_decoder
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import concat_columns
from vecconv.core.garbage import seldom_collecting
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.records.layout import RecordLayout, choose_layout
from vecconv.formats.records.rows import RecordReader, Row
from vecconv.formats.records.sample import RecordSample, dotted, names_on, take_sample
from vecconv.formats.records.scan import RecordParser
from vecconv.formats.records.syntax import Framing
from vecconv.formats.support.scanning import BadRow, Scan, estimate_rows
from vecconv.roles.names import VectorName, vector_name

LAYOUT_BYTES = 4 << 20
_ROWS_FOR_WIDTH = 200


@seldom_collecting()
def read_records(
    source: Source, data: Source, offset: int, options: ReadOptions, items_apart: bool = False
) -> Reading:
    """With `items_apart`, a list's items have been put in order and given a record each."""
    sample = _sample_of(source, data, options)
    layout = choose_layout(source.notes, sample, options)
    if items_apart:
        layout = replace(layout, is_indexed=False, only_item=None)
    return scan_records(source, data, offset, sample, layout, options)


def read_together(
    sources: Iterable[Source], options: ReadOptions
) -> tuple[Reading, list[int]] | None:
    """Files of a record to a line, by the first's layout, unless one might have another."""
    first, *rest = sources
    files, notes = (one.peek(one.size or 0) for one in (first, *rest)), first.notes
    texts = [data if data.endswith(b"\n") else data + b"\n" for data in files]
    whole = Source.of_bytes(b"".join(texts), notes)
    sample = _sample_of(first, first, options)
    layout = choose_layout(notes, sample, options)
    if not layout.known:  # a field that is not kept may still take a role
        known = choose_layout(notes, sample, replace(options, keep=None)).known
        layout = replace(layout, known=known)
    reading = scan_records(whole, whole, 0, sample, layout, options)
    schema, rows = reading.schema, [text.count(b"\n") for text in texts]
    # Bytes may be of another type in each file, and another file's digits may need no doubles.
    are_lists = all(text.count(b",", 0, text.find(b"\n")) >= schema.dim for text in texts)
    is_typed = schema.dtype == np.float32 or options.dtype is not None
    if not (are_lists and is_typed and sample.framing is Framing.LINES and options.is_utf8):
        return None
    batches, spans = list(reading.batches), list(pairwise(accumulate(rows, initial=0)))
    if sum(map(len, batches)) != sum(rows):
        return None
    columns = concat_columns((len(batch), batch.columns) for batch in batches)
    lacks = any(all(c is None for c in cells[a:b]) for cells in columns.values() for a, b in spans)
    keys = (key for batch in batches if schema.integer_keys for key in batch.keys or ())
    if lacks or tuple(columns) != schema.columns or not all(map(PLAIN_INTEGER.fullmatch, keys)):
        return None
    is_open = not layout.is_settled or _may_hide_rival(layout, batches, rows, texts, options)
    if is_open and any(layout_of(s, s, options).names != layout.names for s in rest):
        return None
    return reading.with_batches(batches), rows


def _may_hide_rival(
    layout: RecordLayout,
    batches: list[Batch],
    rows: list[int],
    texts: list[bytes],
    read: ReadOptions,
) -> bool:
    """A field in an object, which the first file need not have, may be the better vectors."""
    rank = vector_name(path := names_on(layout.vector))
    heads = np.concatenate([batch.vectors[:, :8] for batch in batches])[[0, *accumulate(rows[:-1])]]
    has_fractions = (heads > np.floor(heads)).any(axis=1).all()
    if read.vector is not None or (has_fractions and len(path) == 1 and rank is VectorName.USUAL):
        return False
    if read.kept_columns is not None or rank <= VectorName.LIKE:
        return sum(text.count(b"{") for text in texts) != sum(rows) * len(path)
    names = set[str]()
    cells = [cell for batch in batches for column in batch.columns.values() for cell in column]
    while cells := [cell for cell in cells if type(cell) in (dict, list)]:
        names.update(*(cell for cell in cells if type(cell) is dict))
        cells = [inner for c in cells for inner in (c.values() if type(c) is dict else c)]
    return any(vector_name([name]) >= VectorName.LIKE for name in names)


def scan_records(
    source: Source,
    data: Source,
    offset: int,
    sample: RecordSample,
    layout: RecordLayout,
    options: ReadOptions,
    parser_type: type[RecordParser] = RecordParser,
) -> Reading:
    reader, rows, count = RecordReader(layout, options), list[Row](), 0
    for record in sample.records:
        if len(rows) >= _ROWS_FOR_WIDTH and rows[-1].vector and rows[len(rows) // 2].vector:
            break
        count += 1
        try:
            rows += reader.rows(record, 0)
        except BadRow as bad:
            rows.append(Row(0, problem=bad.problem))
    decoder = _decoder(source, sample, layout, rows, options) if layout.values else None
    schema = Schema(
        decoder.dim if decoder else 0,
        decoder.dtype if decoder else text_dtype(options),
        has_keys=layout.key is not None,
        integer_keys=layout.integer_keys,
        late_columns=bool(layout.known) and not sample.whole,
        **layout.names,
    )
    offset += sample.start
    sampled = round(len(rows) * len(sample.records) / count)
    parser = parser_type(
        source.notes, sample.framing, reader, decoder, schema, options, len(rows) <= count
    )
    scan = Scan(source, data, parser, schema, offset)
    return Reading(schema, scan, estimate_rows(source, offset, (sample.covered, sampled)))


def _decoder(
    source: Source,
    sample: RecordSample,
    layout: RecordLayout,
    rows: list[Row],
    options: ReadOptions,
) -> VectorDecoder:
    cells = [row.vector for row in rows]
    if rows[0].problem and not any(cells):
        raise source.error(rows[0].problem, sample.first_place)
    name = "" if layout.is_wide else dotted(layout.vector)
    decoder = vector_decoder(name, cells, layout.beside, options, source.notes, sample.first_place)
    # Lists may follow bytes.
    return replace(decoder, dtype=text_dtype(options)) if decoder.dtype == np.float32 else decoder


def layout_of(source: Source, data: Source, options: ReadOptions) -> RecordLayout:
    return choose_layout(source.notes, _sample_of(source, data, options), options)


def _sample_of(source: Source, data: Source, options: ReadOptions) -> RecordSample:
    sample = take_sample(data, options, LAYOUT_BYTES, ReadOptions())
    if not sample.records:
        raise source.error(*sample.fault or ("found no JSON records",))
    if options.needs_vectors and options.vector is None and _names_are_keys(sample):
        raise source.error(
            'this is an array of {"key": [values]} objects, which is read only as one object '
            "to a line; convert it with jq -c '.[]'"
        )
    return sample


def _names_are_keys(sample: RecordSample) -> bool:
    records = sample.records
    names = {name for record in records for name in record.fields}
    one_list_each = all(
        len(record.fields) == 1 and all(map(record.lifted, record.fields.values()))
        for record in records
    )
    return sample.framing is Framing.ARRAY and one_list_each and len(names) == len(records) > 1
