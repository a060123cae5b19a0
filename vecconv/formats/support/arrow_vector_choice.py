"""Which columns of an Arrow table are the vectors."""

import re
from collections.abc import Mapping

from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_lists import (
    SPARSE,
    innermost_list,
    is_dense_or_sparse,
    is_plain_list,
    may_be_sparse,
    number_type,
)
from vecconv.formats.support.arrow_paths import Place, is_bytes, is_float, is_number, is_text
from vecconv.formats.support.choosing import (
    choose_vector,
    is_id_name,
    is_key_name,
    is_like_vectors,
    is_never_vectors,
    refuse_stand_in,
)
from vecconv.formats.support.named_arrays import MEANT_NAMES

_NUMBERED = re.compile(r"(.*?)([0-9]{1,7})", re.DOTALL)
# As text or bytes, `embedding_model` and `vector_id` only speak of the vectors.
_ABOUT_VECTORS = re.compile(r"(id|key|model|name|type|version|hash|url|path|text)\Z", re.IGNORECASE)


def choose_vector_columns(
    notes: Notes, places: Mapping[str, Place], options: ReadOptions
) -> list[str]:
    """One column of lists, bytes or text, or a column for each value."""
    places = {name: place for name, place in places.items() if name != options.key}
    series = numbered_series([name for name, place in places.items() if is_number(place.kind)])
    choices = {name: [name] for name in _lists(places)}
    choices |= {name: names for name, names in series.items() if names and name not in choices}
    if options.vector is not None:
        return _as_asked(notes, options.vector, places, choices)
    top = [name for name, place in places.items() if not place.is_nested]
    floats = [name for name in top if is_float(places[name].kind) and not is_id_name(name)]
    packed, likely = _packed(places), _likely(choices, places)
    integers = [name for name in likely if not any(_has_floats(n, places) for n in choices[name])]
    is_weak = bool(likely) and integers == likely and not any(map(is_like_vectors, likely))
    if packed and (
        options.bytes_as is not None
        or (any(map(_is_meant, packed)) and not any(map(_is_meant, likely)))
        or (is_weak and any(map(is_like_vectors, packed)))
    ):
        return [choose_vector(notes, None, packed, "column")]
    if likely:
        chosen = choices[choose_vector(notes, None, likely, "column", integers)]
    # Floats with nothing beside them but one key, as in: word, x, y, z.
    elif not (choices or series) and len(floats) >= max(2, len(top) - 1):
        notes.warn(f"the columns {listed(floats)} were taken as the values of each vector")
        chosen = floats
    elif packed:
        chosen = [choose_vector(notes, None, packed, "column")]
    elif sparse := [name for name, place in places.items() if may_be_sparse(place.kind)]:
        raise notes.error(f"the column {show(sparse[0])} holds {SPARSE}")
    elif choices:
        refuse_stand_in(notes, list(choices), top)
        chosen = choices[choose_vector(notes, None, list(choices), "column")]
    else:
        raise _none_found(notes, places)
    if chosen == ["values"] and "indices" in choices:
        raise notes.error(
            f"the columns 'indices' and 'values' hold {SPARSE}; if 'values' is dense all the same, "
            "pass --vector values"
        )
    holders = {places[name].path[0] for name in chosen}
    refuse_stand_in(notes, chosen, [name for name in top if name not in holders])
    return chosen


def _as_asked(
    notes: Notes, asked: str, places: Mapping[str, Place], choices: Mapping[str, list[str]]
) -> list[str]:
    if asked in choices:
        return choices[asked]
    if all(name in places and is_number(places[name].kind) for name in asked.split(",")):
        return list(dict.fromkeys(asked.split(",")))
    if (place := places.get(asked)) and (is_bytes(place.kind) or is_text(place.kind)):
        return [asked]
    if place and innermost_list(place.kind):  # by way of its wrapper, which knows sparse rows
        return [next(name for name in _lists(places) if place.is_within(places[name]))]
    if not (offered := [*choices, *_packed(places)]):
        raise _none_found(notes, places)
    name = choose_vector(notes, asked, offered, "column")
    return choices.get(name, [name])


def _is_meant(name: str) -> bool:
    return name.strip().lower() in MEANT_NAMES


def _lists(places: Mapping[str, Place]) -> list[str]:
    """A wrapper stands for all that is in it."""
    found: list[str] = []
    for name, place in places.items():
        if innermost_list(place.kind) and not (found and place.is_within(places[found[-1]])):
            found.append(name)
    return found


def _has_floats(name: str, places: Mapping[str, Place]) -> bool:
    kind = places[name].kind
    return is_float(kind if is_number(kind) else number_type(kind))


def _likely(choices: Mapping[str, list[str]], places: Mapping[str, Place]) -> list[str]:
    """A list in a struct or a wrapper needs a good name to count beside a plain one."""
    sparse = [place for place in places.values() if may_be_sparse(place.kind)]
    plain, others, named = [], [], []
    for name, (first, *_) in choices.items():
        place = places[first]
        is_sparse = any(map(place.is_within, sparse)) and not is_dense_or_sparse(place.kind)
        if is_never_vectors(name) or (is_sparse and not _is_meant(name)):
            continue
        if not place.is_nested and (is_number(place.kind) or is_plain_list(place.kind)):
            plain.append(name)
            continue
        others.append(name)
        looks_right = is_like_vectors(name) or is_dense_or_sparse(place.kind)
        if _is_meant(place.path[-1]) or (looks_right and _has_floats(first, places)):
            named.append(name)
    if any(map(_is_meant, plain)):
        return plain
    if any(map(is_like_vectors, plain)):
        return plain + list(filter(_is_meant, named))
    if not named:
        return plain or others
    meant = [name for name in named if _is_meant(places[choices[name][0]].path[-1])]
    return [name for name in plain if _has_floats(choices[name][0], places)] + (meant or named)


def _packed(places: Mapping[str, Place]) -> list[str]:
    """The columns of bytes or text that are named like vectors, or else all those of bytes."""
    cells = [name for name, place in places.items() if is_bytes(place.kind) or is_text(place.kind)]
    cells = [name for name in cells if not _ABOUT_VECTORS.search(name) and not is_key_name(name)]
    named = [name for name in cells if is_like_vectors(places[name].path[-1])]
    return named or [n for n in cells if is_bytes(places[n].kind) and not is_never_vectors(n)]


def numbered_series(names: list[str]) -> dict[str, list[str]]:
    """Columns such as d0, d1, d2 under `d*`, in order. A series with a gap has none."""
    series: dict[str, list[tuple[int, str]]] = {}
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            series.setdefault(f"{match[1]}*", []).append((int(match[2]), name))
    found = {}
    for pattern, numbered in series.items():
        numbers, ordered = zip(*sorted(numbered), strict=True)
        is_whole = numbers[0] <= 1 and numbers == tuple(range(numbers[0], numbers[-1] + 1))
        if len(numbers) > 1:
            found[pattern] = list(ordered) if is_whole else []
    return found


def _none_found(notes: Notes, places: Mapping[str, Place]) -> Exception:
    found = listed(f"{name}: {place.kind}" for name, place in places.items() if not place.is_nested)
    return notes.error(
        f"found no column that holds lists of numbers, nor numbered columns without a gap, among "
        f"{found}; name a column for each value with --vector A,B,C, or one of bytes or text with "
        "--vector NAME"
    )
