"""From a file to the inert values in it, and on to its table."""

import io
from typing import Any

import numpy as np

from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.faiss.serialized import read_around_index, read_serialized
from vecconv.formats.npy import MAGIC, holds_objects, read_header
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.format import LEGACY_TORCH
from vecconv.formats.pickled.machine import Machine
from vecconv.formats.pickled.nodes import ValueNode
from vecconv.formats.pickled.table import read_table
from vecconv.formats.pickled.tensors import TensorCalls, load_legacy
from vecconv.formats.pickled.values import Blob, Budget
from vecconv.formats.pickled.vectors import plain_vector
from vecconv.streams.compression import is_zip


def read_pickle(source: Source, options: ReadOptions) -> Reading:
    if is_zip(source) or LEGACY_TORCH.match(source.peek(32)):
        return read_torch(source, options)
    budget = Budget(source)
    content = load_pickle(source, budget)
    index = read_serialized(source, content, options) if options.vector is None else None
    return (
        index or read_around_index(content, budget, options) or read_table(content, budget, options)
    )


def load_pickle(source: Source, budget: Budget) -> Any:
    """Of a pickle, or of an npy of objects. Several, saved one after another, make a list."""
    start = read_header(source).size if source.peek(6) == MAGIC else 0
    if (first := source.read(start, 2))[:1] != b"\x80":
        raise source.error(_not_a_pickle(first))
    machine = Machine(Blob(source, start, (source.size or 0) - start), TensorCalls(budget))
    found = [machine.load()]
    while machine.position < machine.file.size:
        found.append(machine.load())
    content: Any = found[0] if len(found) == 1 else found
    is_wrapped = type(content) is Strided and content.dtype.hasobject and not content.shape
    return content.objects() if is_wrapped else content  # as np.save wraps a dict


def _not_a_pickle(first: bytes) -> str:
    if first[:1] == b"\x78" or first == b"]\0":
        remedy = "save it with compress=0 or compress='gzip'"
        return f"it is compressed as by joblib's zlib or lzma; {remedy}"
    problem = f"expected a pickle of protocol 2 to 5, but it starts {first!r}"
    is_old = first[:1] in b"(]}c"
    return problem + "; one of protocol 0 or 1, Python 2's default, is not read" * is_old


def cells_of_npy(file: Source, count: int) -> list[Any]:
    """The items of a flat npy of objects. One that is not data is an exception that says so."""
    node = ValueNode(load_pickle(file, budget := Budget(file)), budget)
    if not node.is_list or node.count != count:
        raise file.error("the array of objects is not what its header says; it is damaged")
    return node.plain(list(node.cells()))


def read_torch(source: Source, options: ReadOptions) -> Reading:
    budget = Budget(source)
    return read_table(_load_torch(source, budget), budget, options)


def torch_shapes(source: Source) -> dict[str, tuple[int, ...]]:
    """Every tensor of a state dict."""
    waiting = [("", ValueNode(_load_torch(source, budget := Budget(source)), budget))]
    for path, node in waiting:
        waiting += [(f"{path}.{name}".lstrip("."), child) for name, child in node.parts]
    return {path: node.shape for path, node in waiting if node.shape}


def _load_torch(source: Source, budget: Budget) -> Any:
    if is_zip(source):
        from vecconv.formats.pickled.torch_zip import load_zip  # zipfile is slow to import

        return load_zip(source, budget)
    if not LEGACY_TORCH.match(source.peek(32)):
        return load_pickle(source, budget)
    return load_legacy(Blob(source, 0, source.size or 0), budget)


def load_cell(content: bytes) -> Any:
    """The plain value of a small file that is kept in a cell. A ValueError says what is wrong."""
    source = Source(io.BytesIO(content), Notes("a pickle or an npy", quiet=True), size=len(content))
    try:
        if content.startswith(MAGIC) and not holds_objects(source):
            header = read_header(source)
            layout = header.layout(source, "the array")
            if layout.end != len(content):
                raise source.error(f"it has {len(content):,} bytes, not {layout.end:,}")
            values = np.frombuffer(content, header.dtype, offset=header.size)
            return values.astype(layout.dtype).reshape(header.shape)
        return plain_vector(_load_torch(source, budget := Budget(source)), budget)
    except VecconvError as error:
        raise ValueError(str(error)) from None
