"""All the columns of a file, a folder or a database, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from vecconv.core.arrow_sizes import check_row_count, check_row_sizes
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import KEY_NAME
from vecconv.core.column import ArrowColumn, Column, concat_columns
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Fit
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.registry import format_named
from vecconv.formats.support.arrow_paths import ArrowInput
from vecconv.formats.support.arrow_tags import pandas_index
from vecconv.reading.inputs import Inputs
from vecconv.reading.open import open_inputs
from vecconv.reading.plain_tables.text import Part, read_delimited, read_json
from vecconv.reading.resolve import resolve
from vecconv.streams.inputs import open_source, seekable
from vecconv.streams.text import as_utf8, peek_text


@dataclass(frozen=True)
class PlainTable:
    rows: int
    columns: Mapping[str, Column]


def read_plain_table(location: Location, read: ReadOptions, context: Context) -> PlainTable:
    options = ReadOptions(encoding=read.encoding, encoding_errors=read.encoding_errors)
    inputs, parts = resolve([location], None, options, context.notes), []
    for shard in inputs.files:
        part = None
        if not inputs.store:
            with open_source(shard.location, context.notes) as source:
                part = _without_vectors(source, options)
        rows, columns = part or _beside_vectors(inputs.only(shard), context)
        parts.append((rows, {**columns, **{n: [v] * rows for n, v in shard.partition.items()}}))
    return PlainTable(sum(rows for rows, _ in parts), concat_columns(parts))


def _without_vectors(source: Source, options: ReadOptions) -> Part | None:
    """None for a format that always has vectors."""
    if source.folder is not None:
        return None
    for name in ("parquet", "arrow"):
        if format_named(name).sniff(source, options) >= Fit.LIKELY:
            with seekable(source) as file:
                return _arrow_columns(file, options, name)
    head = peek_text(source, options, 1 << 12)[0].lstrip()
    if b"\0" in head or head.startswith(b"\x80"):
        return None
    text, start = as_utf8(source, options)
    read = read_json if head.startswith((b"{", b"[")) else read_delimited
    return read(text.open(start).read(), source.notes, options)


def _arrow_columns(file: Source, options: ReadOptions, format_name: str) -> Part:
    from vecconv.core.arrow_compaction import Compacted
    from vecconv.formats.arrow.record_batches import RecordBatches, damage
    from vecconv.formats.parquet.long_lists import LongLists

    pa = pyarrow()
    with damage(file, "its columns"):
        if format_name == "parquet":
            parquet = pyarrow("parquet").ParquetFile(file.open())
            footer = parquet.metadata
            groups, lists = range(footer.num_row_groups), LongLists(file, footer)
            check_row_count(sum(footer.row_group(n).num_rows for n in groups), file.size or 0)
            for group in groups:
                lists.row_bytes(group, parquet.schema_arrow.names)
            table = parquet.read(use_threads=False)
        else:
            stored = RecordBatches(file, options)
            pieces = []
            for _, batch in stored.whole():
                batch.validate(full=True)
                for column in batch.columns:
                    check_row_sizes(column)
                copies = [Compacted(column).array for column in batch.columns]
                pieces.append(pa.record_batch(copies, schema=stored.fields))
            table = pa.Table.from_batches(pieces, stored.fields)
        names = table.column_names
    if repeated := [name for name in names if names.count(name) > 1]:
        raise file.error(f"more than one column is named {show(repeated[0])}; rename them")
    columns: dict[str, Column] = {name: ArrowColumn(table[name]) for name in names}
    index = pandas_index(ArrowInput(table.schema, len(table), lambda _: iter(())), file.notes)
    if index.name and index.place and index.place.numbers is not None:
        columns[index.name] = list(index.place.numbers)
    return len(table), columns


def _beside_vectors(inputs: Inputs, context: Context) -> Part:
    with replace(context.for_part(), wants_columns=True, progress=None) as own:
        try:
            reading = open_inputs(inputs, own)
        except VecconvError as error:
            if " --" not in str(error):
                raise
            remedy = "read options do not reach --join; export the columns as Parquet or CSV"
            raise VecconvError(f"{error} ({remedy})") from None
        key_name, parts = reading.schema.key_name or KEY_NAME, []
        for batch in reading.batches:
            keys = {} if batch.keys is None else {key_name: batch.keys}
            parts.append((len(batch), {**keys, **batch.columns}))
    return sum(rows for rows, _ in parts), concat_columns(parts)
