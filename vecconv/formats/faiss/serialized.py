"""An index inside a pickle: the array of `faiss.serialize_index`, or an index that was pickled."""

from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.faiss.header import index_header
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.nodes import ValueNode
from vecconv.formats.pickled.table import read_table
from vecconv.formats.pickled.values import Blob, Budget, Instance, as_blob, as_bytes, as_record
from vecconv.roles.nodes import FEW


def _index_bytes(content: Any) -> bytes | Blob | None:
    match content:
        case Instance(state={"this": bytes() | Blob() as data}) | (bytes() | Blob() as data):
            pass
        case Strided(shape=[_], data=bytes() | Blob() as data) if content.dtype.name == "uint8":
            pass
        case _:
            return None
    head = data if isinstance(data, bytes) else replace(data, size=min(data.size, 64)).read()
    return data if index_header(head) else None


def read_serialized(source: Source, content: Any, options: ReadOptions) -> Reading | None:
    """The rows, or None if the content is no index."""
    if (data := _index_bytes(content)) is None:
        return None
    from vecconv.formats.faiss.reading import read_index  # subprocess is slow to import

    file = as_blob(as_bytes(data), source).source
    # `load` sets its own allocator only after this has returned.
    file.allocate = lambda shape, dtype: source.allocate(shape, dtype)
    index = read_index(file, options)
    return Reading(index.schema, index.batches, index.estimated_rows)


def read_around_index(content: Any, budget: Budget, options: ReadOptions) -> Reading | None:
    """The table of a dict, a tuple or an object in which an index stands for the matrix."""
    is_tuple = type(content) in (tuple, list) and len(content) < FEW
    members = dict(enumerate(content)) if is_tuple else as_record(content)
    if type(members) is not dict or len(members) > 4 * FEW:
        return None
    places = [name for name, value in members.items() if _index_bytes(value)]
    if len(places) != 1 or options.vector not in (None, str(places[0])):
        return None
    if not options.vector and any(ValueNode(v, budget).is_matrix for v in members.values()):
        return None
    index = read_serialized(budget.source, members[places[0]], replace(options, limit=None))
    assert index is not None
    schema, batches = index.schema, list(index.batches)
    values = np.concatenate(
        [np.empty((0, schema.dim), schema.dtype), *(b.vectors for b in batches)]
    )
    budget.allow(values.nbytes)
    matrix = Strided().fill(values.dtype, values.shape, False, values.tobytes())
    labels = [int(key) for batch in batches for key in batch.keys or ()] or range(len(values))
    if documents := _documents(list(members.values()), labels):
        members = documents | {"embedding": matrix}
    elif list(labels) == list(range(len(values))):
        members = members | {places[0]: matrix}
    else:
        members = members | {places[0]: {n: matrix.part(row) for row, n in enumerate(labels)}}
    reading = read_table(members, budget, replace(options, vector=None))
    return replace(reading, schema=replace(reading.schema, metric=schema.metric, bits=schema.bits))


def _documents(parts: list[Any], labels: Any) -> dict[str, list[Any]] | None:
    """The columns of LangChain's store of documents by id, and its id for each label."""
    stores = [part.attributes.get("_dict") for part in parts if type(part) is Instance]
    store = next((found for found in stores if type(found) is dict), None)
    maps = (part for part in parts if type(part) is dict and set(map(type, part)) == {int})
    if store is None or (ids := next(maps, None)) is None:
        return None
    keys = [k if type(k := ids.get(n)) in (str, int) and k in store else None for n in labels]
    rows = [row.attributes if type(row := store.get(key)) is Instance else {} for key in keys]
    return {"id": keys} | {n: [row.get(n) for row in rows] for n in ("page_content", "metadata")}
