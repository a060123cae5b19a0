"""Files of several named arrays: which one is the matrix, and which one has its keys."""

import sys
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np

from vecconv.core.batch import Array, Batch, DType
from vecconv.core.errors import counted, show
from vecconv.core.limits import MAX_DIM, MAX_KEY_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.support.choosing import KeyCandidates, choose_key, choose_vector
from vecconv.numeric.dtypes import FLOATS, INTEGERS
from vecconv.streams.text import undecodable

NUMBERS = FLOATS + INTEGERS
NUMPY_NUMBERS = tuple(name for name in NUMBERS if name != "bfloat16")
_WIDE_INTEGERS = {name for name in INTEGERS if not name.endswith("int8")}

# An array of such a name is meant, even if it is unfit and another one would do.
MEANT_NAMES = {"embedding", "embeddings", "vector", "vectors"}


@dataclass(frozen=True)
class Stored:
    """What a header says of one array."""

    shape: tuple[int, ...]
    type_name: str
    key_kind: Literal["text", "integer"] | None = None
    refusal: str | None = None
    """Why it must not be read, to follow its name: "is a link to another file"."""
    attributes: tuple[str, ...] = ()

    @property
    def table_shape(self) -> tuple[int, ...]:
        """A 1-D array is one row, and (N, 1, D) is a model's output for N batches of one."""
        if len(self.shape) == 1:
            return (1, *self.shape)
        rows, inner, width = self.shape[:1], self.shape[1:-1], self.shape[-1:]
        return (*rows, *(size for size in inner if size != 1), *width)


def key_kind(dtype: DType) -> Literal["text", "integer"] | None:
    if dtype.kind in "iu":
        return "integer"
    return "text" if dtype.kind in "USO" and 0 < dtype.itemsize <= 4 * MAX_KEY_BYTES else None


def matrix_shape(source: Source, array: Stored, what: str) -> tuple[int, int]:
    """The rows and width of an array that can be read as vectors."""
    if array.refusal:
        raise source.error(f"{what} {array.refusal}")
    if array.type_name not in NUMBERS:
        raise source.error(
            f"{what} has values of type {array.type_name}, which vecconv does not read; "
            f"save it as one of {', '.join(NUMBERS)}"
        )
    if len(array.table_shape) != 2 or not 1 <= array.shape[-1] <= MAX_DIM:
        raise source.error(
            f"expected rows of 1 to {MAX_DIM:,} values, but {what} has shape {array.shape}; "
            "reshape it to (rows, width)"
        )
    return array.table_shape[0], array.shape[-1]


def choose_matrix(
    source: Source, asked: str | None, arrays: Mapping[str, Stored], kind: str
) -> str:
    """Arrays of one dimension are taken only by name, or where there is nothing else."""
    fit = [name for name, array in arrays.items() if array.key_kind != "text" or array.refusal]
    likely = [name for name in fit if len(arrays[name].shape) > 1 or name.lower() in MEANT_NAMES]
    if asked is not None:
        return asked if asked in arrays else choose_vector(source.notes, asked, likely or fit, kind)
    floats = [name for name in fit if arrays[name].shape and not arrays[name].key_kind]
    likely = likely or floats or fit
    # Wider integers may be token ids, which must not stand in for vectors that the file lacks.
    wide = [name for name in likely if arrays[name].type_name in _WIDE_INTEGERS]
    if len(likely) == 1 and (not wide or len(arrays) == 1):
        return likely[0]
    return choose_vector(source.notes, None, likely, kind, wide)


def choose_key_array(
    source: Source, asked: str | None, arrays: Mapping[str, Stored], matrix: str, kind: str
) -> str | None:
    rows = arrays[matrix].table_shape[0]
    lists = {n: a for n, a in arrays.items() if n != matrix and len(a.shape) == 1 and a.key_kind}
    usable = {n: a for n, a in lists.items() if a.shape == (rows,) or asked is not None}
    texts = [name for name, array in usable.items() if array.key_kind == "text"]
    integers = [name for name, array in usable.items() if array.key_kind == "integer"]
    name = asked if asked and asked in arrays and arrays[asked].refusal else None
    name = name or choose_key(source.notes, asked, KeyCandidates(texts, integers), kind)
    if name is None and asked is None and sum(len(a.shape) > 1 for a in arrays.values()) == 1:
        # Named as keys, and with no other matrix to belong to: its length is a fault.
        name = choose_key(source.notes, None, KeyCandidates([], list(lists)), kind)
    if name is None:
        return None
    remedy = "--key '' reads the vectors without keys"
    if refusal := arrays[name].refusal:
        raise source.error(f"the {kind} {show(name)} {refusal}; {remedy}")
    if (count := arrays[name].shape[0]) != rows:
        counts = f"{show(matrix)} has {counted(rows, 'row')}, but {show(name)} has {count:,} keys"
        raise source.error(f"{counts}; {remedy}")
    return name


def warn_of_unread(
    source: Source, options: ReadOptions, names: Iterable[str], read: Collection[str | None]
) -> None:
    """Whoever names an array knows that there are others."""
    others = [name for name in names if name not in read]
    if others and options.vector is None:
        listed = ", ".join(show(name, 100) for name in others[:10])
        more = f" and {len(others) - 10:,} more" if len(others) > 10 else ""
        source.notes.warn(f"also holds {listed}{more}, not read; --vector NAME says what to read")


def key_texts(source: Source, items: Array, rows_before: int, options: ReadOptions) -> list[str]:
    """Keys from an array of integers, text or encoded text."""
    if items.dtype.kind == "U":
        points = items.view(f"{items.dtype.byteorder}u4").reshape(len(items), -1)
        if (wrong := points.max(axis=1) > sys.maxunicode).any():
            place = f"row {rows_before + int(wrong.argmax()) + 1}"
            raise source.error("the key is not Unicode text; the file is damaged", place)
    if items.dtype.kind not in "SO":
        return list(map(str, items.tolist()))
    keys: list[str] = []
    try:
        for raw in items.tolist():
            keys.append(raw.decode(options.encoding, options.encoding_errors))
    except UnicodeError as error:
        problem = f"the key {show(raw)} is {undecodable(error, options)}"
        raise source.error(problem, f"row {rows_before + len(keys) + 1}") from None
    return keys


def with_keys(
    reading: Reading, name: str, array: Stored, read_keys: Callable[[], Generator[str, None, None]]
) -> Reading:
    """Join the rows to an array of keys, which has one for each."""

    def batches() -> Iterator[Batch]:
        with closing(read_keys()) as keys:
            for batch in reading.batches:
                yield replace(batch, keys=list(islice(keys, len(batch))))

    def view(access: Access) -> View:
        assert reading.view is not None
        return replace(reading.view(access), keys=list(read_keys()))

    integers = array.key_kind == "integer"
    schema = replace(reading.schema, has_keys=True, integer_keys=integers, key_name=name)
    schema = replace(schema, key_type=np.dtype(array.type_name) if integers else None)
    return Reading(schema, batches(), view=view if reading.view else None)
