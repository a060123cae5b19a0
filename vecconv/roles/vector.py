"""Which fields hold the vectors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from vecconv.cells.keys import is_missing
from vecconv.cells.lists import are_bare_integers
from vecconv.cells.packed import Packed
from vecconv.cells.vectors import SPARSE, has_fractions, readable
from vecconv.cells.wrappers import may_be_sparse
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles import names
from vecconv.roles.asked import field_named
from vecconv.roles.fields import LISTS, NUMBERS, SAMPLED_VECTORS, Field, Kind
from vecconv.roles.names import VectorName

Choice = tuple[tuple[Field, ...], str]
"""The fields, and the reason."""

NUMBERED = re.compile(r"(.*?)([ _.\[-]?)(\d{1,7})\]?", re.DOTALL | re.ASCII)
_NAME_THEM = "name the fields of the values with --vector A,B,C or --vector FIRST..LAST"
_SHORTEST_UNNAMED_BYTES = 12


class NoVectors(VecconvError):
    """Nothing in the table looks like vectors."""


@dataclass(frozen=True)
class Candidate:
    name: str
    fields: tuple[Field, ...]
    rank: VectorName
    has_fractions: bool


def choose_vector(fields: Sequence[Field], options: ReadOptions, notes: Notes) -> Choice:
    """`fields` are those that no flag has given another role."""
    if options.vector is not None:
        return _as_asked(fields, options.vector, notes), "--vector"
    if declared := [field for field in fields if field.declared == "vector"]:
        if declared[0].kind in NUMBERS:
            return tuple(declared), "declared"
        return (max(declared, key=lambda field: names.vector_name(field.path)),), "declared"
    fields = _outermost([field for field in fields if field.declared is None])
    found = _candidates(fields, options)
    likely = [candidate for candidate in found if candidate.rank > VectorName.AGAINST]
    best = max((candidate.rank for candidate in likely), default=VectorName.AGAINST)
    if best < VectorName.USUAL and (meant := _unreadable(fields, likely)):
        if not found:
            return (meant,), "its name"  # whose cells will say what is wrong
        held = Kind.SPARSE if any(map(may_be_sparse, meant.first_cells(1))) else meant.kind
        raise notes.error(
            f"{show(meant.name)} holds {held.value}, not dense vectors; if those are in "
            f"{listed((c.name for c in found), 3)} instead, say so with --vector"
        )
    if not likely:
        return _without_candidates(fields, found, options, notes)
    chosen, reason = _best_of(likely, best, notes)
    _refuse_doubt(chosen, fields, notes)
    return chosen.fields, reason


def _outermost(fields: Sequence[Field]) -> list[Field]:
    """A wrapper stands for all that is in it."""
    whole = {field.path for field in fields if field.kind in (*LISTS, Kind.SPARSE, Kind.BYTES)}
    return [f for f in fields if not any(f.path[:n] in whole for n in range(1, len(f.path)))]


def _candidates(fields: Sequence[Field], options: ReadOptions) -> list[Candidate]:
    found = [_single(f, f.kind is Kind.FLOATS) for f in fields if f.kind in LISTS]
    found += [series for series, gap in _numbered(fields) if gap is None]
    has_numbers = any(field.kind is Kind.FLOAT and not field.is_named for field in fields)
    # Looking at text may cost a read, so it is done only where it could change the choice.
    best = max((candidate.rank for candidate in found), default=VectorName.AGAINST)
    for field in fields:
        is_spelled = field.kind in (Kind.TEXT, Kind.BYTES) and not _has_role(field.path[-1])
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


def _numbered(fields: Sequence[Field]) -> list[tuple[Candidate, int | None]]:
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


def _unreadable(fields: Sequence[Field], likely: list[Candidate]) -> Field | None:
    """Token ids or coordinates must not stand in for an `embedding` that cannot be read."""
    used = [field for candidate in likely for field in candidate.fields[:1]]
    is_rivalled = any(candidate.rank >= VectorName.LIKE for candidate in likely)
    depths = [len(c.fields[0].path) for c in likely if c.rank >= VectorName.SHORT]
    for field in fields:
        if depths and len(field.path) > min(depths):
            continue  # as `metadata.embedding` beside `values`, which may name the model
        is_usual = names.vector_name(field.path[-1:]) is VectorName.USUAL
        is_usual &= field.kind not in NUMBERS
        if field.kind is Kind.NULL and not is_rivalled:
            is_usual |= names.ends_like_vectors(field.path[-1])
        if field.kind is Kind.MULTI and likely and not is_rivalled:
            # A flat list beside a matrix is as likely to be a column of its rows.
            is_usual |= names.vector_name(field.path) > VectorName.AGAINST
        if is_usual and not any(own is field or own.is_within(field) for own in used):
            return field
    return None


def _best_of(likely: list[Candidate], best: VectorName, notes: Notes) -> tuple[Candidate, str]:
    if len(likely) == 1:
        return likely[0], "the only candidate"
    named = [candidate for candidate in likely if candidate.rank == best]
    if len(named) == 1:
        return named[0], "its name"
    named = [candidate for candidate in named if candidate.has_fractions] or named
    depth = min(len(candidate.fields[0].path) for candidate in named)
    if len(outer := [c for c in named if len(c.fields[0].path) == depth]) == 1:
        return outer[0], "the only one of fractions" if len(named) == 1 else "the outermost"
    raise notes.error(
        f"more than one field could hold the vectors: {listed((c.name for c in likely), 30)}; "
        "choose with --vector NAME"
    )


def _refuse_doubt(chosen: Candidate, fields: Sequence[Field], notes: Notes) -> None:
    first = chosen.fields[0]
    beside = [field for field in fields if field.path[:-1] == first.path[:-1]]
    if first.path[-1] == "values" and any(
        f.path[-1] == "indices" and f.kind in LISTS for f in beside
    ):
        raise notes.error(
            f"'indices' and 'values' hold {SPARSE}. If {show(first.name)} is dense all the same, "
            f"pass --vector {first.name}"
        )
    if chosen.rank > VectorName.NEUTRAL:
        return
    rivals = [f for f in beside if f.kind is Kind.FLOAT and f not in chosen.fields]
    if first.kind in NUMBERS and len(rivals) >= len(chosen.fields):
        raise notes.error(
            f"{show(rivals[0].name)} could be a value as well as {show(first.name)}; {_NAME_THEM}"
        )
    if not chosen.has_fractions and first.is_named and len(chosen.fields) == 1:
        notes.warn(
            f"the field {show(first.name)}, which has only integers, was read as the vectors; "
            "--vector confirms that"
        )


def _without_candidates(
    fields: Sequence[Field], ruled_out: list[Candidate], options: ReadOptions, notes: Notes
) -> Choice:
    for series, gap in _numbered(fields):
        if gap is not None and series.has_fractions:
            raise notes.error(f"the fields {show(series.name)} lack the number {gap}; {_NAME_THEM}")
    if sparse := [field for field in fields if field.kind is Kind.SPARSE]:
        raise notes.error(f"{show(sparse[0].name)} holds {SPARSE}")
    if ruled_out:
        name = ruled_out[0].name
        raise NoVectors(
            f"{notes.name}: found no field that holds vectors; {show(name)} is a list of numbers, "
            f"but by its name something else. To read it all the same, pass --vector {name}"
        )
    if values := _loose_numbers([f for f in fields if len(f.path) == 1], options, notes):
        return values, "the only numbers"
    held = listed(f"{field.name}: {field.kind.value}" for field in fields if len(field.path) == 1)
    raise NoVectors(
        f"{notes.name}: found no field that holds vectors, among {held}; name it with --vector "
        "NAME, or a field for each value with --vector A,B,C"
    )


def _loose_numbers(fields: list[Field], options: ReadOptions, notes: Notes) -> tuple[Field, ...]:
    """Where names are no help, as in `word, x, y, z`: the numbers that are no ids or labels."""
    numbers = [field for field in fields if field.kind in NUMBERS]
    values = [field for field in numbers if not names.is_label(field.name)]
    # Among counts, such as those of words, a field named `class` is one more count.
    if not any(field.kind is Kind.FLOAT for field in numbers) and len(numbers) == len(fields) > 2:
        values = [
            field for field in numbers if not names.is_id(field.name) or field is not fields[0]
        ]
    integers = [field for field in values if field.kind is Kind.INTEGER]
    if len(values) == len(integers) <= 1:
        return ()
    if not any(field.is_named for field in values):
        is_mixed = options.key is None and values[0] in integers and len(integers) < len(values)
        return tuple(values[1:] if is_mixed and _are_ids(values, fields, notes) else values)
    unexplained = [f for f in fields if f not in numbers and f.is_named and not _has_role(f.name)]
    if len(unexplained) > 1 or (len(values) == 1 and len(fields) > 2):
        return ()
    if 0 < len(integers) < len(values):
        raise notes.error(
            f"{show(integers[0].name)} holds only integers, so it may not be a value; choose it "
            f"with --key NAME, or {_NAME_THEM}"
        )
    return tuple(values)


def _has_role(name: str) -> bool:
    return names.is_label(name) or names.is_word(name) or names.document_rank(name) is not None


def _are_ids(values: list[Field], fields: list[Field], notes: Notes) -> bool:
    """Whether the first of these, of integers before fractions, is no value."""
    if values[0] is not fields[0] or fields[1] is not values[1]:
        return values[0] is fields[0]
    first = values[0].present
    if 10 * len(set(first)) < 9 * len(first):
        rest = show(f"{values[1].name}..{values[-1].name}", 200)
        raise notes.error(
            "the first column, of integers that repeat, could be labels or values; "
            f"--vector {rest} leaves it out of the vectors, and --key '' reads it as values"
        )
    notes.warn(
        "the first column, of distinct integers, was read as keys; --key '' reads it as values"
    )
    return True


def _as_asked(fields: Sequence[Field], asked: str, notes: Notes) -> tuple[Field, ...]:
    """A field, the stem of numbered ones, or a list of fields and ranges of them."""
    if (field := field_named(fields, asked)) and field.kind not in NUMBERS:
        # By way of its wrapper, which knows which rows are sparse.
        return (next((f for f in fields if f.kind in LISTS and field.is_within(f)), field),)
    stem = asked.lower().removesuffix("*")
    for series, gap in _numbered(fields):
        if stem in (own := series.name.lower()[:-1], own.rstrip(" _.[-") or "0"):
            if gap is not None:
                raise notes.error(
                    f"the fields {show(series.name)} lack the number {gap}; {_NAME_THEM}"
                )
            return series.fields
    chosen: list[Field] = []
    for part in [asked] if field else asked.split(","):
        ends = [field_named(fields, part)]
        ends = ends if ends[0] else [field_named(fields, end) for end in part.split("..", 1)]
        if ends[0] is None or ends[-1] is None:
            offered = (c.name for c in _candidates(_outermost(fields), ReadOptions()))
            raise notes.error(
                f"has no field {show(part)} that can hold vectors; "
                f"those that can: {listed(offered, 30)}"
            )
        chosen += fields[fields.index(ends[0]) : fields.index(ends[-1]) + 1]
    if not chosen or len(set(chosen)) < len(chosen):
        raise notes.error(f"--vector {show(asked)} must name each field once, in order")
    return tuple(chosen)
