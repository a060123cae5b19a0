"""The only chooser of roles. A flag comes first, then what the source declares, then evidence."""

from collections import Counter
from collections.abc import Mapping, Sequence

from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles.asked import field_named
from vecconv.roles.fields import NUMBERS, Field, Kind, Roles
from vecconv.roles.key import choose_key, choose_text, obstacle
from vecconv.roles.names import VectorName, vector_name
from vecconv.roles.vector import NoVectors, choose_vector


def choose_roles(fields: Sequence[Field], options: ReadOptions, notes: Notes) -> Roles:
    if repeated := [name for name, count in Counter(f.name for f in fields).items() if count > 1]:
        raise notes.error(f"more than one field is named {show(repeated[0])}; rename one")
    key, text = _asked_key(fields, options.key, notes), _asked_text(fields, options.text, notes)
    reasons = {"key": "--key", "text": "--text"}
    vector: tuple[Field, ...] = ()
    if options.needs_vectors:
        free = [field for field in fields if field is not key and field is not text]
        vector, reasons["vector"] = choose_vector(free, options, notes)
    beside = _beside(fields, vector)
    if options.text is None:
        text, reasons["text"] = choose_text(
            [f for f in beside if f is not key], options.kept_columns
        )
    if options.key is None and options.needs_keys:
        # Vectors that are only columns may be spelled as text.
        free = [f for f in beside if vector or vector_name(f.path) < VectorName.SHORT]
        key, reasons["key"] = choose_key(free, text, _leading(fields, beside, vector), notes)
    usual = [field for field in beside if field is not key]
    columns = _kept(usual, [text] if text and options.text else [], fields, options, {key, *vector})
    others = [field for field in usual if field is not text]
    objects = {field.path for field in others}
    others += [f for f in fields if any(f.path[:n] in objects for n in range(1, len(f.path)))]
    is_settled = _is_settled(vector, key, others, options)
    text = text if text in columns else None
    return Roles(vector, key, text, columns, reasons, is_settled=is_settled)


def _is_settled(
    vector: tuple[Field, ...], key: Field | None, others: list[Field], options: ReadOptions
) -> bool:
    is_key_sure = (key.declared == "key" or key.name == "id") if key else not others
    if not (vector and (is_key_sure or options.key is not None)):
        return False
    rank = vector_name(vector[0].path)
    return all(vector_name(field.path) < rank for field in others)


def holding_vectors(tables: Mapping[str, Sequence[Field]]) -> list[str]:
    """Those of a database's tables that are worth listing as collections.

    Bytes and integers may be anything, so without a name to go by they count only if no table has
    more to show. Loose numbers never do.
    """
    chosen = {name: _possible_vectors(fields) for name, fields in tables.items()}
    sure = [name for name, found in chosen.items() if any(map(_shows_vectors, found))]
    return sure or [name for name, found in chosen.items() if found]


def _possible_vectors(fields: Sequence[Field]) -> Sequence[Field]:
    try:
        found, reason = choose_vector(fields, ReadOptions(), Notes("", quiet=True))
    except NoVectors:
        return ()
    except VecconvError:  # which reading it will explain
        return [f for f in fields if f.kind not in NUMBERS and _shows_vectors(f)]
    return () if reason == "the only numbers" else found


def _shows_vectors(field: Field) -> bool:
    is_named = vector_name(field.path) >= VectorName.LIKE
    return is_named or field.declared == "vector" or field.kind is Kind.FLOATS


def _asked_key(fields: Sequence[Field], asked: str | None, notes: Notes) -> Field | None:
    if not asked:
        return None
    if (field := field_named(fields, asked)) is None:
        usable = (f.name for f in fields if f.kind in (Kind.TEXT, Kind.INTEGER, Kind.BYTES))
        raise notes.error(
            f"has no field {show(asked)} that can hold keys; those that can: {listed(usable, 30)}"
        )
    if field.kind is not Kind.FLOAT and (held := obstacle(field)):
        raise notes.error(f"{show(field.name)} cannot be keys: it holds {held}")
    return field


def _asked_text(fields: Sequence[Field], asked: str | None, notes: Notes) -> Field | None:
    texts = [field for field in fields if field.kind in (Kind.TEXT, Kind.NULL)]
    if asked and (field := field_named(texts, asked)):
        return field
    if asked:
        offered = listed((field.name for field in texts), 30)
        raise notes.error(f"has no field of text {show(asked)}; those that it has: {offered}")
    return None


def _beside(fields: Sequence[Field], vector: tuple[Field, ...]) -> list[Field]:
    """An object stays whole, unless the vectors are taken out of it."""
    taken = {field.path for field in vector}
    opened = {(), *(path[:end] for path in taken for end in range(len(path)))}
    used = taken | opened
    return [field for field in fields if field.path[:-1] in opened and field.path not in used]


def _leading(fields: Sequence[Field], beside: list[Field], vector: Sequence[Field]) -> Field | None:
    """An index leads only columns without names, as in `DataFrame(matrix, index=ids)`."""
    first = beside[0] if len(beside) == 1 else fields[0]
    is_bare = len(beside) == 1 and all(not f.is_named or f.name.isdigit() for f in vector)
    return first if first.declared != "index" or is_bare else None


def _kept(
    usual: list[Field],
    asked: list[Field],
    fields: Sequence[Field],
    options: ReadOptions,
    used: set[Field | None],
) -> tuple[Field, ...]:
    """With a wrong name in --keep, all are left in for the message that lists them."""
    by_name = {field.name: field for field in fields if field not in used}
    named = [by_name[name] for name in options.named_columns if name in by_name]
    if options.kept_columns is not None and len(named) == len(options.named_columns):
        return tuple(dict.fromkeys(named))
    return tuple(dict.fromkeys([*usual, *asked, *named]))
