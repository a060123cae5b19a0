"""What the writer asks of the reader: whether it would take these rows as they are meant."""

from vecconv.cells.numbers import is_number
from vecconv.core.batch import Schema
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.delimited.columns import Columns
from vecconv.formats.delimited.layout import ColumnChooser
from vecconv.formats.delimited.packed import Asked
from vecconv.formats.delimited.sample import best_sample


def reads_back(text: bytes, schema: Schema) -> bool:
    """Whether the key and the values are found where we put them, with no warning."""
    sample, _ = best_sample(text, True, Asked())
    if sample is None or sample.header is None or sample.titles:
        return False
    notes = Notes("", quiet=True)
    try:
        layout = ColumnChooser(Columns(notes, sample, ReadOptions())).layout()
    except VecconvError:
        return False
    values = list(range(schema.has_keys, schema.has_keys + schema.dim))
    has_same_key = layout.key == (0 if schema.has_keys else None)
    return layout.values == values and has_same_key and not notes.said


def has_lines_like_rows(head: bytes, tail: bytes, separator: bytes, dim: int) -> bool:
    """Whether a line of the text around the values has as many numbers in its cells as a row."""
    lines = head.split(b"\n")[:-1] + tail.split(b"\n")[1:]
    cells = (line.split(separator) for line in lines if line.count(separator) >= dim)
    return any(sum(is_number(cell.strip(b' \t\r"')) for cell in row) >= dim for row in cells)
