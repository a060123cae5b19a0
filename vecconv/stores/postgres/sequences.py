"""Keeping the sequences of serial and identity columns ahead of the rows that we add."""

from collections.abc import Collection

from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.stores.postgres.catalog import PostgresTable
from vecconv.stores.support.sql import quoted

_SEQUENCES = """
    SELECT DISTINCT attname, seqrelid, seqrelid::regclass::text, seqincrement, seqmin, seqmax,
        has_sequence_privilege(seqrelid, 'USAGE, SELECT'),
        has_sequence_privilege(seqrelid, 'UPDATE')
    FROM lineage JOIN pg_attribute ON attrelid = lineage.oid
    LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    JOIN pg_sequence ON seqrelid IN (
        SELECT refobjid FROM pg_depend WHERE (classid, objid, refclassid)
            = ('pg_attrdef'::regclass, d.oid, 'pg_class'::regclass)
        UNION SELECT objid FROM pg_depend WHERE (classid, refclassid, refobjid, refobjsubid)
            = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum))
    WHERE atttypid = ANY('{int2, int4, int8}'::regtype[]) AND NOT seqcycle"""


def sequence_updates(
    table: PostgresTable, rows: str, names: Collection[str], notes: Notes
) -> list[str]:
    """Statements that move them past these rows, and never back. No rollback undoes them."""
    updates = []
    for column, oid, name, step, least, most, may_read, may_set in table.facts(_SEQUENCES):
        if column not in names:
            continue
        value, furthest, before = quoted(column), *(("max", "<") if step > 0 else ("min", ">"))
        query = f"SELECT {furthest}({value}) FROM {rows} WHERE {value} BETWEEN {least} AND {most}"
        if (end := table.first_value(query)) is None:
            continue
        last = f"pg_sequence_last_value({oid})"  # null until the sequence is first used
        if may_read and table.first_value(f"SELECT NOT {last} {before} {end}"):
            continue
        if not (may_read and may_set):
            raise notes.error(
                f"the sequence of the column {show(column)} must move past the new rows, or the "
                f"next insert may fail; its owner can allow that: GRANT ALL ON SEQUENCE {name} TO "
                + table.first_value("SELECT quote_ident(current_user)")
            )
        is_behind = f"coalesce({last}, nextval({oid})) {before} {end}"
        updates.append(f"SELECT setval({oid}, {end}) WHERE {is_behind}")
    return updates
