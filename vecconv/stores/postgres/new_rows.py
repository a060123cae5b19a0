"""Adding or replacing the rows of a PostgreSQL table that stays."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from vecconv.core.batch import Batch
from vecconv.core.errors import VecconvError, counted, listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes
from vecconv.stores.postgres.attachments import attachments_of, langchain_collections
from vecconv.stores.postgres.catalog import VECTOR_TYPES
from vecconv.stores.postgres.reading import read_table
from vecconv.stores.postgres.references import references_to
from vecconv.stores.postgres.sequences import sequence_updates
from vecconv.stores.postgres.types import arrow_type
from vecconv.stores.postgres.writing import Copy
from vecconv.stores.support.description import StoredDescription
from vecconv.stores.support.sql import quoted, quoted_list, respelt_key, written_names

_SPELT_MANY_WAYS = ("numeric", "interval", "timetz")
_INSTEAD = "write to another --collection-name, or delete the rows that should go and use --append"


class NewRows(Copy):
    """Binary COPY converts nothing, so the rows pass through a table of our own types."""

    def write(self, batches: Iterable[Batch]) -> None:
        table, schema = self._table, self._schema
        vectors = table.columns[schema.vector_name or ""]
        if vectors.type not in (*VECTOR_TYPES, "bit", "_float4"):
            raise self._notes.error(
                f"the table keeps its vectors as {vectors.type_sql}, and only vector, halfvec, bit "
                "and real[] can be written; write to another --collection-name, or drop it first: "
                + attachments_of(table).drop_command
            )
        self._refuse_table()
        own = (name for name in schema.columns if name in table.vectors)
        self._vector_types = {name: table.columns[name].type for name in own}
        draft, names = f"pg_temp.{self._draft}", written_names(schema)
        self._count = self._load(draft, table.description, batches, json_type="text")
        self._names = [name for name in names if not table.columns[name].is_generated]
        for name in self._names:
            self._refuse_changed_values(name, draft)
        values = ", ".join(f"{self._converted(name)} AS {quoted(name)}" for name in names)
        self._rows = f"(SELECT {values} FROM {draft}) given"
        self._updates = sequence_updates(table, self._rows, self._names, self._notes)
        self._place_rows()
        for name in names:
            if name not in self._names:
                self._refuse_other_generated_values(name)
        self._run(f"DROP TABLE {draft}")

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        is_ours = "WHERE xmin = pg_current_xact_id()::xid" * (self._table.kind == "table")
        return read_table(self._table, source, options, is_ours)

    def commit(self) -> None:
        self._run("; ".join(["SET CONSTRAINTS ALL IMMEDIATE", *self._updates]))
        super().commit()

    def _refuse_table(self) -> None:
        table, key = self._table, self._schema.key_name
        if not (self._schema.has_keys and table.hides_rows):
            return
        unique = table.facts("""
            SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid
            AND attnum = ANY(indkey) WHERE indrelid = %s AND indisunique AND indpred IS NULL""")
        if (key,) not in unique:
            raise self._notes.error(
                "row security may hide rows that have these keys already; connect as a role with "
                f"BYPASSRLS, or give the column {show(key or '')} a unique index"
            )

    def _place_rows(self) -> None:
        self._refuse_dropped_rows(self._insert())

    def _insert(self, where: str = "") -> int:
        names = quoted_list(self._names)
        statement = f"INSERT INTO {self._table.sql} ({names}) OVERRIDING SYSTEM VALUE"
        return int(self._run(f"{statement} SELECT {names} FROM {self._rows} {where}").rowcount)

    def _refuse_dropped_rows(self, written: int) -> None:
        table, dropped = self._table, self._count - written
        query = "SELECT 1 FROM tree JOIN pg_class USING (oid) WHERE relhastriggers OR relhasrules"
        if self._schema.has_keys and table.facts(query) and not table.hides_rows:
            # A trigger may also move a row to a child, or delete it afterwards.
            is_there = self._is_in(f"{table.sql} stored", [self._schema.key_name or ""])
            dropped = table.first_value(f"SELECT count(*) FROM {self._rows} WHERE NOT {is_there}")
        if dropped:
            raise self._notes.error(
                f"a trigger or a rule of the table drops {dropped:,} of the {self._count:,} new "
                "rows, so nothing was written; leave those out, or write to another "
                "--collection-name"
            )

    @staticmethod
    def _is_in(rows: str, names: Iterable[str]) -> str:
        return f"EXISTS (SELECT FROM {rows} WHERE {_match(names)})"

    def _converted(self, name: str) -> str:
        """The draft's value in the column's type, less its modifier."""
        table, value = self._table, quoted(name)
        column, kind = table.columns[name], self._schema.column_types.get(name)
        if name in self._vector_types:
            return value
        is_array = kind is not None and kind.num_fields and name not in table.description.encoded
        if is_array or name in table.description.json_columns:
            # It was sent as jsonb, after a byte for the version, but jsonb would lose -0.0.
            value = f"substr({value}, 2)"
        if is_array:
            items = f"ARRAY(SELECT json_array_elements_text({value}::json))"
            value = f"(CASE WHEN {value} IS NOT NULL THEN {items} END)"
        return f"{value}::{column.type_sql}"

    def _refuse_changed_values(self, name: str, draft: str) -> None:
        """PostgreSQL rounds and cuts a value to fit its column, and says nothing."""
        column, given = self._table.columns[name], self._converted(name)
        stored, text = f"{given}::{column.declared_sql}", quoted(name)
        if (
            column.type in ("json", "jsonb")
            or name in self._table.vectors
            or name == self._schema.vector_name
        ):
            return
        if column.type == "money":
            amount = f"CASE WHEN {text} ~ '^-?[0-9]+([.][0-9]+)?$' THEN {text}::numeric END"
            differs = f"coalesce({stored}::numeric <> {amount}, {stored}::text <> {text})"
        elif arrow_type(column) is None and column.type not in _SPELT_MANY_WAYS:
            differs = f'{stored}::text <> {text}::text COLLATE "C"'
        elif column.modifier >= 0:
            differs = f"{stored} <> {given}"
        else:
            return
        shown = f"{given if arrow_type(column) else text}::text, {stored}::text"
        if row := self._run(f"SELECT {shown} FROM {draft} WHERE {differs} LIMIT 1").fetchone():
            raise self._notes.error(
                f"the column {show(name)} is a {column.declared_sql}, which would store "
                f"{show(row[0], 80)} as {show(row[1], 80)}: it is too long, too precise or spelt "
                "otherwise; change the value or the column's type"
            )

    def _refuse_other_generated_values(self, name: str) -> None:
        table, value = self._table, quoted(name)
        query = f"SELECT {value}::text FROM {self._rows} WHERE {value} IS NOT NULL EXCEPT ALL "
        if other := table.first_value(f"{query} SELECT {value}::text FROM {table.sql} LIMIT 1"):
            raise self._notes.error(
                f"the table generates the column {show(name)}, and not as {show(other, 80)}; "
                "leave it out with --keep"
            )


class Refill(NewRows):
    """By DELETE, as TRUNCATE would hold up readers and train an IVFFlat index on no rows."""

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        if len(written_names(self._schema)) < len(self._table.columns):  # some are generated
            options = replace(options, keep=self._schema.columns)
        return read_table(self._table, source, options)

    def _refusal(self, reason: str, remedy: str = _INSTEAD) -> VecconvError:
        name = show(self._table.name, 200)
        return self._notes.error(f"cannot replace the rows of {name}: {reason}; {remedy}")

    def _refuse_table(self) -> None:
        table = self._table
        if table.kind != "table":
            drop = attachments_of(table).drop_command
            remedy = f"write to another --collection-name, or drop it first: {drop}"
            raise self._refusal(f"it is a {table.kind}", remedy)
        if table.hides_rows:
            remedy = f"connect as a role with BYPASSRLS, {_INSTEAD}"
            raise self._refusal("row security may hide some from this role", remedy)

    def _place_rows(self) -> None:
        table = self._table
        self._lock("EXCLUSIVE")  # readers go on, and see the old rows
        self._refuse_others_rows()
        changes = self._net_changes()
        if key := self._referenced_key():
            written = sum(self._merge_by(key, f"NOT {self._is_in(self._rows, key)}"))
        else:
            self._run(f"DELETE FROM {table.sql}")
            self._refuse_extra_rows(0)
            written = self._insert()
        self._refuse_side_effects(written, self._count, changes)
        self._update_description()

    def _refuse_side_effects(self, written: int, rows: int, changes: dict[str, int]) -> None:
        self._refuse_dropped_rows(written)
        self._run("SET CONSTRAINTS ALL IMMEDIATE")  # so that deferred triggers have run too
        self._refuse_extra_rows(rows)
        if shrunk := self._shrunk_since(changes):
            raise self._refusal(f"a trigger or a rule would delete rows of {listed(shrunk)}")

    def _refuse_others_rows(self) -> None:
        table = self._table
        children = table.facts("""
            SELECT oid::regclass::text FROM tree JOIN pg_class USING (oid)
            WHERE oid <> %s AND NOT relispartition ORDER BY 1""")
        query = f"SELECT true FROM {table.sql} WHERE tableoid <> {table.oid} LIMIT 1"
        if children and table.first_value(query):
            names = listed([name for (name,) in children])
            raise self._refusal(f"they include those of the tables that inherit from it, {names}")
        if collections := langchain_collections(table):
            ids = self._run(f"SELECT DISTINCT collection_id::text FROM {self._rows}").fetchall()
            if lost := [name for found, name in collections.items() if (found,) not in ids]:
                raise self._refusal(f"LangChain's other collections would go: {listed(lost)}")

    def _referenced_key(self) -> list[str]:
        """Rows that others refer to are updated, as deleting them would cascade or fail."""
        references = references_to(self._table)
        for reference in references:
            origin = f"the table {show(reference.origin.name, 200)}"
            if reference.origin.hides_rows:
                raise self._refusal(f"{origin} refers to it, and row security may hide its rows")
            is_lost = self._is_lost([*references[0].columns, *reference.columns], reference.columns)
            query = f"SELECT count(*) FROM {reference.rows_sql} WHERE {is_lost}"
            if orphans := self._table.first_value(query):
                raise self._refusal(
                    f"{counted(orphans, 'row')} of {origin} would lose what the foreign key "
                    f"{show(reference.name, 200)} refers to"
                )
        return references[0].columns if references else []

    def _is_lost(self, names: list[str], referred: list[str]) -> str:
        """The condition that a stored row will not be there with these values."""
        is_given = set(names) <= set(written_names(self._schema))
        return f"NOT {self._is_in(self._rows, names)}" if is_given else "true"

    def _merge_by(self, key: list[str], is_gone: str) -> tuple[int, int]:
        """Delete, update and insert. It gives the counts of the last two."""
        table = self._table
        self._run(f"DELETE FROM {table.sql} stored WHERE {is_gone}")
        names = [quoted(name) for name in self._names if name not in key]
        values = ", ".join(f"{name} = given.{name}" for name in names)
        is_given = self._is_in(self._rows, key)
        kept = table.first_value(f"SELECT count(*) FROM {table.sql} stored WHERE {is_given}")
        statement = f"UPDATE {table.sql} stored SET {values} FROM {self._rows} WHERE {_match(key)}"
        if self._run(statement).rowcount != kept:
            raise self._refusal("a trigger or a rule keeps some of the old ones")
        return int(kept), self._insert(f"WHERE NOT {self._is_in(f'{table.sql} stored', key)}")

    def _refuse_extra_rows(self, expected: int) -> None:
        if self._table.first_value(f"SELECT count(*) FROM {self._table.sql}") > expected:
            raise self._refusal("a trigger or a rule keeps some of the old ones, or adds others")

    def _update_description(self) -> None:
        old = self._table.own_description or StoredDescription()
        if (new := old.refilled(self._schema, self._notes)) != old:
            self._describe(self._table, new)


class Merge(Refill):
    """A refill of only some keys."""

    read_back = NewRows.read_back

    def merge(self, changes: Changes) -> None:
        self._key, self._deleted = self._schema.key_name or "", len(changes.deleted)
        gone, kind = f"pg_temp.{self._draft}_gone", self._table.columns[self._key].type_sql
        self._run(f"CREATE TABLE {gone} (key {kind}) ON COMMIT DROP")
        with self._table.connection.cursor().copy(f"COPY {gone} FROM STDIN") as copy:
            for key in changes.deleted:
                copy.write_row([key])
        self._is_gone = f"stored.{quoted(self._key)} IN (TABLE {gone})"
        self.write(chain(changes.changed, changes.added))

    def _is_lost(self, names: list[str], referred: list[str]) -> str:
        key = [self._key]
        names = [*key, *(name for name in referred if name in self._names)]
        is_altered = f"{self._is_in(self._rows, key)} AND NOT {self._is_in(self._rows, names)}"
        return f"{self._is_gone} OR {is_altered}"

    def _place_rows(self) -> None:
        table, key, count = self._table, [self._key], f"SELECT count(*) FROM {self._table.sql}"
        self._lock("EXCLUSIVE")
        self._refuse_respelt_keys()
        if self._deleted:
            self._refuse_others_rows()
        self._referenced_key()
        self._refuse_own_orphans()
        rows, changes = table.first_value(count) - self._deleted, self._net_changes()
        changed, added = self._merge_by(key, self._is_gone)
        self._refuse_side_effects(changed + added, rows + self._count - changed, changes)
        if table.first_value(count) < rows + self._count - changed:
            raise self._refusal("a trigger or a foreign key would delete further rows of it")

    def _refuse_own_orphans(self) -> None:
        """ON DELETE SET NULL would alter a row that is not written again."""
        key = quoted(self._key)
        for reference in references_to(self._table, with_own=True) if self._deleted else ():
            if reference.origin.oid == self._table.oid:
                is_left = f"NOT {self._is_gone.replace('stored.', 'origin.', 1)}"
                if set(reference.own_columns) <= set(self._names):
                    is_left += (
                        f" AND NOT EXISTS (SELECT FROM {self._rows} WHERE {key} = origin.{key})"
                    )
                query = f"SELECT FROM {reference.rows_sql} WHERE {self._is_gone} AND {is_left}"
                if self._run(f"{query} LIMIT 1").rowcount:
                    name = show(reference.name, 200)
                    raise self._refusal(f"a row would lose what the foreign key {name} refers to")

    def _refuse_respelt_keys(self) -> None:
        """Under citext, numeric or a collation, a key that seemed new may be a stored row's."""
        given, stored = (f"{side}.{quoted(self._key)}::text" for side in ("given", "stored"))
        rows = f"{self._rows} JOIN {self._table.sql} stored ON {_match([self._key])}"
        query = f'SELECT {given} FROM {rows} WHERE {given} <> {stored} COLLATE "C"'
        if found := self._run(f"{query} LIMIT 1").fetchone():
            raise self._notes.error(respelt_key(*found))


def _match(names: Iterable[str]) -> str:
    return " AND ".join(f"stored.{name} = given.{name}" for name in map(quoted, names))
