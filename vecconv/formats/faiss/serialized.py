"""An index inside a pickle: the array of `faiss.serialize_index`, or an index that was pickled."""

from dataclasses import replace
from typing import Any

from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.faiss.header import index_header
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.values import Blob, Instance, as_blob, as_bytes


def read_serialized(source: Source, content: Any, options: ReadOptions) -> Reading | None:
    """The rows, or None if the content is no index."""
    match content:
        case Instance(state={"this": bytes() | Blob() as data}):
            pass
        case Strided(shape=[_], data=bytes() | Blob() as data) if content.dtype.name == "uint8":
            pass
        case _:
            return None
    head = data if isinstance(data, bytes) else replace(data, size=min(data.size, 64)).read()
    if index_header(head) is None:
        return None
    from vecconv.formats.faiss.reading import read_index  # subprocess is slow to import

    file = as_blob(as_bytes(data), source).source
    # `load` sets its own allocator only after this has returned.
    file.allocate = lambda shape, dtype: source.allocate(shape, dtype)
    index = read_index(file, options)
    return Reading(index.schema, index.batches, index.estimated_rows)
