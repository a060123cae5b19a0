"""From the text of records to their schema and batches."""

from dataclasses import replace

from vecconv.core.batch import Schema
from vecconv.core.errors import VecconvError, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.records.layout import Layout, choose_layout
from vecconv.formats.records.rows import RowReader
from vecconv.formats.records.sample import Sample, dotted, take_sample
from vecconv.formats.records.scan import RecordParser
from vecconv.formats.records.syntax import Framing
from vecconv.formats.support.scanning import BadRow, Scan, check_dim, estimate_rows

_LAYOUT_BYTES = 4 << 20


def read_records(
    source: Source, data: Source, offset: int, options: ReadOptions, items_apart: bool = False
) -> Reading:
    """With `items_apart`, a list's items have been put in order and given a record each."""
    sample = _sample_of(source, data, options)
    layout = choose_layout(source, sample, options)
    if items_apart:
        layout = replace(layout, is_indexed=False, only_item=None)
    reader, schema = RowReader(layout), schema_of(source, sample, layout)
    offset += sample.start
    parser = RecordParser(source.notes, sample.framing, reader, schema, options)
    scan = Scan(source, data, parser, schema, offset)
    return Reading(schema, scan, estimate_rows(source, offset, (sample.covered, layout.rows)))


def schema_of(source: Source, sample: Sample, layout: Layout) -> Schema:
    if layout.dim is None:
        raise _no_vector_error(source, sample, RowReader(layout), dotted(layout.vector))
    check_dim(source, layout.dim, "the first records")
    return Schema(
        layout.dim,
        layout.dtype,
        has_keys=layout.key is not None,
        integer_keys=layout.integer_keys,
        columns=tuple(layout.columns),
        late_columns=bool(layout.known) and not sample.whole,
        key_name=None if layout.key is None else dotted(layout.key),
        vector_name=dotted(layout.vector),
    )


def layout_of(source: Source, data: Source, options: ReadOptions) -> Layout:
    return choose_layout(source, _sample_of(source, data, options), options)


def _sample_of(source: Source, data: Source, options: ReadOptions) -> Sample:
    sample = take_sample(data, options, _LAYOUT_BYTES, ReadOptions())
    if not sample.records:
        raise source.error(*sample.fault or ("found no JSON records",))
    if options.vector is None and _names_are_keys(sample):
        raise source.error(
            'this is an array of {"key": [values]} objects, which is read only as one object '
            "to a line; convert it with jq -c '.[]'"
        )
    return sample


def _names_are_keys(sample: Sample) -> bool:
    records = sample.records
    names = {name for record in records for name in record.fields}
    one_list_each = all(
        len(record.fields) == 1 and all(map(record.lifted, record.fields.values()))
        for record in records
    )
    return sample.framing is Framing.ARRAY and one_list_each and len(names) == len(records) > 1


def _no_vector_error(source: Source, sample: Sample, reader: RowReader, name: str) -> VecconvError:
    try:
        problem = reader.rows(sample.records[0], 0)[0].problem
    except BadRow as bad:
        problem = bad.problem
    where = "no record" if sample.whole else f"none of the first {len(sample.records):,} records"
    return source.error(
        f"{problem}; {where} has a dense vector in {show(name)}", sample.first_place
    )
