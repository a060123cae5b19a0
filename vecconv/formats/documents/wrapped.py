"""A list of records in a wrapper that is too long to be one record.

Each item gets a copy of the wrapper, so the reader finds the same fields as in a short document.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.notes import Notes
from vecconv.formats.documents.outline import Outline, outline
from vecconv.formats.documents.rewriting import numbered_keys
from vecconv.formats.documents.text import Broken, Entries, JsonText, quoted
from vecconv.formats.records.layout import RecordLayout
from vecconv.formats.records.sample import EACH
from vecconv.roles.nodes import Path, dotted

_ITEM, _KEY = b"\0item", b"\0key"  # JSON has no such byte


@dataclass(frozen=True)
class ListRewriter:
    text: JsonText
    path: Path
    notes: Notes
    layout: RecordLayout | None = None
    """Once it is known, what the reader does across the items of a record is done here."""

    def for_layout(self, layout: RecordLayout) -> "ListRewriter":
        if layout.vector[: len(self.path) + 1] != (*self.path, EACH):
            name = show(dotted(self.path))
            raise self.notes.error(
                f"the record is over the limit of {MAX_ROW_BYTES:,} bytes; if its rows are the "
                f"items of {name}, give the path of their vectors with --vector",
                "record 1",
            )
        return replace(self, layout=layout)

    def records(self, root: Outline) -> Iterator[bytes]:
        node, layout = root.at(self.path), self.layout
        if node is None or not node.is_list or not root.end:
            problem = f"expected a list of objects in {show(dotted(self.path))}"
            raise Broken(f"{problem}, found {show((node or root).head, 100)}", root.start)
        items: Iterator[bytes] = (item for _, item in Entries(self.text, node.start))
        key, key_path = None, tuple(filter(None, (layout and layout.key) or ()))
        if layout:
            items = self._by_index(node) if layout.is_indexed else items
            if (only := layout.only_item) is not None:
                items = (item for number, item in enumerate(items) if number == only)
            elif layout.key and EACH not in layout.key and node.count > 1:
                key = root.at(key_path)
            for path, other in root.beside(self.path):
                if not other.is_small:
                    self.notes.warn(f"also holds {show(dotted(path))}, not read")
        before, _, after = self._wrapper(root, self.path, key).partition(_ITEM)
        if key is None:
            yield from (before + item + after for item in items)
            return
        if _KEY not in before + after:  # it lies within a column, which must stay as it is
            after = b"%b,%b:%b}" % (after[:-1], quoted(dotted(key_path)), _KEY)
        keys = numbered_keys(key, node.count, self.notes)
        for item, value in zip(items, keys, strict=True):
            yield before.replace(_KEY, value) + item + after.replace(_KEY, value)

    def _wrapper(self, node: Outline, path: Path | None, key: Outline | None) -> bytes:
        """The text of a node, with marks for the list at the end of `path` and for the key."""
        if path == ():
            return b"[%b]" % _ITEM
        if node is key:
            return _KEY
        if path is None:
            return node.text
        members = []
        for name, child in node.members:
            rest = path[1:] if path and name == path[0] else None
            if rest is not None or child.is_small:
                members.append(b"%b:%b" % (quoted(name), self._wrapper(child, rest, key)))
        return b"{%b}" % b",".join(members)

    def _by_index(self, node: Outline) -> Iterator[bytes]:
        found = array("q")
        for at, item in Entries(self.text, node.start):
            record = outline(self.text, at, 1)
            index = record.at(("index",))
            is_valid = index is not None and index.head.isdigit() and len(index.head) < 18
            found.extend((int(index.head) if index and is_valid else -1, record.start, len(item)))
        places = np.frombuffer(found, np.int64).reshape(-1, 3)
        places = places[np.argsort(places[:, 0])]
        if not np.array_equal(places[:, 0], np.arange(len(places))):
            raise Broken(f"expected the indexes 0 to {len(places) - 1:,}, each once", node.start)
        return (self.text.read_once(int(start), int(size)) for _, start, size in places)
