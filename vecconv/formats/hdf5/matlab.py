"""MATLAB 7.3 files: HDF5 with the axes in reverse, and with text and cells stored as arrays."""

from dataclasses import replace
from typing import Any

from vecconv.formats.support.stored_array import NUMBERS, Stored
from vecconv.roles.fields import Kind

CLASS = "MATLAB_class"
INTERNAL_GROUPS = ("#refs#", "#subsystem#")
_NUMBER_CLASSES = {"double", "single", "logical", *NUMBERS}


def describe_variable(dataset: Any, stored: Stored) -> Stored:
    """The dataset as MATLAB shows it. It has no scalars and no 1-D arrays, only matrices."""
    kind, shape = _class_of(dataset), stored.shape[::-1]
    if kind == "cell" and len(shape) == 2 and 1 in shape and _holds_text(dataset):
        return Stored((max(shape),), "text", Kind.TEXT)
    if kind not in _NUMBER_CLASSES or "MATLAB_empty" in stored.attributes:
        return Stored((), "", refusal="is a MATLAB variable that holds no matrix of numbers")
    return replace(stored, shape=() if shape == (1, 1) else shape)


def cell_texts(dataset: Any, rows: slice) -> list[str]:
    """Those items of a cell array of text."""
    references = dataset[0, rows] if dataset.shape[0] == 1 else dataset[rows, 0]
    return [_text(dataset.file[one]) for one in references]


def _class_of(dataset: Any) -> str:
    kind = dataset.attrs.get(CLASS, "")
    return kind.decode(errors="replace") if isinstance(kind, bytes) else str(kind)


def _holds_text(cells: Any) -> bool:
    if cells.dtype.kind != "O" or not cells.size:
        return False
    return all(_is_text(cells.file[cells[at, at]]) for at in (0, -1))


def _is_text(item: Any) -> bool:
    is_stored_here = hasattr(item, "shape") and not (item.is_virtual or item.external)
    return is_stored_here and _class_of(item) == "char"


def _text(item: Any) -> str:
    if not _is_text(item):
        raise ValueError("a cell among the keys holds no text")
    if "MATLAB_empty" in item.attrs:
        return ""
    codec = "utf-32-le" if item.dtype.itemsize == 4 else "utf-16-le"
    return str(item[()].astype("<u4" if codec == "utf-32-le" else "<u2").tobytes(), codec)
