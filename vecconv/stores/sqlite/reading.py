"""The rows of an SQLite table. This takes no Arrow, so that a plain table needs no extra."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from vecconv.cells.bad_rows import skip_or_refuse
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import listed, show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.choosing import (
    KeyCandidates,
    choose_key,
    choose_vector,
    is_like_vectors,
    refuse_stand_in,
)
from vecconv.formats.support.scanning import check_dim
from vecconv.stores.sqlite.catalog import Table, vector_candidates
from vecconv.stores.sqlite.vectors import Bits, vectors_for, vectors_in
from vecconv.stores.support.sql import quoted
from vecconv.streams.text import undecodable


class TableReader:
    """Columns go by their stored names here, and by those that they were given in the schema."""

    def __init__(
        self, connection: Any, table: Table, options: ReadOptions, notes: Notes, dim: int | None
    ) -> None:
        """`dim` is that of the rows to be written, which an empty plain table takes on."""
        self._connection, self._table = connection, table
        self._given = {name: table.description.renamed.get(name, name) for name in table.types}
        self.stored = {given: name for name, given in self._given.items()}
        self._options = options = table.description.chosen(options, self.stored)
        self._sample = sample = table.sample(connection)
        self._assumed_dim = None if table.is_vec0 or any(sample.values()) else dim
        self.vector = self._choose_vector(notes)
        self.vectors = (
            vectors_for(table.types[self.vector], self._assumed_dim, options)
            if self._assumed_dim
            else vectors_in(table, self.vector, sample, options, notes)
        )
        asked = options.key and self.stored.get(options.key, options.key)
        self.key = choose_key(notes, asked, self._key_candidates(), "column")
        self._others = [name for name in table.types if name not in (self.key, self.vector)]

    def reading(self, source: Source, after_rowid: int | None = None) -> Reading:
        table, key = self._table, self.key
        check_dim(source, self.vectors.dim, f"column {show(self.vector)}")
        rest = f"FROM {table.sql}" + f" WHERE rowid > {after_rowid}" * bool(after_rowid)
        ((rows,),) = self._connection.execute(f"SELECT count(*) {rest}")
        metric, is_bits = table.metrics.get(self.vector), isinstance(self.vectors, Bits)
        schema = Schema(
            self.vectors.dim,
            self.vectors.dtype,
            has_keys=key is not None,
            rows=rows,
            rows_certain=True,
            integer_keys=key is not None and self._kinds(key) == {int},
            columns=tuple(self._given[name] for name in self._others),
            key_name=key and self._given[key],
            vector_name=self._given[self.vector],
            metric=None if is_bits else metric,
            bits=table.widths[self.vector] if is_bits else None,
        )
        reading = Reading(schema, self._batches(source, schema, rest), rows)
        return table.description.restored(reading, source.notes)

    def _choose_vector(self, notes: Notes) -> str:
        asked, table = self._options.vector, self._table
        if asked in self.stored:
            return self.stored[asked]
        sample = {name: cells for name, cells in self._sample.items() if name != self._options.key}
        named = list(filter(is_like_vectors, sample)) if self._assumed_dim else []
        if not (candidates := list(table.widths) or vector_candidates(sample) or named):
            raise notes.error(
                f"found no column of bytes or of JSON lists in the first rows, "
                f"among {listed(table.types, 30)}; name it with --vector NAME"
            )
        chosen = choose_vector(notes, asked, candidates, "column")
        refuse_stand_in(notes, [chosen], [name for name in table.types if name != chosen])
        return chosen

    def _kinds(self, name: str) -> set[type]:
        declared = int if "int" in self._table.types[name] else str
        return set(map(type, self._sample[name])) or {declared}

    def _key_candidates(self) -> KeyCandidates:
        kinds = {name: self._kinds(name) for name in self._table.types if name != self.vector}
        encoded = self._table.description.encoded
        texts = [n for n, kind in kinds.items() if kind == {str} and self._given[n] not in encoded]
        unusable = {name: "floats" for name, kind in kinds.items() if float in kind}
        return KeyCandidates(texts, [n for n in kinds if n not in (*texts, *unusable)], unusable)

    def _batches(self, source: Source, schema: Schema, rest: str) -> Iterator[Batch]:
        kept, encoded = self._options.kept_columns, self._table.description.encoded
        others = [n for n in self._others if kept is None or self._given[n] in kept]
        others = others if source.wants_columns else []
        selected = [quoted(self.vector), "0" if self.key is None else quoted(self.key)]
        # A column that is declared as JSON turns the text of a number into that number.
        selected += [
            f"CAST({quoted(n)} AS TEXT)" if self._given[n] in encoded else quoted(n) for n in others
        ]
        sizes = (len(v) for n in others for v in self._sample[n][:1] if isinstance(v, str | bytes))
        size = max(1, min(source.batch_rows(schema), BATCH_BYTES // (1 + sum(sizes))))
        cursor = self._connection.execute(f"SELECT {', '.join(selected)} {rest}")
        first, good, limit = 0, 0, self._options.limit
        while page := list(islice(cursor, size)):
            cells, given_keys, *columns = zip(*page, strict=True)
            faults: dict[int, str] = {}
            keys = self._keys(given_keys, faults) if schema.has_keys else None
            vectors = self.vectors.read(cells, faults)
            for count, row in enumerate(sorted(faults)):
                place = f"row {first + row + 1}" + (
                    f", key {show(keys[row])}" if keys and keys[row] else ""
                )
                if limit is None or good + row - count < limit:
                    skip_or_refuse(source, self._options, faults[row], place, [good + row - count])
            named = {
                self._given[n]: _without(c, faults) for n, c in zip(others, columns, strict=True)
            }
            first, good = first + len(page), good + len(vectors)
            yield Batch(vectors, keys and _without(keys, faults), named)

    def _keys(self, cells: tuple[Any, ...], faults: dict[int, str]) -> list[str]:
        keys, options = list(map(str, cells)), self._options
        for row, cell in enumerate(cells) if set(map(type, cells)) - {str, int} else ():
            if isinstance(cell, bytes):
                try:
                    keys[row] = cell.decode(options.encoding, options.encoding_errors)
                except UnicodeError as error:
                    faults[row] = f"the key is {undecodable(error, options)}"
            elif not isinstance(cell, str | int):
                found, keys[row] = "null" if cell is None else f"the float {cell}", ""
                faults[row] = f"the key in the column {show(self.key or '')} is {found}"
        return keys


def _without(cells: Any, faults: dict[int, str]) -> list[Any]:
    return [cell for row, cell in enumerate(cells) if row not in faults] if faults else list(cells)
