"""A folder of one matrix, and of files with an entry for each of its rows or keys."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from vecconv.cells.keys import are_integer_ids
from vecconv.core.batch import VECTOR_NAME, Batch
from vecconv.core.column import take, type_of, values_of
from vecconv.core.context import Context
from vecconv.core.errors import LossError, VecconvError, counted, listed
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.formats.registry import format_written_as
from vecconv.reading.folders.assembly import completed, file_named, for_matrix, open_choice
from vecconv.reading.folders.ignored import (
    has_rows,
    header_of,
    is_matrix,
    is_named_for_entries,
    kind_of_file,
    may_have_entries,
)
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.inputs import Assembly, InputHeader, Inputs, Shard
from vecconv.reading.key_file import with_key_file
from vecconv.reading.lining_up import LinedUp
from vecconv.reading.one_input import open_input
from vecconv.reading.plain_file import PlainTable, as_labels, read_tables
from vecconv.roles import names
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import SAMPLED_ROWS, Field, Kind
from vecconv.roles.vector import NoVectors
from vecconv.streams.storage import status_of


def matrix_inputs(inputs: Inputs, notes: Notes) -> Inputs | None:
    """None if the files are shards."""
    chosen = file_named(inputs.files, inputs.options.vector)
    options = for_matrix(inputs.options, **{"vector": None} if chosen else {})
    reader = replace(inputs, options=options, format_name=None)
    headers = {
        file.relative: header_of(reader.only(file), tries_json=True) for file in inputs.files
    }
    opened = {n: h for n, h in headers.items() if isinstance(h, InputHeader)}
    sure = [h for h in opened.values() if is_matrix(h)]
    bare = [h for h in opened.values() if h.format and h.format.name in ("faiss", "npy")]
    sure = sure or [h for h in bare if h.schema.dtype.kind == "f" and h.schema.dim > 1]
    shapes = {(h.schema.dim, h.schema.dtype.kind) for h in sure}
    alike = [n for n, h in opened.items() if (h.schema.dim, h.schema.dtype.kind) in shapes]
    matrices = [file for file in inputs.files if file.relative in alike]
    others = [file for file in inputs.files if file not in matrices and file is not chosen]
    if not (matrices and (chosen or not any(_is_shard(f, headers, matrices) for f in others))):
        return None

    if options.vector is not None and all(opened[file.relative] in bare for file in matrices):
        raise open_choice(inputs.name, matrices)

    def with_others(matrix: Shard) -> Inputs:
        assembly = Assembly(tuple(file.location for file in others), options, _with_entries)
        return replace(inputs, files=(matrix,), assembly=assembly)

    if chosen or len(matrices) == 1:
        return with_others(chosen or matrices[0]) if chosen or others else None
    indexes = [f for f in matrices if getattr(opened[f.relative].format, "name", "") == "faiss"]
    # Programs often save the same vectors twice: in an index, and in an array or among the texts.
    full = [f for f in matrices if opened[f.relative].schema.columns]
    has_texts = len(full) == 1 and is_named_for_entries(split_suffix(full[0].relative)[0])
    is_indexed = len(indexes) == 1 or has_texts
    if is_indexed and len(full) < 2:
        schemas = {file.relative: opened[file.relative].schema for file in matrices}
        worth = {name: (own.has_keys, own.dtype.itemsize) for name, own in schemas.items()}
        best = max([*indexes, *matrices], key=lambda file: worth[file.relative])
        best = full[0] if full else best
        copies = [file for file in matrices if file is not best]
        if all(_are_equal(reader.only(best), reader.only(file)) for file in copies):
            notes.remark(f"{copies[0].relative} has the same vectors as {best.relative}")
            return with_others(best)
    quiet = Context(Notes("", quiet=True))
    counts = {opened[file.relative].schema.rows for file in matrices}
    counts -= {None, 1}
    if is_indexed or (counts and counts & {t.rows for t in _read(with_others(matrices[0]), quiet)}):
        raise open_choice(inputs.name, matrices)
    return None


def _is_shard(
    file: Shard, headers: dict[str, InputHeader | VecconvError], matrices: Sequence[Shard]
) -> bool:
    """A damaged shard, or one of another width, must not pass for a file of texts."""
    header, kind = headers[file.relative], kind_of_file(file)
    if not may_have_entries(kind):
        return format_written_as(kind) is not None
    is_named = is_named_for_entries(split_suffix(file.relative)[0])
    if kind not in map(kind_of_file, matrices):
        return isinstance(header, VecconvError) and not is_named and has_rows(file)
    if isinstance(header, InputHeader):
        return header.schema.has_keys or (header.schema.rows != 1 and header.schema.dim > 1)
    return not (isinstance(header, NoVectors) or kind == ".npy" or is_named)


@contextmanager
def _rows_of(inputs: Inputs) -> Iterator[Reading]:
    with Context(Notes("", quiet=True)) as context:
        opened = open_input(inputs, context)
        yield with_key_file(opened.reading, opened.keys, inputs.options)


def _are_equal(best: Inputs, copy: Inputs) -> bool:
    with _rows_of(best) as one, _rows_of(copy) as other:
        rows = ((row for batch in r.batches for row in batch.vectors) for r in (one, other))
        is_bare = not (other.schema.has_keys or other.schema.columns)
        is_bare = is_bare and other.schema.dtype.kind == "f"
        return is_bare and all(
            a is not None and b is not None and np.array_equal(a.astype(b.dtype), b)
            for a, b in zip_longest(*rows)
        )


def _read(inputs: Inputs, context: Context, rows: int | None = None) -> list[PlainTable]:
    assert inputs.assembly is not None
    found, matrix = [], inputs.files[0]
    for file in inputs.assembly.files:
        stem, kind = split_suffix(file.filename)[0], kind_of_file(Shard(file, file.filename))
        try:
            if may_have_entries(kind):
                found += read_tables(file, rows, inputs.options, context)
        except VecconvError as error:
            is_meant = stem == split_suffix(matrix.relative)[0] or is_named_for_entries(stem)
            is_meant |= isinstance(error, LossError)
            if is_meant or kind in (".npy", ".npz", ".parquet", ".feather", ".arrow"):
                raise
    return found


def _count_and_keys(reading: Reading, inputs: Inputs) -> tuple[int, list[str] | None]:
    """Rows that are skipped count too. Only a matrix that does not state both is read for this."""
    assert inputs.assembly is not None
    schema = reading.schema
    if schema.rows is not None and schema.rows_certain and not schema.has_keys:
        return schema.rows, None
    with _rows_of(replace(inputs, options=inputs.assembly.options, assembly=None)) as again:
        keys, rows = dict[int, str](), 0
        for batch in again.batches:
            rows += len(batch)
            keys.update((batch.source_row(at), key) for at, key in enumerate(batch.keys or ()))
        rows += again.origin.skipped_rows
    return rows, [keys.get(row, "") for row in range(rows)] if schema.has_keys else None


def _with_entries(reading: Reading, inputs: Inputs, context: Context) -> Reading:
    assert inputs.assembly is not None
    schema, options, notes = reading.schema, inputs.options, context.notes.about(inputs.name)
    files, likely = inputs.assembly.files, schema.rows or reading.estimated_rows or 0
    has_room = any(8 * (getattr(status_of(file), "size", 0) or 0) >= likely for file in files)
    rows, keys = _count_and_keys(reading, inputs) if has_room else (0, None)
    tables, found = _read(inputs, context, rows) if has_room else [], LinedUp(rows, keys, notes)
    found.add(tables)
    for table in (one for one in tables if one.file not in found.files and one.labels is None):
        is_ids = all(map(names.is_id, table.columns))
        if options.key is None and not schema.has_keys and is_ids and not found.files:
            raise notes.error(
                f"{table.file} has {counted(table.rows, 'id')}, but there are {rows:,} vectors; "
                "to read those without it, pass --key ''"
            )
    if unread := [file.filename for file in files if file.filename not in found.files]:
        is_odd = any(is_named_for_entries(split_suffix(name)[0]) for name in unread)
        (notes.warn if is_odd else notes.remark)(
            f"passed over {counted(len(unread), 'file')} without an entry for each row "
            f"({'such as ' * (len(unread) > 1)}{unread[0]})"
        )
    if not found.files:
        return reading
    notes.remark(f"put together from {listed([inputs.files[0].relative, *found.files])}")
    taken = {*schema.columns, schema.vector_name or VECTOR_NAME}
    taken |= {schema.key_name or "id"} if schema.has_keys else set()
    columns = {f"document.{n}" if n in taken else n: c for n, c in found.columns.items()}
    present = np.flatnonzero(found.has_entry)[:SAMPLED_ROWS]
    fields = [Field(("",), Kind.FLOATS, lambda _: (), "vector")]
    for name, column in columns.items():
        declared = "key" if name == found.key_name else None
        fields.append(Field.of_cells((name,), values_of(take(column, present)), declared=declared))
    # Keys of the matrix's own stay, unless they only lead to others.
    keeps_keys = schema.has_keys and not (found.key_name or options.key in columns)
    asked = {"key": "" if keeps_keys or options.keys_file else options.key, "vector": None}
    asked["text"] = None if options.text in schema.columns else options.text
    roles = choose_roles(fields, replace(options, keep=None, **asked), notes)  # type: ignore[arg-type]
    added = {field.name: columns[field.name] for field in roles.columns}
    facts = {"text_name": schema.text_name or roles.names["text_name"]}
    if roles.key:
        keys = as_labels(cells := columns[roles.key.name])
        found.has_entry &= np.array(keys, object) != ""
        is_integers = are_integer_ids(take(cells, np.flatnonzero(found.has_entry)))
        facts |= {"has_keys": True, "key_name": roles.key.name, "key_type": None}
        facts |= {"integer_keys": is_integers}

    def complete(batch: Batch) -> tuple[Batch, Sequence[bool]]:
        at = batch.source_rows
        assert at is not None
        own = {name: take(column, at) for name, column in added.items()}
        own_keys = [keys[row] for row in at.tolist()] if keys and roles.key else batch.keys
        batch = replace(batch, keys=own_keys, columns={**batch.columns, **own})
        return batch, found.has_entry[at].tolist()

    types = {name: kind for name, c in added.items() if (kind := type_of(c)) is not None}
    facts |= {
        "columns": (*schema.columns, *added),
        "column_types": {**schema.column_types, **types},
    }
    return completed(reading, complete, options, **facts)
