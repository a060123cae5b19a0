"""Writing Arrow uncompressed, so that it can be mapped."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from vecconv.core.arrow_compaction import Compacted
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.format import Sink
from vecconv.core.options import WriteOptions
from vecconv.core.temporary import temporary_file
from vecconv.formats.support.arrow_tables import arrow_fields, arrow_table
from vecconv.formats.support.json_cells import output_names


def write_arrow(
    sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
) -> None:
    pa, names = pyarrow(), output_names(schema, options, sink.notes)
    fields = arrow_fields(schema, *names, options.fixed_size or schema.fixed_size)
    tables: Iterable[Any]
    tables = (_compacted(arrow_table(batch, fields), schema.columns) for batch in batches)
    as_stream = sink.filename is None or sink.filename.lower().endswith(".arrows")
    categorical = [name for name in schema.columns if "dictionary<" in str(fields.field(name).type)]
    if categorical and not as_stream:
        tables = _with_shared_categories(tables, fields, categorical, sink)
    try:
        _write(pa.ipc.new_stream if as_stream else pa.ipc.new_file, sink.stream, fields, tables)
    except (pa.ArrowException, UnicodeError) as error:
        remedy = "choose with --keep"
        if categorical and not as_stream:
            remedy += ", or write a stream (.arrows), in which each batch has its own categories"
        problem = f"Arrow cannot hold one of the other columns ({show(str(error), 200)})"
        raise sink.notes.error(f"{problem}; {remedy}") from None


def _write(new_writer: Any, stream: Any, fields: Any, tables: Iterable[Any]) -> None:
    writer = new_writer(stream, fields, options=pyarrow().ipc.IpcWriteOptions())
    for table in tables:
        writer.write(table)
    writer.close()  # not after an error: a pipe's reader would take the end mark for success


def _compacted(table: Any, names: Iterable[str]) -> Any:
    for name in names:
        chunks = [Compacted(chunk).array for chunk in table[name].chunks]
        table = _with_column(table, name, pyarrow().chunked_array(chunks, table[name].type))
    return table


def _with_shared_categories(
    tables: Iterable[Any], fields: Any, names: list[str], sink: Sink
) -> Iterator[Any]:
    """A file has one dictionary for a column, so the rows wait until all its values are known."""
    pa = pyarrow()
    known: dict[str, Any] = {}

    def recoded(table: Any) -> Any:
        for name in names:
            earlier = [known[name]] if name in known else []
            column = pa.chunked_array([*earlier, *table[name].chunks], table[name].type)
            with suppress(pa.ArrowException):  # the writer objects, unless they are all the same
                column = column.unify_dictionaries()
            known[name] = column.chunks[-1].slice(0, 0)
            own = pa.chunked_array(column.chunks[len(earlier) :], column.type)
            table = _with_column(table, name, own)
        return table

    def noted(table: Any) -> Any:
        recoded(table)
        return table

    with temporary_file(sink.scratch) as spool:
        _write(pa.ipc.new_stream, spool, fields, map(noted, filter(len, tables)))
        spool.seek(0)
        for batch in pa.ipc.open_stream(spool):
            yield recoded(pa.Table.from_batches([batch]))


def _with_column(table: Any, name: str, column: Any) -> Any:
    number = table.schema.get_field_index(name)
    return table.set_column(number, table.schema.field(number), column)
