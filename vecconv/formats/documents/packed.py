"""One base64 string that holds every row, cut into a string for each."""

import binascii
import re
from collections.abc import Iterator

from vecconv.cells.packed import stated_width
from vecconv.core.errors import counted, show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.formats.documents.outline import Outline
from vecconv.formats.documents.text import PIECE_BYTES, Broken, JsonText, name_of
from vecconv.roles.nodes import Path, dotted
from vecconv.roles.tables import FoundTable, row_list

_UNFINISHED_ESCAPE = re.compile(rb"\\(?:u[0-9a-fA-F]{0,3})?\Z")


def packed_rows(
    text: JsonText, table: FoundTable, others: list[tuple[Path, Outline]]
) -> Iterator[bytes]:
    node = table.node
    assert isinstance(node, Outline)
    if (rows := row_list(others)) is None:
        raise Broken(f"no list says how many rows {show(table.name)} has", node.start)
    count, size = rows[1].count, 0
    for piece in _digits(text, node):
        size += len(piece) - piece[-2:].count(b"=")
    size = size * 3 // 4
    width = stated_width({path[-1]: int(n.head) for path, n in others if n.head.isdigit()})
    row_size, rest = divmod(size, count)
    if rest or row_size > MAX_ROW_BYTES or (width and row_size / width not in (1, 2, 4, 8)):
        of = f" of {counted(width, 'value')}" if width else ""
        raise Broken(
            f"{show(table.name)} has {size:,} bytes, which is not a vector{of} for each of the "
            f"{count:,} in {show(dotted(rows[0]))}",
            node.start,
        )
    digits, data = b"", b""
    for piece in _digits(text, node):
        digits += piece
        whole = len(digits) - len(digits) % 4
        data, digits = data + _decoded(digits[:whole], table.name, node), digits[whole:]
        used = len(data) - len(data) % row_size
        for at in range(0, used, row_size):
            yield b'"%b"' % binascii.b2a_base64(data[at : at + row_size], newline=False)
        data = data[used:]
    if digits or data:
        raise Broken(f"the base64 of {show(table.name)} is cut short", node.start)


def _decoded(digits: bytes, name: str, node: Outline) -> bytes:
    try:
        return binascii.a2b_base64(digits, strict_mode=True)
    except ValueError as error:
        problem = f"{show(name)} is not valid base64: {str(error).lower()}"
        raise Broken(problem, node.start) from None


def _digits(text: JsonText, node: Outline) -> Iterator[bytes]:
    """The string's content. Some writers escape `/`, `+` and `=`, or break it into lines."""
    at, end = node.start + 1, node.end - 1
    while at < end:
        piece = text.read_once(at, min(PIECE_BYTES + 6, end - at))
        if at + len(piece) < end and (escape := _UNFINISHED_ESCAPE.search(piece, len(piece) - 6)):
            piece = piece[: escape.start()]
        at += len(piece)
        if b"\\" in piece:
            piece = name_of(b'"%b"' % piece, at).encode(errors="replace").translate(None, b"\r\n")
        yield piece
