"""Where in a record its vectors, its key and its other columns are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from vecconv.cells.keys import are_integer_ids
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.records.sample import EACH, Path, RecordSample, dotted, names_on, survey
from vecconv.roles.asked import field_named
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import LISTS, Field, Kind
from vecconv.roles.responses import ENVELOPE
from vecconv.roles.vector import choose_vector

_BATCH_KEY: Path = ("custom_id",)
_BATCH_VECTOR: Path = ("response", "body", "data", EACH, "embedding")
_BATCH_ENVELOPE = {"id", "error", "response.status_code", "response.request_id"} | {
    f"response.body.{name}" for name in ENVELOPE
}
_ITEM_NUMBER = re.compile(r"\[(\d{1,9})\](?=\.)|\.(\d{1,9})(?=\.)|\[\*?\](?=\.)")


@dataclass(frozen=True)
class RecordLayout:
    names: dict[str, Any]
    """As `Schema` takes them."""
    values: tuple[Path, ...]
    """That of the vector, one for each value, or none."""
    is_wide: bool
    only_item: int | None
    """Set if the user's path takes one object of the list on it, rather than each."""
    key: Path | None
    integer_keys: bool
    columns: dict[str, Path]
    known: dict[Path, frozenset[str | None]]
    """The names that the sample has in each object on the way to the vector, if all are kept."""
    beside: dict[str, object]
    """The first values of the fields in those objects, which may name the type of bytes."""
    is_batch: bool
    """OpenAI batch output, whose requests may have failed."""
    is_indexed: bool
    """Each embedding of a list says which input it belongs to."""
    is_settled: bool

    @property
    def vector(self) -> Path:
        return self.values[0] if self.values else ()


def is_batch_output(fields: Mapping[Path, Field]) -> bool:
    return _BATCH_KEY in fields and ("response",) in fields


def choose_layout(notes: Notes, sample: RecordSample, options: ReadOptions) -> RecordLayout:
    """The vectors come first, as their place decides what a row is, and so what its fields are."""
    found = survey(sample.records)
    values, only_item = _vector_paths(found, options, notes)
    vector = values[0] if values else ()
    is_batch = vector == _BATCH_VECTOR
    is_indexed = is_batch or (vector == _BATCH_VECTOR[2:] and ("data", EACH, "index") in found)
    envelope = _BATCH_ENVELOPE if is_batch else ENVELOPE if is_indexed else set()
    hidden = envelope.difference(options.named_columns, [options.key, options.text])
    parents = [vector[:end] for end, name in enumerate(vector) if name is not EACH] or [()]

    paths, beside, chosen = {}, {}, set(values)
    for path, field in (found | _unseen(found, sample, options, notes)).items():
        if path in chosen:
            paths[replace(field, declared="vector")] = path
        elif _is_reachable(path, values):
            if path[:-1] in parents and field.kind in (Kind.TEXT, Kind.INTEGER):
                beside[field.name] = next(iter(field.present), None)
            if path == (_BATCH_KEY if is_batch else sample.key):
                field = replace(field, declared="key")
            elif path in sample.shared or (EACH in vector and EACH not in path):
                field = replace(field, is_shared=True)
            if field.name not in hidden:
                paths[field] = path
    if not paths:
        raise notes.error("its records have no fields")
    roles = choose_roles(list(paths), replace(options, vector=None), notes)
    by_path = {path: field for field, path in paths.items()}
    roles = replace(roles, vector=tuple(by_path[path] for path in values))

    known = {}
    for up in parents if options.kept_columns is None else ():
        start = dotted((*up, ""))
        about = [name.removeprefix(start) for name in envelope if name.startswith(start)]
        known[up] = frozenset([*(p[-1] for p in (*found, *by_path) if p[:-1] == up), *about])
    key = paths[roles.key] if roles.key else None
    is_rows_own = EACH not in vector or EACH in (key or ())  # else an index may be put after it
    return RecordLayout(
        names=roles.names,
        values=values,
        is_wide=roles.is_wide,
        only_item=only_item,
        key=key,
        integer_keys=bool(roles.key and is_rows_own and are_integer_ids(roles.key.present)),
        columns={field.name: paths[field] for field in roles.columns},
        known=known,
        beside=beside,
        is_batch=is_batch,
        is_indexed=is_indexed,
        is_settled=roles.is_settled,
    )


def _vector_paths(
    found: dict[Path, Field], options: ReadOptions, notes: Notes
) -> tuple[tuple[Path, ...], int | None]:
    """Also the one item of their list that was asked for."""
    asked, number = options.vector, None
    if not options.needs_vectors:
        return (), None
    # Where the first requests all failed, reading them says why.
    has_no_rival = _BATCH_VECTOR in found or not any(f.kind in LISTS for f in found.values())
    if asked is None and is_batch_output(found) and has_no_rival:
        found.setdefault(_BATCH_VECTOR, Field.of_cells(names_on(_BATCH_VECTOR), []))
        return (_BATCH_VECTOR,), None
    if asked is not None and asked not in map(dotted, found):
        number, asked = _ITEM_NUMBER.search(asked), _ITEM_NUMBER.sub("", asked, 1)
    paths = {field: path for path, field in found.items()}
    taken = [field_named(list(paths), name) for name in (options.key, options.text) if name]
    free = [field for field in paths if field not in taken]
    chosen, _ = choose_vector(free, replace(options, vector=asked), notes)
    item = number and (number[1] or number[2])
    return tuple(paths[field] for field in chosen), int(item) if item else None


def _is_reachable(path: Path, values: tuple[Path, ...]) -> bool:
    """It has one value for each row, and the vector is no part of that value."""
    vector = values[0] if values else ()
    if vector and (path == vector[: len(path)] or vector == path[: len(vector)]):
        return False
    end = path.index(EACH) + 1 if EACH in path else 0
    return path[:end] == vector[:end]


def _unseen(
    found: Mapping[Path, Field], sample: RecordSample, options: ReadOptions, notes: Notes
) -> dict[Path, Field]:
    """A name in --keep that the sample lacks may yet turn up."""
    unseen: dict[Path, Field] = {}
    seen = {field.name for field in found.values()}
    for name in options.named_columns:
        if name not in seen and (options.kept_columns is None or not sample.whole):
            notes.warn(f"the first records have no field {show(name)}; it is null there")
            path = tuple(name.split("."))
            unseen[path] = Field.of_cells(path, [], is_shared=True)
    return unseen
