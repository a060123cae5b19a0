"""The fields, and series of numbered fields, that could hold the vectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vecconv.cells.keys import is_missing
from vecconv.cells.lists import are_bare_integers
from vecconv.cells.packed import Packed
from vecconv.cells.vectors import has_fractions, readable
from vecconv.core.options import ReadOptions
from vecconv.roles import names
from vecconv.roles.fields import LISTS, NUMBERS, SAMPLED_VECTORS, Field, Kind
from vecconv.roles.names import VectorName

NUMBERED = re.compile(r"(.*?)([ _.\[-]?)(\d{1,7})\]?", re.DOTALL | re.ASCII)
_SHORTEST_UNNAMED_BYTES = 12


@dataclass(frozen=True)
class Candidate:
    name: str
    fields: tuple[Field, ...]
    rank: VectorName
    has_fractions: bool


def outermost(fields: Sequence[Field]) -> list[Field]:
    """A wrapper stands for all that is in it."""
    whole = {field.path for field in fields if field.kind in (*LISTS, Kind.SPARSE, Kind.BYTES)}
    return [f for f in fields if not any(f.path[:n] in whole for n in range(1, len(f.path)))]


def candidates(fields: Sequence[Field], options: ReadOptions) -> list[Candidate]:
    found = [_single(f, f.kind is Kind.FLOATS) for f in fields if f.kind in LISTS]
    found += [series for series, gap in numbered(fields) if gap is None]
    has_numbers = any(field.kind is Kind.FLOAT and not field.is_named for field in fields)
    # Looking at text may cost a read, so it is done only where it could change the choice.
    best = max((candidate.rank for candidate in found), default=VectorName.AGAINST)
    for field in fields:
        is_spelled = field.kind in (Kind.TEXT, Kind.BYTES) and not has_role(field.path[-1])
        if is_spelled and names.vector_name(field.path) >= best:
            found += filter(None, [_spelled(field, options, is_alone=not (found or has_numbers))])
    places = {field.path: place for place, field in enumerate(fields)}
    return sorted(found, key=lambda candidate: places[candidate.fields[0].path])


def _single(field: Field, fractions: bool) -> Candidate:
    return Candidate(field.name, (field,), names.vector_name(field.path), fractions)


def _spelled(field: Field, options: ReadOptions, is_alone: bool) -> Candidate | None:
    """A field of text or bytes, if most of its cells spell vectors."""
    cells = [c for c in field.first_cells(SAMPLED_VECTORS) if not is_missing(c) and c != ""]
    cells = cells or field.present[:SAMPLED_VECTORS]
    is_meant = names.vector_name(field.path) >= VectorName.LIKE
    found = readable(cells)
    lists = [values for values in found if not isinstance(values, Packed)]
    if lists and 2 * len(lists) >= len(cells):
        is_code = all(isinstance(c, str) and are_bare_integers(c.encode()) for c in cells)
        is_code = is_code and field.is_named and not is_meant
        return None if is_code else _single(field, any(map(has_fractions, lists)))
    # Words, hashes and images are valid bytes too, so a name or the lack of all else must tell.
    sizes = [values.size for values in found if isinstance(values, Packed) and values.size]
    if 2 * len(sizes) < max(1, len(cells)) or names.is_about_vectors(field.path[-1]):
        return None
    if not is_alone and field.kind is Kind.TEXT and options.bytes_as is None and min(sizes) % 4:
        return None  # a word, such as "word2vec"
    is_only_way = is_alone and field.kind is Kind.BYTES
    is_unnamed = is_alone and not field.is_named and min(sizes) >= _SHORTEST_UNNAMED_BYTES
    is_long = min(sizes) >= 4 or names.vector_name(field.path) >= VectorName.SHORT
    is_asked = options.bytes_as is not None and field.kind is Kind.BYTES
    return (
        _single(field, True)
        if (is_meant and is_long) or is_only_way or is_unnamed or is_asked
        else None
    )


def numbered(fields: Sequence[Field]) -> list[tuple[Candidate, int | None]]:
    """Fields such as d0, d1, d2 under `d*`, in order, and the first number that is missing."""
    groups: dict[tuple[str, ...], list[tuple[int, Field]]] = {}
    for field in fields:
        if field.is_named and (parts := NUMBERED.fullmatch(field.path[-1].strip())):
            stem = (*field.path[:-1], (parts[1] + parts[2]).lower())
            groups.setdefault(stem, []).append((int(parts[3]), field))
    found = []
    for stem, members in groups.items():
        numbers, ordered = zip(*sorted(members, key=lambda member: member[0]), strict=True)
        start = min(numbers[0], 1)
        if numbers[0] <= 1 and ordered[0].kind is Kind.TEXT and len(ordered) > 2:  # as R's V1
            start, numbers, ordered = numbers[0] + 1, numbers[1:], ordered[1:]
        kinds = [field.kind for field in ordered]
        # A field that is empty or damaged in the first rows makes bad rows, not a gap.
        if 2 * sum(kind in NUMBERS for kind in kinds) < len(kinds) or set(kinds) & set(LISTS):
            continue
        if len(numbers) > 1 or ordered[0].name in ("d0", "0"):
            wanted = enumerate(numbers, start)
            gap = next((number for number, own in wanted if own != number), None)
            rank = VectorName.LIKE if names.plain(stem[-1]) in ("", "d", "v", "dim") else None
            rank = VectorName.AGAINST if names.is_label(stem[-1]) else rank
            rank = names.vector_name(stem) if rank is None else rank
            found.append((Candidate(".".join(stem) + "*", ordered, rank, Kind.FLOAT in kinds), gap))
    return found


def has_role(name: str) -> bool:
    return names.is_label(name) or names.is_word(name) or names.document_rank(name) is not None
