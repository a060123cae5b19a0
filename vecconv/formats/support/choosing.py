"""Which of a file's columns, paths or arrays are the vectors and the keys.

A choice is made without a flag only where it is plain; otherwise the error lists the candidates.
`kind` is what the format calls them, such as "column". A dotted path also goes by its last name.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes

# Within a group, two names that both occur leave the choice open.
_WEAK_KEY_NAMES = {"key", "keys", "word", "words", "token"}  # these may as well describe a row
_KEY_NAMES = ({"id"}, {"ids", "_id", "docid", "doc_id"}, _WEAK_KEY_NAMES)
_VECTOR_NAMES = ({"embedding", "embeddings", "vector", "vectors"}, {"emb", "vec", "values"})
_PROSE = re.compile(r"text|content|sentence|title|body|chunk|passage|document|caption|desc|summary")
_LIKE_VECTORS = re.compile(r"emb|vec|feature|encoding|repr|\Avalues\Z")
_NEVER_VECTORS = re.compile(
    r"""(?:\A|_)(?:ids|tokens|masks?|labels|tags|indices|indexes|index|offsets?|offset_mapping
    |spans?|positions?|pages|page_numbers|b?box(?:es)?|rect|polygon|bounds|coord(?:inate)?s
    |location|lat_?l(?:on|ng)|shape|size|sort|search_after|cursor|timestamps?|range)\Z""",
    re.VERBOSE,
)


def _words(name: str) -> str:
    """The last name of a path, with camelCase as camel_case."""
    last = name.strip().rpartition(".")[2]
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", last).lower()


def is_usual_name(name: str) -> bool:
    """Of a column of keys or of vectors."""
    return any(name.strip().lower() in group for group in _KEY_NAMES + _VECTOR_NAMES)


def is_key_name(name: str) -> bool:
    return any(name.strip().lower() in group for group in _KEY_NAMES)


def is_id_name(name: str) -> bool:
    """Unlike `word` or `key`, such a name can mean nothing else."""
    return is_key_name(name) and name.strip().lower() not in _WEAK_KEY_NAMES


def is_like_vectors(name: str) -> bool:
    """Whether any part of the name speaks of vectors."""
    return any(_LIKE_VECTORS.search(_words(part)) for part in name.split("."))


def is_never_vectors(name: str) -> bool:
    """Token ids, boxes, cursors and the like are lists of numbers too."""
    return _NEVER_VECTORS.search(_words(name)) is not None


def choose_vector(
    notes: Notes,
    asked: str | None,
    candidates: Sequence[str],
    kind: str,
    integers: Collection[str] = (),
) -> str:
    """The one of the `candidates` that has the vectors. Those in `integers` hold nothing else."""
    if not candidates:
        raise notes.error(f"found no {kind} that holds vectors")
    if asked is not None:
        return _as_asked(notes, asked, candidates, kind, "vectors")
    likely = [name for name in candidates if not is_never_vectors(name)]
    if not likely:
        raise notes.error(
            f"found no {kind} that holds vectors; {listed(candidates)} is a list of numbers, but "
            f"by its name something else. To read it all the same, pass --vector {candidates[0]}"
        )
    if len(likely) > 1:
        return _by_name(likely, _VECTOR_NAMES) or _refuse(notes, candidates, kind, "vector")
    if likely[0] in integers and not is_like_vectors(likely[0]):
        notes.warn(
            f"the {kind} {show(likely[0])}, which has only integers, was read as the vectors; "
            "--vector confirms that"
        )
    return likely[0]


def refuse_stand_in(notes: Notes, chosen: Sequence[str], others: Sequence[str]) -> None:
    """Token ids or coordinates must not stand in for an `embedding` that is unreadable."""
    named = [name for name in others if name.strip().lower() in _VECTOR_NAMES[0]]
    if named and not _by_name(chosen, _VECTOR_NAMES):
        raise notes.error(
            f"the column {show(named[0])} does not hold lists of numbers; if the vectors are in "
            f"{listed(chosen, 3)} instead, say so with --vector"
        )


@dataclass(frozen=True)
class KeyCandidates:
    texts: Sequence[str] = ()
    by_name_only: Sequence[str] = ()
    """Integers and the like, which are keys only if their name says so."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """Those that cannot be keys, each with what it holds, as in "only nulls"."""
    leading: str | None = None
    """One with distinct values that comes first and just before the vectors, as we write keys."""


def choose_key(notes: Notes, asked: str | None, found: KeyCandidates, kind: str) -> str | None:
    """The one that has the keys, or None. `--key ''` asks for none."""
    candidates = [*found.texts, *found.by_name_only]
    if asked is not None and asked in found.unusable:
        raise notes.error(
            f"the {kind} {show(asked)} cannot be keys: it holds {found.unusable[asked]}"
        )
    if asked is not None:
        return _as_asked(notes, asked, candidates, kind, "keys") if asked else None
    for group in _KEY_NAMES:
        if any(name.strip().lower() in group for name in candidates):
            break
        for name, held in found.unusable.items():
            if name.strip().lower() in group - _WEAK_KEY_NAMES - {"ids"}:
                raise notes.error(
                    f"the {kind} {show(name)} is named like the keys, but holds {held}; choose "
                    "another with --key NAME, or none with --key ''"
                )
    leads = found.leading in found.texts and not _PROSE.search(_words(found.leading or ""))
    if named := _by_name(candidates, _KEY_NAMES):
        return found.leading if leads and named.strip().lower() in _WEAK_KEY_NAMES else named
    if leads and not any(map(is_key_name, candidates)):
        return found.leading
    if len(found.texts) + sum(map(is_key_name, found.by_name_only)) > 1:
        _refuse(notes, candidates, kind, "key")
    return found.texts[0] if found.texts else None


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


def _refuse(notes: Notes, candidates: Sequence[str], kind: str, role: str) -> NoReturn:
    raise notes.error(
        f"more than one {kind} could hold the {role}s: {listed(candidates, 30)}; "
        f"choose with --{role} NAME"
    )
