"""Choosing the one table of a plain pg_dump to read, and reading it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from vecconv.cells.keys import are_integer_ids
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pgvector.bits import as_bits
from vecconv.formats.pgvector.converters import converter_by_look, converter_for
from vecconv.formats.pgvector.copy_format import SPARSEVEC
from vecconv.formats.pgvector.dump_tables import Dump, DumpedTable
from vecconv.formats.pgvector.layout import layout_around, vector_place
from vecconv.formats.pgvector.sample import texts_of
from vecconv.formats.pgvector.sql import TableName
from vecconv.formats.pgvector.text_rows import TextRows
from vecconv.formats.support.scanning import check_dim
from vecconv.roles.fields import Declared, Kind
from vecconv.roles.names import is_meant_as_key
from vecconv.streams.text import as_utf8


class DumpReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        if source.peek(5) == b"PGDMP":
            raise source.error(
                "this is an archive in pg_dump's custom format; "
                "make it plain SQL with 'pg_restore -f dump.sql FILE'"
            )
        self._source, self._options = source, options
        self._data, self._start = as_utf8(source, options)
        self._dump = Dump(self._data, self._start, options)
        self._choices: list[str] = []
        self._unread: dict[str, str] = {}
        """Tables with other kinds of vectors, each with what to do about it."""
        self._tables = self._offered(self._dump)

    def read(self) -> Reading:
        if (table := next(self._tables, None)) is None:
            raise self._no_table()
        # pg_dump declares all its tables before any rows, unless it dumps only the data.
        awaits_others = any(self._is_asked(*column) for column in self._dump.awaited_vectors())
        in_doubt = awaits_others or not table.types
        if in_doubt and self._data.size is not None:
            self._refuse_several(self._offered(Dump(self._data, self._start, self._options)))
            in_doubt = False
        elif awaits_others:
            self._refuse_several(chain([table], self._tables))
            raise self._source.error(
                "other tables are declared with vectors, but turned out to have no rows, and a "
                f"stream is read only once; pass --vector {show(self._paths(table)[0], 200)}"
            )
        rows = self._rows(table)

        def batches() -> Iterator[Batch]:
            count = 0
            for batch in rows.batches(table.lines):
                count += len(batch)
                if count == self._options.limit:  # so nothing will be asked for after this
                    self._refuse_several(chain([table], self._tables if in_doubt else ()))
                    yield batch
                    return
                yield batch
            self._refuse_several(chain([table], self._tables))
            if self._unread and self._options.vector is None:
                names = listed(self._unread)
                self._source.notes.warn(f"the sparsevec or bit vectors of {names} were not read")

        return Reading(rows.schema, batches())

    def _offered(self, dump: Dump) -> Iterator[DumpedTable]:
        for table in dump:
            self._choices += (".".join((*table.name, column)) for column in table.vectors())
            if self._paths(table):
                yield table
            elif not table.vectors() and (bits := table.bit_columns()):
                path = show(".".join((*table.name, max(bits, key=bits.__getitem__))), 200)
                problem = f"PostgreSQL's bit is read from a dump only if named: --vector {path}"
                self._unread[".".join(table.name)] = problem
            elif not table.vectors() and table.is_sparse():
                self._unread[".".join(table.name)] = SPARSEVEC

    def _is_asked(self, table: TableName, column: str) -> bool:
        parts = (*table, column)
        return self._options.vector in (None, *(".".join(parts[at:]) for at in range(len(parts))))

    def _asked(self, table: DumpedTable) -> list[str]:
        """Bits count only by name, as they are often flags."""
        names = [*table.vectors(), *(table.bit_columns() if self._options.vector else ())]
        return [name for name in names if self._is_asked(table.name, name)]

    def _paths(self, table: DumpedTable) -> list[str]:
        return [".".join((*table.name, column)) for column in self._asked(table)]

    def _refuse_several(self, tables: Iterable[DumpedTable]) -> None:
        found = list(map(self._paths, tables))
        if len(found) > 1:
            paths = list(chain.from_iterable(found))
            remedy = "choose with --vector TABLE.COLUMN"
            if len(set(paths)) < len(paths):
                remedy = "as names repeat, dump one database at a time"
            problem = f"more than one table has vectors: {listed(paths, 100)}"
            raise self._source.error(f"{problem}; {remedy}")

    def _no_table(self) -> VecconvError:
        asked = self._options.vector or ""
        unread = [t for t in self._unread if asked.rpartition(".")[0] in (t, t.partition(".")[2])]
        if table := next(iter(unread or (() if self._choices else self._unread)), None):
            return self._source.error(self._unread[table], f"table {show(table, 200)}")
        if self._choices:
            return self._source.error(
                f"has no column {show(asked, 200)} with vectors; "
                f"those that have: {listed(self._choices, 100)}"
            )
        if self._dump.has_inserts:
            return self._source.error(
                "this dump has its rows as INSERT statements, which are not read; "
                "run pg_dump without --inserts, --column-inserts or --rows-per-insert"
            )
        return self._source.error(
            "this SQL dump has no COPY block with rows of a vector or halfvec column"
        )

    def _rows(self, table: DumpedTable) -> TextRows:
        notes, names, options = self._source.notes, table.columns, self._options
        kinds = {names.index(name): Kind.FLOATS for name in self._asked(table)}
        declared: Declared | None = "vector" if table.types else None
        place = vector_place(names, kinds, replace(options, vector=None), notes, declared)
        bits = table.bit_columns().get(vector := names[place])
        check_dim(
            self._source,
            dim := bits or self._options.width or table.width(vector),
            f"column {show(vector)}",
        )
        converters = {
            at: converter_for(table.types[name])
            if name in table.types
            else converter_by_look(texts_of(table.fields(name)))
            for at, name in enumerate(names)
            if at != place
        }
        is_whole = len(table.sample.columns) == len(names)
        cells = {
            at: table.sample.cells(at, convert, is_meant_as_key(names[at], options.key))
            if is_whole
            else []
            for at, convert in converters.items()
        }
        layout = layout_around(place, names, cells, options, notes)
        schema = Schema(
            dim,
            table.sample.dtype(place, dim, options),
            has_keys=layout.key is not None,
            integer_keys=layout.key is not None and are_integer_ids(cells[layout.key]),
            columns=layout.other_names,
            key_name=None if layout.key is None else names[layout.key],
            text_name=layout.text_name,
            vector_name=vector,
        )
        schema = as_bits(schema, bits) if bits else schema
        return TextRows(self._source, self._options, layout, schema, converters)
