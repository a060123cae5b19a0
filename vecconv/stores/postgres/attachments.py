"""All that a PostgreSQL table has or is, beyond what we would create."""

from vecconv.core.errors import show
from vecconv.core.store import Attachments
from vecconv.stores.postgres.catalog import PostgresTable
from vecconv.stores.postgres.types import is_written_type

# What DROP ... CASCADE would take, and whether only CASCADE would.
_DEPENDENTS = """
    , dependent(classid, objid, objsubid, deptype) AS (
        SELECT 'pg_class'::regclass::oid, %s, 0, 'i'::"char"
        UNION SELECT
            CASE WHEN ev_class IS NULL THEN d.classid ELSE 'pg_class'::regclass::oid END,
            coalesce(ev_class, d.objid), d.objsubid, d.deptype
        FROM dependent p JOIN pg_depend d ON (refclassid, refobjid) = (p.classid, p.objid)
            AND p.objsubid IN (0, refobjsubid)
        LEFT JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
            AND rulename = '_RETURN')
    SELECT CASE WHEN contype = 'f' THEN 'foreign key' ELSE o.type END,
        coalesce(o.name, regexp_replace(o.identity, '^for ', '')), bool_and(deptype = 'n')
    FROM dependent CROSS JOIN pg_identify_object(classid, objid, objsubid) o
    LEFT JOIN pg_constraint k ON classid = 'pg_constraint'::regclass AND k.oid = objid
    WHERE (classid, objid) <> ('pg_class'::regclass, %s)
    AND o.type NOT IN ('type', 'toast table', 'publication relation')
    AND (deptype <> 'i' OR o.type = 'sequence') AND o.schema IS DISTINCT FROM 'pg_toast'
    AND (contype = 'n' OR contype = 'p' AND conrelid = %s
        AND cardinality(conkey) = 1 AND NOT condeferrable) IS NOT TRUE
    GROUP BY 1, 2 ORDER BY 1, 2"""
_PROPERTIES = """
    SELECT what, name FROM pg_class c, LATERAL (VALUES
        ('row security', NULL, relrowsecurity OR relforcerowsecurity),
        ('the owner', pg_get_userbyid(relowner)::text, pg_get_userbyid(relowner) <> current_user),
        ('the partition key', pg_get_partkeydef(c.oid), relkind = 'p'),
        ('the storage settings', array_to_string(reloptions, ', '), reloptions IS NOT NULL),
        ('the TOAST settings', NULL,
            (SELECT reloptions IS NOT NULL FROM pg_class WHERE oid = c.reltoastrelid)),
        ('its tablespace', NULL, reltablespace <> 0 AND current_setting('default_tablespace')
            <> (SELECT spcname FROM pg_tablespace WHERE oid = reltablespace)),
        ('its access method', NULL, relkind = 'r' AND current_setting('default_table_access_method')
            <> (SELECT amname FROM pg_am WHERE oid = relam)),
        ('UNLOGGED', NULL, relpersistence = 'u'),
        ('its replica identity', NULL, relkind = 'r' AND relreplident <> 'd'),
        ('its type', reloftype::regtype::text, reloftype <> 0)
    ) AS p(what, name, is_set) WHERE c.oid = %s AND is_set
    UNION SELECT what || ' the column', attname::text
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid, LATERAL (VALUES
        ('NOT NULL on', attnotnull AND NOT EXISTS (SELECT FROM pg_index
            WHERE indrelid = attrelid AND indisprimary AND attnum = ANY(indkey))),
        ('the grants on', attacl IS NOT NULL),
        ('the comment on', col_description(attrelid, attnum) IS NOT NULL),
        ('the collation of', attcollation <> typcollation),
        ('the settings of', attstorage <> typstorage OR attstattarget >= 0
            OR attoptions IS NOT NULL OR to_jsonb(a) ->> 'attcompression' <> '')
    ) AS p(what, is_set) WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND is_set
    UNION SELECT 'the settings of the index', i.relname::text
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid WHERE indrelid = %s AND indisprimary
    AND (indisclustered OR indnatts > indnkeyatts OR reloptions IS NOT NULL)
    UNION SELECT 'its place in the table', inhparent::regclass::text
    FROM pg_inherits WHERE inhrelid = %s
    UNION SELECT 'its place in the extension', extname::text FROM pg_extension e JOIN pg_depend
    ON (classid, objid, refobjid, deptype) = ('pg_class'::regclass, %s, e.oid, 'e')
    UNION SELECT 'its place in the publication', pubname::text FROM pg_publication p
    WHERE p.oid IN (SELECT prpubid FROM pg_publication_rel WHERE prrelid = %s)
    OR %s IN (SELECT relid FROM pg_get_publication_tables(pubname::text))
    UNION SELECT 'its place in a subscription', NULL FROM pg_subscription_rel WHERE srrelid = %s
    UNION SELECT 'the security label', label FROM pg_seclabel
    WHERE (classoid, objoid) = ('pg_class'::regclass, %s)
    ORDER BY 1, 2"""
