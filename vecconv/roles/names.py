"""What a field's name says about it. A path goes by its last name that says anything."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

Path = Sequence[str]

# After the colon is a type, in the headers that Neo4j and RecBole read.
_TYPE_SUFFIX = re.compile(r"(?<=.):(?:token|float|double|int|long|string)\S*\Z", re.IGNORECASE)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")

_ID = re.compile(r"(?:.*_)?(?:ids?|uu?ids?|guids?)|(?:doc|item|user|chunk|node|row|p|q)ids?|pk")
_WORD = re.compile(r"(?:key|word|token|vocab(?:ulary)?)s?")
_REPEATING_WORD = re.compile(r"(?:word|token|name)s?")
_LABEL = re.compile(
    r"(?:.*_)?(?:label|class|target|category|cluster|fold|split|index|idx|year|page|count)s?"
)
_DOCUMENTS = (
    *("text", "page_content", "document", "content", "chunk", "passage", "body", "sentence"),
    *("paragraph", "abstract", "caption"),
)
_DOCUMENT = re.compile(rf"(.*_)??({'|'.join(_DOCUMENTS)})s?")

_USUAL_VECTOR = re.compile(r"(?:embedding|vector)s?")
_SHORT_VECTOR = re.compile(r"(?:emb|vec)s?|values")
_LIKE_VECTOR = re.compile(r"(?<!m)emb|vec|feature|encoding|repr")
_VARIANT = re.compile(
    r"b?float\d*|u?int\d+|u?binary|bytes|base64|b64|hex|data|dense|default|values"
)
_ABOUT_VECTORS = re.compile(
    r"(?:.*_)?(?:id|key|model|name|d?type|version|format|hash|sha\d*|md5|url|path|text|object)"
)
_PROVENANCE = re.compile(r"(?:.*_)?(?:model(?:_name|_id)?|d?type|version|object|status)")
_NEVER_VECTOR = re.compile(
    r"""(?:.*_)?(?:ids|tokens|masks?|labels|tags|indices|indexes|index|offsets?|offset_mapping
    |spans?|positions?|pages|page_numbers|b?box(?:es)?|rect|polygon|bounds|coord(?:inate)?s
    |location|lat_?l(?:on|ng)|shape|size|sort|search_after|cursor|timestamps?|range)""",
    re.VERBOSE,
)


class VectorName(IntEnum):
    """How strongly a name speaks of vectors."""

    AGAINST = 0
    """Token ids, boxes and cursors are lists of numbers too."""
    NEUTRAL = 1
    LIKE = 2
    SHORT = 3
    USUAL = 4


@lru_cache(4096)
def plain(name: str) -> str:
    """In lower case, with _ between its words: `docId` and `:Doc-ID` are `doc_id`."""
    return _WORD_BREAK.sub("_", _TYPE_SUFFIX.sub("", name[-200:].strip())).strip("_").lower()


def vector_name(path: Path) -> VectorName:
    """`embeddings.float` and `vector.dense` go by their first name."""
    names = list(map(plain, path)) or [""]
    if _NEVER_VECTOR.fullmatch(names[-1]):
        return VectorName.AGAINST
    telling = next((name for name in reversed(names) if not _VARIANT.fullmatch(name)), "")
    if _USUAL_VECTOR.fullmatch(telling):
        return VectorName.USUAL
    if _SHORT_VECTOR.fullmatch(telling) or _SHORT_VECTOR.fullmatch(names[-1]):
        return VectorName.SHORT
    return VectorName.LIKE if any(map(_LIKE_VECTOR.search, names)) else VectorName.NEUTRAL


def ends_like_vectors(name: str) -> bool:
    """As `title_embedding` and `vec_b64` do. Unlike `features`, it is unlikely to be a key."""
    return vector_name(plain(name).split("_")) >= VectorName.SHORT


def is_about_vectors(name: str) -> bool:
    """As text or bytes, `embedding_model` and `vector_id` only speak of the vectors."""
    return _ABOUT_VECTORS.fullmatch(plain(name)) is not None


def is_provenance(name: str) -> bool:
    """It says how a row was made, so even in a table of one row it is no key."""
    return _PROVENANCE.fullmatch(plain(name)) is not None


def is_bare_id(name: str) -> bool:
    """`id`, `_id` or `ids`: it can be nothing but the row's own."""
    return plain(name) in ("id", "ids")


def is_meant_as_key(name: str, asked: str | None) -> bool:
    """A format of text leaves such a column's cells as they are spelled, as in 704.0010."""
    return plain(name) == "id" or name.lower() == (asked or "").lower()


