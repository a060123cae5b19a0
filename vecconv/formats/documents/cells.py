"""Rows that are lists of cells, such as `["oak", [0.5, 1.5]]` or `["oak", 0.5, 1.5]`."""

import re
from collections import Counter
from dataclasses import dataclass

from vecconv.core.errors import counted, show
from vecconv.formats.documents.names import says_id
from vecconv.formats.documents.outline import Node, outline
from vecconv.formats.documents.parts import Member
from vecconv.formats.documents.text import Broken, Entries, Text, quoted
from vecconv.formats.support.choosing import is_never_vectors

_HEADER = re.compile(r"columns|column_?names|fields|headers?", re.I)
_NUMBERED = re.compile(r"(\D*)(\d{1,9})")
_TOKEN = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"|\[[^"\[\]{]*+\]|[\[\]{},]', re.DOTALL)


@dataclass(frozen=True)
class Cells:
    names: list[str]
    values: list[int]
    """The cells that make up the vector, unless one of them holds it."""
    others: dict[int, Node]
    """The rest, as the first row has them."""
    is_named: bool

    def fields(self, row: bytes, vector: bytes) -> bytes:
        """The members of a record. A row of another length is left for the reader to refuse."""
        if not self.others and self.values == sorted(self.values):
            return b"%b:%b" % (vector, row)
        cells = _split(row) if row.startswith(b"[") else []
        if len(cells) != len(self.names):
            found = f"a row of {counted(len(cells), 'cell')}, not {len(self.names):,}"
            return b"%b:%b" % (vector, quoted(found))
        members = [b"%b:%b" % (quoted(self.names[n]), cells[n]) for n in self.others]
        if self.values:
            members.append(b"%b:[%b]" % (vector, b",".join([cells[n] for n in self.values])))
        return b",".join(members)


def is_header(member: Member) -> bool:
    path, node = member
    return node.is_list and node.count > 0 and _HEADER.fullmatch(path[-1]) is not None


def header_names(text: Text, header: Node) -> list[str]:
    cells = (outline(text, at, 1) for at, _ in Entries(text, header.start))
    return [(cell.at(("name",)) or cell).short_text or "" for cell in cells]


def find_cells(text: Text, table: Node, header: Member | None) -> Cells | None:
    """None if each row is just a vector."""
    rows = [row for row in table.children if row.is_list]
    has_cells = [not (row.is_numbers or all(c.is_list for c in row.children)) for row in rows]
    if not rows or (header is None and 2 * sum(has_cells) <= len(rows)):
        return None
    width = Counter(row.count for row in rows).most_common(1)[0][0]
    first = next(row for row in rows if row.count == width)
    cells = [outline(text, at, 1) for at, _ in Entries(text, first.start)]
    if header is None and all(cell.is_number or cell.is_null for cell in cells):
        return None
    names = header_names(text, header[1]) if header else [f"column {n + 1}" for n in range(width)]
    if header and (len(names) != width or len(set(names)) != width):
        raise Broken(
            f"{show(header[0][-1])} has {counted(len(set(names)), 'different name')}, "
            f"but the rows have {counted(width, 'cell')}",
            header[1].start,
        )
    values = [] if any(cell.is_list for cell in cells) else _values(names, cells, bool(header))
    others = dict(enumerate(cells))
    for number in values:
        del others[number]
    return Cells(names, values, others, bool(header))


def _values(names: list[str], cells: list[Node], is_named: bool) -> list[int]:
    """A numbered series of columns, or else the numbers that are not named as something else."""
    numbers = [n for n, cell in enumerate(cells) if cell.is_number or cell.is_null]
    numbered = {n: match for n in numbers if (match := _NUMBERED.fullmatch(names[n]))}
    for stem, count in Counter(match[1] for match in numbered.values()).most_common(1):
        if count > 1 and is_named:
            series = [n for n, match in numbered.items() if match[1] == stem]
            return sorted(series, key=lambda n: int(numbered[n][2]))
    return [
        n
        for n in numbers
        if not (says_id(names[n]) or is_never_vectors(names[n]) or is_never_vectors(names[n] + "s"))
    ]


def _split(row: bytes) -> list[bytes]:
    inside, cells, depth, start = row[1:-1], [], 0, 0
    # Only the part with strings and brackets in it needs a closer look than `split` takes.
    plain = max(map(inside.rfind, b'"]}')) + 1
    for token in _TOKEN.finditer(inside, 0, plain):
        if token[0] == b"," and not depth:
            cells.append(inside[start : token.start()])
            start = token.end()
        depth += (token[0] in (b"[", b"{")) - (token[0] in (b"]", b"}"))
    first, *rest = inside[plain:].split(b",")
    return [*cells, inside[start:plain] + first, *rest]
