"""Which fields hold the vectors."""

from collections.abc import Sequence

from vecconv.cells.vectors import SPARSE
from vecconv.cells.wrappers import may_be_sparse
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles import names
from vecconv.roles.asked import field_named
from vecconv.roles.fields import LISTS, NUMBERS, Field, Kind
from vecconv.roles.names import VectorName
from vecconv.roles.vector_candidates import Candidate, candidates, has_role, numbered, outermost

Choice = tuple[tuple[Field, ...], str]
"""The fields, and the reason."""
_NAME_THEM = "name the fields of the values with --vector A,B,C or --vector FIRST..LAST"


class NoVectors(VecconvError):
    """Nothing in the table looks like vectors."""


def choose_vector(fields: Sequence[Field], options: ReadOptions, notes: Notes) -> Choice:
    """`fields` are those that no flag has given another role."""
    if options.vector is not None:
        return _as_asked(fields, options.vector, notes), "--vector"
    if declared := [field for field in fields if field.declared == "vector"]:
        if declared[0].kind in NUMBERS:
            return tuple(declared), "declared"
        return (max(declared, key=lambda field: names.vector_name(field.path)),), "declared"
    fields = outermost([field for field in fields if field.declared is None])
    found = candidates(fields, options)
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
    for series, gap in numbered(fields):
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
    unexplained = [f for f in fields if f not in numbers and f.is_named and not has_role(f.name)]
    if len(unexplained) > 1 or (len(values) == 1 and len(fields) > 2):
        return ()
    if 0 < len(integers) < len(values):
        raise notes.error(
            f"{show(integers[0].name)} holds only integers, so it may not be a value; choose it "
            f"with --key NAME, or {_NAME_THEM}"
        )
    return tuple(values)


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
    for series, gap in numbered(fields):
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
            offered = (c.name for c in candidates(outermost(fields), ReadOptions()))
            raise notes.error(
                f"has no field {show(part)} that can hold vectors; "
                f"those that can: {listed(offered, 30)}"
            )
        chosen += fields[fields.index(ends[0]) : fields.index(ends[-1]) + 1]
    if not chosen or len(set(chosen)) < len(chosen):
        raise notes.error(f"--vector {show(asked)} must name each field once, in order")
    return tuple(chosen)
