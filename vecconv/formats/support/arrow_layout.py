"""Which columns of an Arrow table are the vectors, the keys and the others."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.arrow_lists import innermost_list
from vecconv.formats.support.arrow_paths import (
    ArrowInput,
    Place,
    is_bytes,
    is_float,
    is_list,
    is_text,
    is_whole,
    other_columns,
    places_of,
)
from vecconv.formats.support.arrow_tags import PandasIndex, pandas_index, tagged_roles
from vecconv.formats.support.arrow_vector_choice import choose_vector_columns
from vecconv.formats.support.choosing import (
    KeyCandidates,
    choose_key,
    is_id_name,
    is_key_name,
    is_never_vectors,
)

ENDS_IN_ID = re.compile(r"(?i:[_ -]id)\Z|[a-z]I[dD]\Z")


@dataclass(frozen=True)
class Layout:
    places: Mapping[str, Place]
    vector: list[str]
    """One column of lists, bytes or text, or a column for each value."""
    key: str | None
    others: list[str]
    row_number_column: str | None = None

    @property
    def stored_names(self) -> list[str]:
        """The table's own columns that have to be read."""
        used = [*self.vector, *([] if self.key is None else [self.key]), *self.others]
        places = (self.places[name] for name in used)
        return list(dict.fromkeys(place.path[0] for place in places if place.numbers is None))


def choose_layout(notes: Notes, table: ArrowInput, options: ReadOptions) -> Layout:
    if repeated := [name for name, count in Counter(table.fields.names).items() if count > 1]:
        raise notes.error(f"more than one column is named {show(repeated[0])}; rename them")
    places, index = places_of(table.fields), pandas_index(table, notes)
    own_key, own_vector = tagged_roles(table.fields)
    if options.vector is None and own_vector and innermost_list(places[own_vector].kind):
        options = replace(options, vector=own_vector)
    vector = choose_vector_columns(notes, places, options)
    if index.place is not None:
        places.setdefault(index.place.path[0], index.place)
    taken = {places[name].path for name in vector}
    rest = {
        name: place
        for name, place in places.items()
        if not any(place.path[:end] in taken for end in range(1, len(place.path) + 1))
    }
    choice = _KeyChoice(notes, table, rest, places[vector[0]])
    asked = own_key if options.key is None and own_key not in vector else options.key
    key = choice.plain(index) if asked is None else choice.asked(asked)
    others = other_columns(places, [*vector, *([] if key is None else [key])])
    # With a wrong name all are left in, for the message that lists them.
    if (kept := options.kept_columns) is not None and set(kept) <= set(others):
        others = list(dict.fromkeys(kept))
    return Layout(places, vector, key, others, index.name if index.counts_rows else None)


@dataclass(frozen=True)
class _KeyChoice:
    notes: Notes
    table: ArrowInput
    places: Mapping[str, Place]
    vector: Place

    def asked(self, name: str) -> str | None:
        name = self._inside_wrapper(name)
        return choose_key(self.notes, name, self._candidates(list(self.places), name), "column")

    def plain(self, index: PandasIndex) -> str | None:
        """Fields in structs count only if the vectors are in one too."""
        names = [name for name, place in self.places.items() if not place.is_nested]
        ids = list(filter(is_id_name, names))
        if len(ids) == 1 and self._inside_wrapper(ids[0]) != ids[0]:
            return self.asked(ids[0])
        if not any(map(is_key_name, names)):
            if index.name in names and ENDS_IN_ID.search(index.name):
                return self.asked(index.name)
            if self.vector.is_nested and (nested := self._nested_by_name()):
                if len(nested) == 1:
                    return self.asked(nested[0])
                return choose_key(self.notes, None, KeyCandidates(nested), "column")
            if self.vector.is_nested:
                names += (n for n, p in self.places.items() if p.path[:-1] == self.vector.path[:-1])
        found = self._candidates(names, None)
        if index.is_stale and index.name is not None:
            stale = {index.name: "pandas' index of other rows than the table has"}
            found = replace(found, unusable={**found.unusable, **stale})
        found = replace(found, leading=self._leading(names))
        return choose_key(self.notes, None, found, "column")

    def _inside_wrapper(self, name: str) -> str:
        """An id may be a struct of one field, such as `{"$oid": ...}`."""
        place = self.places.get(name)
        if place is None or place.kind.num_fields != 1:
            return name
        inner = f"{name}.{place.kind.field(0).name}"
        return inner if inner in self.places and self.places[inner].is_within(place) else name

    def _nested_by_name(self) -> list[str]:
        named = {n: p for n, p in self.places.items() if is_key_name(p.path[-1]) and p.is_nested}
        beside = [name for name, place in named.items() if place.path[:-1] == self.vector.path[:-1]]
        ids = [name for name in beside or named if is_id_name(named[name].path[-1])]
        return ids or beside

    def _candidates(self, names: list[str], asked: str | None) -> KeyCandidates:
        texts, by_name_only, unusable = [], [], {}
        for name in names:
            kind = self.places[name].kind
            is_meant = name == asked or is_id_name(name)
            if is_text(kind):
                texts.append(name)
            elif _can_be_keys(kind, is_meant):
                by_name_only.append(name)
            elif name == asked or not (is_list(kind) and is_never_vectors(name)):
                unusable[name] = "only nulls" if str(kind) == "null" else f"values of type {kind}"
        return KeyCandidates(texts, by_name_only, unusable)

    def _leading(self, names: list[str]) -> str | None:
        first, *after = self.table.fields.names
        is_before = first in names and after[:1] == [self.vector.path[0]]
        if not (is_before and is_text(self.places[first].kind) and any(map(is_key_name, after))):
            return None
        piece = next(self.places[first].pieces(self.table), None)
        return first if piece and len(piece.drop_null().unique()) == len(piece) else None


def _can_be_keys(kind: Any, is_meant: bool) -> bool:
    """pandas turns integers into floats as soon as one is missing. Each row is checked later."""
    if is_float(kind) or str(kind).startswith("fixed_size_binary"):
        return is_meant
    return is_whole(kind) or is_bytes(kind) or str(kind) == "extension<arrow.uuid>"
