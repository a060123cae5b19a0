"""What a name in a document says about the value under it."""

import re

from vecconv.formats.documents.outline import Path
from vecconv.formats.support.choosing import is_key_name, is_never_vectors

_ONE = re.compile(r"(?:\A|_)(?:emb|embedding|vec|vector|values)(?:_?b(?:ase)?64)?\Z")
_MANY = re.compile(
    r"(?:\A|_)(?:embs|embeddings|vecs|vectors|matrix)(?:_|\Z)"
    r"|(?:\A|_)(?:emb|embedding|vec|vector)_(?:dict|map|list|table|by_\w+)\Z"
)
_KIND = re.compile(r"float\d*|u?int\d+|u?binary|base64|dense|sparse|default")
_ID = re.compile(r"uu?id|guid|(?:custom|record|point)_id")
_TEXT = re.compile(r"(?:text|document|sentence|input|chunk|content|name|title|prompt)s?|index")
_MADE_UP = re.compile(r"\d+|.*[0-9a-f]{8}.*", re.I)


def _plain(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name).lower().strip("_")


def _last(path: Path) -> str:
    """`embeddings.float` goes by `embeddings`."""
    return next((name for name in map(_plain, reversed(path)) if not _KIND.fullmatch(name)), "")


def says_one_vector(path: Path) -> bool:
    return _ONE.search(_last(path)) is not None


def says_vectors(path: Path) -> bool:
    """One or many."""
    return says_one_vector(path) or _MANY.search(_last(path)) is not None


def says_id(name: str) -> bool:
    return is_key_name(_plain(name)) or _ID.fullmatch(_plain(name)) is not None


def says_text(name: str) -> bool:
    return _TEXT.fullmatch(_plain(name)) is not None


def may_name_a_table(name: str) -> bool:
    return _plain(name) in ("name", "title")


def is_field_name(name: str) -> bool:
    """Of a list of numbers: it says what the list is, where an id would say whose."""
    if is_made_up(name):
        return False
    return says_vectors((name,)) or is_never_vectors(name) or bool(_KIND.fullmatch(_plain(name)))


def is_made_up(name: str) -> bool:
    """A number, a hash or a UUID, which no field is called."""
    return _MADE_UP.fullmatch(name) is not None
