r"""Binary archives. An entry is `key \0B`, a type such as `FV `, its sizes, and the values."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vecconv.cells.bad_rows import skip_or_refuse
from vecconv.cells.numbers import text_dtype
from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.errors import counted, show
from vecconv.core.limits import BATCH_BYTES, MAX_DIM, MAX_KEY_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.kaldi.shapes import matrix_problem
from vecconv.formats.support.scanning import check_dim
from vecconv.streams.text import undecodable

_START = re.compile(rb"\s*+([^\0- ]++) \0B")
_HEAD = re.compile(_START.pattern + rb"([FD])(?:V |M \x04(.{4}))\x04(.{4})", re.DOTALL)
_LONGEST_HEAD = MAX_KEY_BYTES + 32
_STORED: dict[bytes, DType] = {b"F": np.dtype("<f4"), b"D": np.dtype("<f8")}


class _Entry(NamedTuple):
    offset: int
    key: bytes
    kind: bytes
    dim: int
    values: memoryview
    cut_short: bool


def is_binary(source: Source) -> bool:
    return bool(_START.match(source.peek(_LONGEST_HEAD)))


def read_binary(source: Source, options: ReadOptions) -> Reading:
    head = source.peek(_LONGEST_HEAD)
    if not (first := _HEAD.match(head)):
        raise source.error(_head_problem(head), _place(1, 0))
    if problem := _shape_problem(first):
        raise source.error(problem, _place(1, 0, first[1]))
    dim, stored = _number(first[4]), _STORED[first[2]]
    check_dim(source, dim, _place(1, 0))
    schema = Schema(dim, np.promote_types(stored, text_dtype(options)), has_keys=True)
    estimate = source.size and round(source.size / (first.end() + dim * stored.itemsize))
    return Reading(schema, _batches(source, schema, options), estimate)


def _batches(source: Source, schema: Schema, options: ReadOptions) -> Iterator[Batch]:
    keys: list[str] = []
    rows: list[memoryview] = []
    good, step = 0, source.batch_rows(schema)
    stored = schema.dtype.newbyteorder("<")
    usual, encoding = b"F" if stored.itemsize == 4 else b"D", options.encoding

    def batch() -> Batch:
        block = source.allocate((len(rows), schema.dim), schema.dtype)
        block[:] = np.frombuffer(b"".join(rows), stored).reshape(block.shape)
        return Batch(block, keys)

    for number, entry in enumerate(_entries(source), 1):
        try:
            key, problem = entry.key.decode(encoding, options.encoding_errors), None
        except UnicodeError as error:
            key, problem = "", f"the key is {undecodable(error, options)}"
        if entry.cut_short:
            problem = "the file ends inside this record; it is cut short"
        elif entry.dim != schema.dim:
            problem = f"expected {counted(schema.dim, 'value')}, found {entry.dim:,}"
        elif entry.kind != usual == b"F":
            problem = "found float64 after float32 vectors; --dtype float64 reads both"
        if problem:
            place = _place(number, entry.offset, entry.key)
            skip_or_refuse(source, options, problem, place, [good])
            continue
        keys.append(key)
        if entry.kind == usual:
            rows.append(entry.values)
        else:
            rows.append(np.frombuffer(entry.values, "<f4").astype(stored).data)
        if (good := good + 1) == options.limit:
            break
        if len(rows) == step:
            yield batch()
            keys, rows = [], []
    if rows:
        yield batch()


def _entries(source: Source) -> Iterator[_Entry]:
    """The entries in order. After one that is not a vector, nothing shows where the next starts."""
    data, start, at, number, ended = memoryview(b""), 0, 0, 1, False
    while True:
        head = _HEAD.match(data, at)
        if head and (problem := _shape_problem(head)):
            raise source.error(problem, _place(number, start + at, head[1]))
        end = head.end() + _number(head[4]) * _STORED[head[2]].itemsize if head else 0
        if head and (end <= len(data) or ended):
            values = data[head.end() : end]
            yield _Entry(start + at, head[1], head[2], _number(head[4]), values, end > len(data))
            at, number = end, number + 1
        elif not ended and (head or len(data) - at < _LONGEST_HEAD):
            more = source.read(start + len(data), 1 << 16 if source.preview else BATCH_BYTES)
            data = memoryview(b"".join((data[at:], more)))
            start = start + at
            at = 0
            ended = not more
        elif (rest := bytes(data[at:])).strip() or not ended:
            raise source.error(_head_problem(rest), _place(number, start + at))
        else:
            return


def _shape_problem(head: re.Match[bytes]) -> str | None:
    if head[3] is not None and _number(head[3]) != 1:
        return matrix_problem(f"{_number(head[3]):,}")
    if _number(head[4]) > MAX_DIM:
        return f"expected a width from 1 to {MAX_DIM:,}, found {_number(head[4]):,}"
    if len(head[1]) > MAX_KEY_BYTES:
        return f"the key is over the limit of {MAX_KEY_BYTES:,} bytes"
    return None


def _head_problem(data: bytes) -> str:
    start = _START.match(data)
    kind = data[start.end() :][:16] if start else b""
    if kind.startswith(b"CM"):
        return (
            "expected a vector, found a compressed matrix, such as features for each frame; if "
            "each has one row, unpack them with Kaldi's copy-feats ark:IN ark:OUT"
        )
    if kind.startswith(b"\x04"):
        return "expected a vector of floats, found integers, such as an alignment"
    return f"expected a key and a vector, found {show(data)}; the file is cut short or damaged"


def _number(raw: bytes) -> int:
    return int.from_bytes(raw, "little")


def _place(number: int, offset: int, key: bytes | None = None) -> str:
    return f"record {number} (byte {offset})" + ("" if key is None else f", key {show(key)}")
