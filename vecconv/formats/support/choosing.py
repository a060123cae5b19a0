"""Which of a file's columns, paths or arrays are the vectors and the keys.

A choice is made without a flag only where it is plain; otherwise the error lists the candidates.
"""

from collections.abc import Sequence

from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes

# Within a group, two names that both occur leave the choice open.
_KEY_NAMES = ({"id"}, {"key", "keys", "ids", "_id", "docid", "doc_id", "word", "words", "token"})
_VECTOR_NAMES = ({"embedding", "embeddings", "vector", "vectors"}, {"emb", "vec", "values"})


def is_usual_name(name: str) -> bool:
    """Of a column of keys or of vectors."""
    return any(name.strip().lower() in group for group in _KEY_NAMES + _VECTOR_NAMES)


def choose_vector(notes: Notes, asked: str | None, candidates: Sequence[str], kind: str) -> str:
    """`candidates` could hold vectors; `kind` is what the format calls them, such as "column"."""
    if not candidates:
        raise notes.error(f"found no {kind} that holds vectors")
    if asked is not None:
        return _as_asked(notes, asked, candidates, kind, "vectors")
    if len(candidates) == 1:
        return candidates[0]
    return _by_name(candidates, _VECTOR_NAMES) or _refuse(notes, candidates, kind, "vector")


def refuse_stand_in(notes: Notes, chosen: Sequence[str], others: Sequence[str]) -> None:
    """Token ids or coordinates must not stand in for an `embedding` that is unreadable."""
    named = [name for name in others if name.strip().lower() in _VECTOR_NAMES[0]]
    if named and not _by_name(chosen, _VECTOR_NAMES):
        raise notes.error(
            f"the column {show(named[0])} does not hold lists of numbers; if the vectors are in "
            f"{listed(chosen[:3])}{'...' * (len(chosen) > 3)} instead, say so with --vector"
        )


def choose_key(
    notes: Notes, asked: str | None, texts: Sequence[str], integers: Sequence[str], kind: str
) -> str | None:
    """None if there are no keys. Integers are keys only by their name; `--key ''` asks for none."""
    candidates = [*texts, *integers]
    if asked is not None:
        return _as_asked(notes, asked, candidates, kind, "keys") if asked else None
    if named := _by_name(candidates, _KEY_NAMES):
        return named
    known = [name for name in integers if any(name.lower() in group for group in _KEY_NAMES)]
    if len(texts) + len(known) > 1:
        _refuse(notes, candidates, kind, "key")
    return texts[0] if texts else None


def _as_asked(notes: Notes, asked: str, candidates: Sequence[str], kind: str, role: str) -> str:
    same_but_case = [name for name in candidates if name.lower() == asked.lower()]
    if asked in candidates or len(same_but_case) == 1:
        return asked if asked in candidates else same_but_case[0]
    raise notes.error(
        f"has no {kind} {show(asked)} that can hold {role}; "
        f"those that can: {listed(candidates, 30)}"
    )


def _by_name(candidates: Sequence[str], groups: Sequence[set[str]]) -> str | None:
    for group in groups:
        if matches := [name for name in candidates if name.strip().lower() in group]:
            return matches[0] if len(matches) == 1 else None
    return None


def _refuse(notes: Notes, candidates: Sequence[str], kind: str, role: str) -> str:
    raise notes.error(
        f"more than one {kind} could hold the {role}s: {listed(candidates, 30)}; "
        f"choose with --{role} NAME"
    )
