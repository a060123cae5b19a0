"""Which field of the records has the keys."""

from collections.abc import Mapping

from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.formats.records.sample import EACH, Field, Path, dotted
from vecconv.formats.records.wrappers import key_in
from vecconv.formats.support.choosing import KeyCandidates, choose_key

Fields = Mapping[Path, Field]
_HELD: dict[type, str] = {dict: "objects", list: "lists"}


def usual_key(notes: Notes, fields: Fields, beside: list[Path], vector: Path) -> Path | None:
    """Fields go by their own names. Of two alike, the one in the list wins, then the outer."""
    by_name: dict[str, Path] = {}
    for path in sorted(beside, key=lambda path: (EACH not in path, len(path))):
        by_name.setdefault(path[-1] or "", path)
    found = _candidates(fields, by_name, vector)
    try:
        chosen = choose_key(notes, None, found, "field")
    except VecconvError:
        by_name = {dotted(path): path for path in beside}
        in_full = _candidates(fields, by_name, vector)
        # A nested `id` that cannot be used is still no reason to take another field.
        found = KeyCandidates(in_full.texts, in_full.by_name_only, found.unusable, found.leading)
        chosen = choose_key(notes, None, found, "field")
    return None if chosen is None else by_name[chosen]


def asked_key(notes: Notes, fields: Fields, reachable: list[Path], asked: str) -> Path | None:
    paths = {dotted(path): path for path in reachable}
    chosen = choose_key(notes, asked, _candidates(fields, paths, ()), "field") if asked else None
    return None if chosen is None else paths[chosen]


def has_integer_keys(found: Field) -> bool:
    return not any(type(key_in(value)) is str for _, value in found.values)


def _candidates(fields: Fields, paths: dict[str, Path], vector: Path) -> KeyCandidates:
    texts, by_name_only, unusable = [], [], {}
    for name, path in paths.items():
        found = fields[path]
        # Text above a list of rows, such as a model's name, does not tell them apart.
        if str in found.kinds and (EACH in path or EACH not in vector):
            texts.append(name)
        elif found.kinds & {str, int} or not (held := _obstacle(found)):
            by_name_only.append(name)
        else:
            unusable[name] = held
    return KeyCandidates(texts, by_name_only, unusable, _leading(fields, vector))


def _obstacle(found: Field) -> str | None:
    """What it holds that is no id."""
    if found.kinds == {type(None)}:
        return "only nulls"
    for _, value in found.values:
        if value is None or value != value or key_in(value) is not None:
            continue  # null and NaN are missing ids, and so bad rows
        if isinstance(value, float):
            return "numbers that are not whole, or too large for a float to keep exact"
        return _HELD.get(type(value), "true or false")
    return None


def _leading(fields: Fields, vector: Path) -> str | None:
    first = next(iter(fields), ())
    if len(vector) != 1 or list(fields)[1:2] != [vector] or fields[first].kinds != {str}:
        return None
    values = [value for _, value in fields[first].values]
    return first[0] if len(set(values)) == len(values) else None
