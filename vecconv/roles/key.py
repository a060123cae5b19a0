"""Which field has the keys, and which the text."""

import re
from collections.abc import Sequence
from itertools import islice

from vecconv.cells.keys import OTHER_KEYS, described, id_in
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.roles import names
from vecconv.roles.fields import Field, Kind

Choice = tuple[Field | None, str]
"""The field, and the reason."""

_MOSTLY = 0.9  # real files repeat a few of their keys
_MOST_WORDS = 5
_LONGEST_WORD = 500
# Thai, Chinese and Japanese have no spaces, and some two characters to a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]{{1,{_LONGEST_WORD}}}")
_JSON = re.compile(r'\s*(?:\{\s*["\x27}]|\[\s*[-\d"{\[\]]).*(?<=[\]}])\s*', re.DOTALL)
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+(?:Z|[+-][\d:]+)?)?", re.ASCII)


def choose_text(fields: Sequence[Field], kept: Sequence[str] | None) -> Choice:
    """A field that is not among those `kept` is not read, even to see whether it is JSON."""
    if declared := [field for field in fields if field.declared == "text"]:
        return declared[0], "declared"
    ranks = {f: names.document_rank(f.path[-1]) for f in fields if f.kind is Kind.TEXT}
    named = [field for field, rank in ranks.items() if rank is not None]
    for field in sorted(named, key=lambda field: (field.is_shared, ranks[field])):
        if (kept is not None and field.name not in kept) or not _is_json(field):
            return field, "its name"
    return None, "no field is named like a document"


def choose_key(
    fields: Sequence[Field], text: Field | None, first: Field | None, notes: Notes
) -> Choice:
    """`first` is the field that may be the key by its place. An open choice gives no keys."""
    if declared := [field for field in fields if field.declared == "key" and not obstacle(field)]:
        return declared[0], "declared"
    fields = sorted((f for f in fields if f is not text), key=lambda f: (f.is_shared, len(f.path)))
    if bare := [field for field in fields if names.is_bare_id(field.path[-1])]:
        own = min(bare, key=lambda f: (f.is_shared, f.path[-1].strip().lower() != "id"))
        # Lists named `ids` are a row's tokens.
        if (held := obstacle(own)) and names.plain(own.path[-1]) == "id":
            raise notes.error(
                f"{show(own.name)} is named like the keys, but holds {held}; {OTHER_KEYS}"
            )
        is_tokens = names.plain(own.path[-1]) == "ids" and own.kind is Kind.TEXT and _is_json(own)
        if not (held or is_tokens) and (
            own.path[-1].strip().lower() in ("id", "ids") or _is_distinct(own)
        ):
            return own, "its name"
    fields = [field for field in fields if not field.is_shared]
    for field in sorted(fields, key=_index_order):
        share = _MOSTLY if (is_index := field.declared == "index") else 1
        if _is_named_like_keys(field) and _is_complete(field) and _is_distinct(field, share):
            return field, "pandas' index" if is_index else "its name"
    for field in fields if text is None else ():
        if (
            names.is_repeating_word(field.path[-1])
            and field.kind is Kind.TEXT
            and is_mostly_short(field)
        ):
            return field, "its name"
    texts = [f for f in fields if f.kind is Kind.TEXT and _could_be_keys(f) and _is_distinct(f)]
    is_only = len(texts) == 1
    if not (is_only and texts[0].is_named) and first and first in fields and _leads(first, fields):
        return first, "the first column"
    return (texts[0], "the only short, distinct text") if is_only else (None, "no field stands out")


def obstacle(field: Field) -> str | None:
    """What it holds, if that cannot be keys."""
    if field.kind in (Kind.TEXT, Kind.INTEGER, Kind.BYTES):
        return None
    if field.kind is Kind.FLOAT:
        return next((described(cell) for cell in field.present if id_in(cell) is None), None)
    return field.kind.value if field.sample or field.kind is not Kind.NULL else None


def _is_named_like_keys(field: Field) -> bool:
    name = field.path[-1]
    if names.is_id(name):
        return obstacle(field) is None and not (field.kind is Kind.TEXT and _is_json(field))
    if field.kind is Kind.TEXT:
        return (names.is_word(name) or field.declared == "index") and is_mostly_short(field)
    # Unnamed integers in an index are what filtering or sorting leaves of the rows' numbers.
    is_meant = names.is_word(name) or (
        field.declared == "index" and field.is_named and not _counts_rows(field)
    )
    return is_meant and field.kind in (Kind.INTEGER, Kind.BYTES)


def _leads(first: Field, fields: Sequence[Field]) -> bool:
    """Without a name to go by."""
    if first.is_named or first.kind not in (Kind.TEXT, Kind.INTEGER, Kind.BYTES):
        return False
    if (first.declared == "index" or len(fields) > 1) and _counts_rows(first):
        return False
    return _is_distinct(first, _MOSTLY) and (first.kind is not Kind.TEXT or is_mostly_short(first))


def _could_be_keys(field: Field) -> bool:
    if names.is_provenance(field.path[-1]) or not _is_complete(field):
        return False
    if any(map(_is_long, _texts(field))):
        return False
    return not (_is_json(field) or (field.present and all(map(_TIME.fullmatch, _texts(field)))))


def _index_order(field: Field) -> int:
    """pandas' index comes before the other fields if it is named like an id, and else after."""
    return 0 if field.declared != "index" else -1 if names.is_id(field.name) else 1


def _counts_rows(field: Field) -> bool:
    return list(field.sample) == list(range(len(field.sample)))


def _is_complete(field: Field) -> bool:
    return len(field.present) == len(field.sample)


def _is_distinct(field: Field, share: float = 1) -> bool:
    return len(set(map(id_in, field.present))) >= share * len(field.present)


def _texts(field: Field) -> list[str]:
    return [cell if type(cell) is str else str(id_in(cell)) for cell in field.present]


def is_mostly_short(field: Field) -> bool:
    """A vocabulary has the odd phrase, and is no prose for that."""
    return 2 * sum(map(_is_long, _texts(field))) < max(1, len(field.present))


def _is_long(text: str) -> bool:
    if text.isascii() and len(text) <= _LONGEST_WORD:  # the same, but faster
        return len(text.split(None, _MOST_WORDS)) > _MOST_WORDS
    return any(islice(_WORD.finditer(text), _MOST_WORDS, None))


def _is_json(field: Field) -> bool:
    texts = [cell for cell in field.first_cells(8) if isinstance(cell, str) and cell]
    return bool(texts) and all(map(_JSON.fullmatch, texts))