def is_id(name: str) -> bool:
    return _ID.fullmatch(plain(name)) is not None and not is_provenance(name)


def is_word(name: str) -> bool:
    return _WORD.fullmatch(plain(name)) is not None


def is_repeating_word(name: str) -> bool:
    """A word may have a row for each of its senses, and a person one for each photograph."""
    return _REPEATING_WORD.fullmatch(plain(name)) is not None


def is_label(name: str) -> bool:
    """A number under such a name describes its row, and is none of its values."""
    return is_id(name) or _LABEL.fullmatch(plain(name)) is not None


def document_rank(name: str) -> int | None:
    """Lower for a name that is likelier to be that of the text; None if it is no such name."""
    if (found := _DOCUMENT.fullmatch(plain(name))) is None:
        return None
    return _DOCUMENTS.index(found[2]) + len(_DOCUMENTS) * bool(found[1])


def is_heading(name: str) -> bool:
    """Columns are often named so. A line with such a cell is likelier a header than a row."""
    is_other = plain(name) in ("title", "name", "label", "index", "features")
    is_role = is_word(name) or document_rank(name) is not None or ends_like_vectors(name)
    return is_other or is_role or is_id(name)


_ONE_VECTOR = re.compile(r"(?:.*_)?(?:emb|embedding|vec|vector|values)(?:_?b(?:ase)?64)?")
_MANY_VECTORS = re.compile(
    r"(?:.*_)?(?:(?:embs|embeddings|vecs|vectors|matrix)(?:_.*)?"
    r"|(?:emb|embedding|vec|vector)_(?:dict|map|list|table|by_\w+))"
)
_ENCODING = re.compile(r"float\d*|u?int\d+|u?binary|base64|dense|sparse|default")
_ROW_ID = re.compile(r"ids?|uu?id|guid|(?:custom|record|point|doc)_?id|keys?|words?|token")
_GENERATED = re.compile(r"\d+|.*[0-9a-f]{8}.*", re.IGNORECASE)


def _telling(path: Path) -> str:
    return next((name for name in map(plain, reversed(path)) if not _ENCODING.fullmatch(name)), "")


def is_one_vector(path: Path) -> bool:
    """In the singular, so several rows under it may be those of one text's tokens."""
    return _ONE_VECTOR.fullmatch(_telling(path)) is not None


def is_vectors(path: Path) -> bool:
    """It names one or many outright, unlike `embedding_model` or `features`."""
    return is_one_vector(path) or _MANY_VECTORS.fullmatch(_telling(path)) is not None


def is_row_id(name: str) -> bool:
    """Unlike `run_id`, it cannot speak of a whole table."""
    return _ROW_ID.fullmatch(plain(name)) is not None


def is_row_text(name: str) -> bool:
    is_other = re.fullmatch(r"(?:input|name|title|prompt)s?|index", plain(name)) is not None
    return is_other or plain(name).removesuffix("s") in _DOCUMENTS


def is_generated(name: str) -> bool:
    """A number, a hash or a UUID, which no field is called."""
    return _GENERATED.fullmatch(name[:200]) is not None


def is_field_name(name: str) -> bool:
    """Of a list of numbers: it says what the list is, where an id would say whose."""
    says_what = is_vectors([name]) or vector_name([name]) is VectorName.AGAINST
    return (says_what or bool(_ENCODING.fullmatch(plain(name)))) and not is_generated(name)


def is_weights(path: Path) -> bool:
    """Of a model's layer."""
    return bool(path) and "weight" in path[-1].rpartition(".")[2]


def is_unnamed_index(name: str) -> bool:
    return name.startswith("__index_level_")


def is_header(name: str) -> bool:
    """Of a list that names the cells of each row."""
    return re.fullmatch(r"columns|column_?names|fields|headers?", plain(name)) is not None


def is_row_number(name: str) -> bool:
    """Of a column that says where each entry's vector is. `index` may be left from a shuffle."""
    place = "(?:idx|index|row|pos|position|offset)"
    found = rf"(?:faiss|vec|vector|emb|embedding|matrix)_(?:id|{place})|row(?:_idx|_index)?"
    return re.fullmatch(found, plain(name)) is not None


def maps_to_rows(name: str) -> bool | None:
    """True of `item2idx`, False of `idx2item`, and None if the name gives no direction."""
    if re.search(r"(?:2|to_?)(?:i|ix|idx|ind|index|row)\Z", plain(name)):
        return True
    return False if re.match(r"(?:i|ix|idx|ind|index|row)(?:2|_?to)", plain(name)) else None
