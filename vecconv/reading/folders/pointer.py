"""Telling whoever named a bare matrix where its texts may be. Only names are looked at."""

import os
from contextlib import suppress
from itertools import islice

from vecconv.core.location import LocationKind
from vecconv.core.reading import Reading
from vecconv.reading.folders.ignored import (
    MOST_COMPANIONS,
    is_ignored,
    is_named_for_entries,
    may_have_entries,
)
from vecconv.reading.inputs import Inputs


def point_to_neighbour(reading: Reading, inputs: Inputs) -> None:
    schema, is_alone = reading.schema, not (inputs.are_shards or inputs.assembly or inputs.store)
    if schema.columns or (schema.has_keys and not schema.integer_keys) or not is_alone:
        return
    for file in (one for one in inputs.locations if one.kind is LocationKind.PATH):
        with suppress(OSError), os.scandir(file.path.parent) as entries:
            for name in sorted(entry.name for entry in islice(entries, 4 * MOST_COMPANIONS)):
                stem, kind = os.path.splitext(name)
                is_twin = stem == file.path.stem and kind == ".pkl"
                is_likely = is_twin or is_named_for_entries(stem)
                is_other = name != file.filename and not is_ignored(name)
                if is_likely and is_other and may_have_entries(kind) and ".meta." not in name:
                    reading.notes.remark(
                        f"{name} beside it may have its ids or texts; to read both, name the folder"
                    )
                    return
