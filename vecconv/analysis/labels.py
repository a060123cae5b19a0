"""Keys and their labels, from a file or from a table's column."""

from codecs import BOM_BE, BOM_LE
from collections import Counter
from unicodedata import normalize

from vecconv.analysis.examples import Examples
from vecconv.core.column import values_of
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.text_cells import text_of
from vecconv.formats.support.two_columns import Entry, read_entries
from vecconv.roles.names import is_id, is_word
from vecconv.streams.inputs import open_source

_HEADINGS = ("label", "labels", "class", "category", "tag", "target")


def read_labels(location: Location, read: ReadOptions) -> dict[str, str]:
    with open_source(location) as source:
        is_binary = b"\0" in source.peek(256) and source.peek(2) not in (BOM_LE, BOM_BE)
        try:
            entries = read_entries(source, read, "label")
        except VecconvError as error:
            if not is_binary:
                raise
            raise VecconvError(f"{error}; if it is a table, name the labels after it") from None
    # Labels that look the same are one class.
    entries = [entry._replace(value=normalize("NFC", entry.value.strip())) for entry in entries]
    firsts: dict[str, Entry] = {}
    for entry in _without_header(entries, source.notes):
        if (first := firsts.setdefault(entry.key, entry)).value != entry.value:
            raise source.error(
                f"the key {show(entry.key)} has the label {show(entry.value)}, but "
                f"{show(first.value)} on line {first.line}; each key takes one label, "
                "and the key comes first",
                f"line {entry.line}",
            )
    _warn_of_spellings(entries, source.notes)
    return {key: entry.value for key, entry in firsts.items()}


def column_labels(table: Examples, name: str) -> dict[str, str]:
    if name not in table.columns:
        raise VecconvError(
            f"{name}: no such file of labels, and no such column in {table.name}, the first "
            f"table; its other columns: {listed(table.columns, 100)}"
        )
    values, labels = values_of(table.columns[name]), {}
    for key, row in table.rows.items():
        is_null = values[row] is None or values[row] != values[row]
        if label := "" if is_null else normalize("NFC", text_of(values[row]).strip()):
            labels[key] = label
    if unlabelled := len(table.rows) - len(labels):
        Notes(table.name).warn(f"rows left out that have no {show(name)}: {unlabelled:,}")
    return labels


def _without_header(entries: list[Entry], notes: Notes) -> list[Entry]:
    """A large vocabulary has "word" and "id" too, so it is the label that tells a header."""
    line, key, label = entries[0]
    if Counter(entry.value for entry in entries)[label] > 1:
        return entries
    if not (label.lower() in _HEADINGS or is_id(key) or is_word(key)):
        notes.warn(
            f"line {line} ({show(key)}, {show(label)}) is taken for a header, as no other line "
            "has that label"
        )
    return entries[1:]


def _warn_of_spellings(entries: list[Entry], notes: Notes) -> None:
    firsts: dict[str, str] = {}
    for line, _, label in entries:
        if (first := firsts.setdefault(label.casefold(), label)) != label:
            example = f"line {line}: {show(label)} and {show(first)}"
            notes.tally("labels that differ from another only in case, and are kept apart", example)
    notes.flush()