# A new table would get the default privileges, so one that was revoked counts too.
_GRANTS = """
    , own AS (SELECT relowner, relnamespace, relacl, acldefault('r', relowner) AS plain
        FROM pg_class WHERE oid = %s AND relkind IN ('r', 'p')),
    defaults AS (SELECT defaclnamespace, defaclacl FROM pg_default_acl, own
        WHERE (defaclrole, defaclobjtype) = (relowner, 'r')),
    given AS (SELECT (aclexplode(coalesce(relacl, plain))).* FROM own),
    fresh AS (
        SELECT (aclexplode(coalesce(
            (SELECT defaclacl FROM defaults WHERE defaclnamespace = 0), plain))).* FROM own
        UNION SELECT (aclexplode(defaclacl)).* FROM defaults, own
        WHERE defaclnamespace = relnamespace)
    SELECT DISTINCT 'the grants of',
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee)::text END
    FROM ((TABLE given EXCEPT TABLE fresh) UNION (TABLE fresh EXCEPT TABLE given)) AS differing
    ORDER BY 2"""


def attachments_of(table: PostgresTable) -> Attachments:
    own, dependents = table.own_description, table.facts(_DEPENDENTS)
    found: list[tuple[str, str | None]] = []
    if table.kind != "table":
        found.append((f"the {table.kind}", table.name))
    found += [("LangChain's collection", name) for name in langchain_collections(table).values()]
    found += [(f"the {kind}", name) for kind, name, _ in dependents]
    found += table.facts(_PROPERTIES) + table.facts(_GRANTS)
    if not own and table.facts("SELECT obj_description(%s, 'pg_class')")[0][0]:
        found.append(("its comment", None))
    names = tuple(what if name is None else f"{what} {show(name, 200)}" for what, name in found)
    kind = "type" if table.kind == "composite type" else table.kind
    cascade = " CASCADE" * any(needs_cascade for *_, needs_cascade in dependents)
    drop_command = f"DROP {kind.upper()} {table.sql}{cascade}"
    generated = tuple(name for name, column in table.columns.items() if column.is_generated)
    return Attachments(names, drop_command, _is_as_we_made_it(table), generated)


def _is_as_we_made_it(table: PostgresTable) -> bool:
    if not (own := table.own_description):
        return False
    keys = table.facts("""
        SELECT attname, conname FROM pg_constraint JOIN pg_attribute
        ON (attrelid, attnum) = (conrelid, conkey[1]) WHERE conrelid = %s AND contype = 'p'""")
    has_our_key = keys == [(own.key_name, f"{table.name}_pkey")] * bool(own.key_name)
    return has_our_key and all(map(is_written_type, table.columns.values()))


def langchain_collections(table: PostgresTable) -> dict[str, str]:
    """LangChain keeps them all in one table. These are the names of those with rows, by id."""
    names = PostgresTable(table.connection, table.schema, "langchain_pg_collection")
    if table.name != "langchain_pg_embedding" or "collection_id" not in table.columns:
        return {}
    query = f"SELECT DISTINCT collection_id::text FROM {table.sql} WHERE collection_id IS NOT NULL"
    ids = sorted(found for (found,) in table.connection.execute(query))
    query = "SELECT has_table_privilege(to_regclass(%s), 'SELECT')"
    known = {}
    if table.connection.execute(query, [names.sql]).fetchone()[0]:
        known = dict(
            table.connection.execute(f"SELECT uuid::text, name FROM {names.sql}").fetchall()
        )
    return {found: known.get(found) or found for found in ids}
