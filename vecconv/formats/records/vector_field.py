"""Which field of the records has the vectors, and in what forms the first records hold them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from vecconv.cells.packed import unpacked
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.formats.records import wrappers
from vecconv.formats.records.sample import EACH, Field, Path, dotted, is_vector_name
from vecconv.formats.records.wrappers import Packed
from vecconv.formats.support.choosing import choose_vector, is_like_vectors, is_never_vectors

_USUAL_NAMES = {"embedding", "embeddings", "vector", "vectors"}
_NAMES_OF_BYTES = {"data", "bytes", "base64", "b64", "hex"}
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NOT_IN_INTEGERS = re.compile(rb"[^-\d,\s]")
# How strongly a name speaks for its field.
_AGAINST, _NEUTRAL, _LIKE, _USUAL = range(4)


@dataclass
class Holding:
    """The vectors that the sample has at one path."""

    widths: Counter[int] = field(default_factory=Counter)
    """Of those that are numbers, however wrapped."""
    packed: list[Packed] = field(default_factory=list)
    only_integers: bool = True
    is_under_values: bool = False

    def __bool__(self) -> bool:
        return bool(self.widths or self.packed)


def holding(found: Field, reads_text: bool = True) -> Holding:
    held = Holding()
    for record, value in found.values:
        inside = wrappers.unwrapped(value)
        held.is_under_values |= type(value) is dict and inside is value.get("values")
        if span := record.lifted(inside):
            held.widths[record.data.count(b",", *span) + 1] += 1
            held.only_integers = held.only_integers and not _NOT_IN_INTEGERS.search(
                record.data, *span
            )
        elif numbers := wrappers.numbers_in(inside):
            held.widths[len(numbers)] += 1
            held.only_integers = held.only_integers and all(map(_is_integer, numbers))
        elif type(value) is str and not reads_text:
            continue
        elif type(value) is str and (text := wrappers.list_in_text(value)):
            held.widths[value.count(",") + 1] += 1
            held.only_integers = held.only_integers and not _NOT_IN_INTEGERS.search(text)
        elif (cell := wrappers.packed_in(record, value)) and size_of(cell):
            held.packed.append(cell)
            held.only_integers = False
    return held


def _is_integer(number: object) -> bool:
    return type(number) is int or (type(number) is bytes and not _NOT_IN_INTEGERS.search(number))


def size_of(cell: Packed) -> int:
    """Its number of bytes; 0 if it is no bytes."""
    return len(unpacked(cell.data, "hex") or unpacked(cell.data, "base64") or b"")


def vector_candidates(fields: dict[Path, Field], asked: str | None) -> dict[Path, Holding]:
    """Those that hold vectors, and those that seem to but cannot be read, to be told why."""
    readable: dict[Path, Holding] = {}
    for path, found in fields.items():
        if _is_in_sparse(path, fields):
            continue
        is_asked = dotted(path).lower() == (asked or "").lower()
        is_part = any(path[:end] in readable for end in range(1, len(path)))
        reads_text = is_asked or (str in found.kinds and _may_be_text(path))
        has_parts = not found.kinds.isdisjoint((list, dict))
        if (is_asked or not is_part) and (reads_text or has_parts):
            held = holding(found, reads_text)
            # Bytes are often something else, such as an image or a UUID.
            if held.widths or (held.packed and (is_asked or _may_be_text(path))):
                readable[path] = held
    around = {p[:end] for p in readable if not is_never_vectors(dotted(p)) for end in range(len(p))}
    unreadable = [
        path
        for path in fields
        if path not in around and not any(path[:end] in readable for end in range(len(path) + 1))
        if not _is_in_sparse(path, fields)
    ]

    plain = {path for path, held in readable.items() if _is_plain(path, fields, held)}
    best = max((_rank(path, readable[path]) for path in plain), default=_AGAINST)
    chosen = plain | {path for path in unreadable if _is_missed(path, fields[path], best)}
    for path, held in readable.items():
        if asked is not None or not plain or _rank(path, held) > best:
            chosen.add(path)
    chosen |= {p for p in unreadable if dotted(p) == asked and fields[p].is_sparse}
    return {path: readable.get(path, Holding()) for path in fields if path in chosen}


def _is_in_sparse(path: Path, fields: dict[Path, Field]) -> bool:
    outer = [fields[path[:end]] for end in range(1, len(path)) if path[end - 1] is not EACH]
    is_weight = bool(outer) and path[-2] is not EACH and outer[-1].is_sparse
    return is_weight or any(found.has_places for found in outer)


def _may_be_text(path: Path) -> bool:
    """Only a name can tell vectors as text from other text."""
    name = path[-1] or ""
    if name.lower() in _NAMES_OF_BYTES and len(path) > 1:
        name = path[-2] or ""
    return is_vector_name(_CAMEL_HUMP.sub("_", name))


def _is_plain(path: Path, fields: dict[Path, Field], held: Holding) -> bool:
    """Whether it is a candidate whatever else there is. The others must have the best name."""
    found, inside = fields[path], fields.get((*path, "values"), Field())
    if found.widths or found.is_table or inside.widths:
        return True
    if held.widths and is_like_vectors(path[-1] or ""):
        return True
    return is_vector_name(path[-1]) and any(size_of(cell) % 4 == 0 for cell in held.packed)


def _rank(path: Path, held: Holding) -> int:
    names = [name or "" for name in path[path.index(EACH) + 1 if EACH in path else 0 :]]
    if is_never_vectors(names[-1]):
        return _AGAINST
    if any(name.lower() in _USUAL_NAMES for name in names):
        return _USUAL
    if is_like_vectors(".".join(names)):
        return _LIKE
    return _AGAINST if held.only_integers else _NEUTRAL


def _is_missed(path: Path, found: Field, best: int) -> bool:
    """Whether this field, which has no readable vector, is meant to have them."""
    is_list = found.kinds <= {type(None), list} and not found.has_objects
    if is_list and found.is_table:
        return True
    if (is_list or found.is_sparse) and is_vector_name(path[-1]):
        return True
    if (path[-1] or "").lower() in _USUAL_NAMES:
        return best < _USUAL
    if (is_list or found.is_sparse) and _may_be_text(path):
        return best < _LIKE
    return found.has_places and best < _NEUTRAL


def _own_name(path: Path, held: Holding) -> str:
    name = path[-1] or ""
    return "values" if held.is_under_values and name.lower() not in _USUAL_NAMES else name


def choose_among(notes: Notes, candidates: dict[Path, Holding], asked: str | None) -> Path:
    def choose(paths: dict[str, Path]) -> Path:
        held = {name: candidates[path] for name, path in paths.items()}
        integers = [name for name in paths if held[name] and held[name].only_integers]
        return paths[choose_vector(notes, asked, list(paths), "field", integers)]

    try:
        return choose({dotted(path): path for path in candidates})
    except VecconvError as error:
        # A nested field can be the plain choice by its own name.
        by_name = {_own_name(path, held): path for path, held in candidates.items()}
        if asked is not None or len(by_name) < len(candidates):
            raise
        try:
            return choose(by_name)
        except VecconvError:
            raise error from None
