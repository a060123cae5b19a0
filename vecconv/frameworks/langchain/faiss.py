"""The pickle of `FAISS.save_local`, written opcode by opcode, so that no class is imported."""

import io
import pickle
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, BinaryIO

from vecconv.core.batch import Batch, Schema
from vecconv.core.location import Location
from vecconv.core.source import Source
from vecconv.formats.faiss import ABOUT
from vecconv.formats.support.json_cells import SpelledFloat
from vecconv.frameworks.clients import call, local_path
from vecconv.frameworks.framework import Destination, FolderLayout

_PROTOCOL = 3  # the last without frames, so that pickles can be spliced
_NEW = pickle.EMPTY_TUPLE + pickle.NEWOBJ
_DOCSTORE = pickle.GLOBAL + b"langchain_community.docstore.in_memory\nInMemoryDocstore\n"
_DOCUMENT = pickle.GLOBAL + b"langchain_core.documents.base\nDocument\n"
_SIMPLE = frozenset({str, int, float, bool, type(None)})


def _opcodes(values: Iterable[Any]) -> list[bytes]:
    """For each value, those that push it and leave the memo alone."""
    pickler, ends = pickle.Pickler(buffer := io.BytesIO(), _PROTOCOL), [0]
    pickler.fast = True
    for value in values:
        pickler.dump(value)
        ends.append(buffer.tell())
    data = buffer.getvalue()
    return [data[start + 2 : end - 1] for start, end in pairwise(ends)]


def _text(text: str) -> bytes:
    return pickle.BINUNICODE + len(data := text.encode()).to_bytes(4, "little") + data


def _builtin(value: Any) -> Any:
    """Without a class of ours, which the application could not load."""
    if type(value) is dict and not _SIMPLE.issuperset(map(type, value.values())):
        return {name: _builtin(item) for name, item in value.items()}
    if type(value) is list:
        return list(map(_builtin, value))
    return float(value) if isinstance(value, SpelledFloat) else value


# What every document repeats is put in the memo once.
_SHARED = [
    _DOCUMENT,
    *map(_text, ("__dict__", "id", "metadata", "page_content", "type", "Document")),
    *map(_text, ("__pydantic_extra__", "__pydantic_fields_set__", "__pydantic_private__")),
    pickle.GLOBAL + b"builtins\nset\n",
    *_opcodes([(["id", "metadata", "page_content"],)]),
]
(_CLASS, _DICT, _ID, _METADATA, _TEXT, _TYPE, _KIND, _EXTRA, _GIVEN, _PRIVATE, _SET, _NAMES) = (
    pickle.BINGET + bytes([number]) for number in range(len(_SHARED))
)
_BEFORE_ID = _CLASS + _NEW + b"}(" + _DICT + b"}(" + _ID
_AFTER_TEXT = (
    _TYPE + _KIND + b"u" + _EXTRA + b"N" + _GIVEN + _SET + _NAMES + b"R" + _PRIVATE + b"Nub"
)


class FaissFolder(FolderLayout):
    metric, filename = "l2", "index.faiss"

    def shows(self, schema: Schema, collection: str) -> bool:
        return False  # its reader says so

    def documents_file(self, vectors: Location) -> Location:
        return vectors.folder.child(vectors.filename.removesuffix(".faiss") + ".pkl")

    def write(
        self, batches: Iterable[Batch], about: Mapping[str, str], stream: BinaryIO
    ) -> Iterator[Batch]:
        stream.write(pickle.PROTO + bytes([_PROTOCOL]) + _DOCSTORE + _NEW)
        stream.write(_opcodes([{ABOUT: dict(about)} if about else {}])[0])
        stream.write(_text("_dict") + b"}(")
        stream.write(b"".join(b"%bq%c" % (code, n) for n, code in enumerate(_SHARED)))
        stream.write(pickle.POP_MARK)
        ids: list[bytes] = []
        for batch in batches:
            keys = list(map(_text, batch.keys or ()))
            texts = map(_text, batch.columns[self.text])
            metadata = _opcodes(map(_builtin, batch.columns[self.metadata]))
            documents = (
                b"".join((key, _BEFORE_ID, key, _METADATA, fields, _TEXT, text, _AFTER_TEXT))
                for key, fields, text in zip(keys, metadata, texts, strict=True)
            )
            stream.write(pickle.MARK + b"".join(documents) + pickle.SETITEMS)
            ids += keys
            yield batch
        stream.write(pickle.SETITEM + pickle.BUILD + b"}(")
        stream.writelines(b"J%b%b" % (n.to_bytes(4, "little"), key) for n, key in enumerate(ids))
        stream.write(pickle.SETITEMS + pickle.TUPLE2 + pickle.STOP)

    def read_back(self, source: Source) -> Iterator[tuple[object, ...]]:
        from vecconv.formats.pickled.cells import as_cell
        from vecconv.formats.pickled.machine import unpickle
        from vecconv.formats.pickled.values import Budget

        (store, ids), budget = unpickle(source), Budget(source)
        for row in range(len(ids)):
            fields = store.attributes["_dict"][ids[row]].attributes
            yield fields["id"], fields[self.text], as_cell(fields[self.metadata], budget)

    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        stem, is_dot = to.location.filename.removesuffix(".faiss"), schema.metric != self.metric
        given = [repr(local_path(to.location.folder)), "embeddings"]
        given += ["distance_strategy=DistanceStrategy.MAX_INNER_PRODUCT"] * is_dot
        named = {
            "index_name": None if to.location.filename == self.filename else stem,
            "normalize_L2": schema.metric == "cosine" or None,
            "allow_dangerous_deserialization": True,
        }
        return [
            "from langchain_community.vectorstores import FAISS",
            *["from langchain_community.vectorstores.utils import DistanceStrategy"] * is_dot,
            f"store = {call('FAISS.load_local', *given, **named)}",
        ]
