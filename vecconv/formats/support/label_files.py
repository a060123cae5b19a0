"""The projector's key file with other columns: cells by TABs, under a header, never quoted."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vecconv.core.batch import KEY_NAME, Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.formats.support.text_cells import text_of
from vecconv.roles.names import is_heading

_BREAK = re.compile(r"[\t\r\n]")


def label_names(first_line: str, notes: Notes) -> list[str]:
    """The header's names. None unless it has a TAB, and starts with a column's usual name."""
    names = first_line.split("\t")
    if not is_heading(names[0]):
        return []
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise notes.error(f"more than one column is named {show(name)}; rename one", "line 1")
    return names if len(names) > 1 else []


def split_labels(batch: Batch, names: Sequence[str], notes: Notes) -> Batch:
    """The batch, whose keys are whole lines, with their first cells as keys."""
    rows = [line.split("\t") for line in batch.keys or ()]
    for index, cells in enumerate(rows):
        if len(cells) != len(names):
            place = f"line {batch.source_row(index) + 2}"
            raise notes.error(f"expected {len(names)} cells by TABs, found {len(cells)}", place)
    keys, *others = zip(*rows, strict=True)
    columns = {n: [cell or None for cell in c] for n, c in zip(names[1:], others, strict=True)}
    return replace(batch, keys=list(keys), columns=columns)


def label_header(schema: Schema) -> str:
    key, names = KEY_NAME, [_BREAK.sub(" ", name) for name in schema.columns]
    while key in names:
        key = "_" + key
    return "\t".join([key, *names])


def label_lines(batch: Batch, notes: Notes) -> list[str]:
    columns = [batch.keys or []]
    for column in batch.columns.values():
        texts = ["" if value is None else text_of(value) for value in values_of(column)]
        for index, text in enumerate(texts):
            if _BREAK.search(text):
                what = "labels whose TABs and line breaks became spaces"
                notes.tally(what, batch.place(index), remark=True)
                texts[index] = _BREAK.sub(" ", text)
        columns.append(texts)
    return list(map("\t".join, zip(*columns, strict=True)))


def label_of(value: Any) -> str | None:
    """What a value reads back as."""
    return None if value is None else _BREAK.sub(" ", text_of(value)) or None
