"""Results as plain text, which the commands print and Python shows alike."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from vecconv.core.errors import harmless

_GAP = "  "


class Printed:
    """A result whose repr is `text(self)` of a module that is imported only then."""

    _printer: str

    def __init_subclass__(cls, *, by: str) -> None:
        cls._printer = f"vecconv.{by}"

    def __repr__(self) -> str:
        return str(import_module(self._printer).text(self))


def aligned(rows: Sequence[Sequence[str]], *, wrap_last: bool = False) -> str:
    """Aligned columns in plain text, which is quicker to start than Rich and easy to grep."""
    cells = [list(map(harmless, row)) for row in rows]
    widths = _column_widths(cells)
    indent = sum(widths[:-1]) + len(_GAP) * (len(widths) - 1)
    lines = []
    for *firsts, last in cells:
        padded = (c + " " * (w - _display_width(c)) for c, w in zip(firsts, widths, strict=False))
        lines.append(_GAP.join([*padded, _wrapped(last, indent) if wrap_last else last]).rstrip())
    return "\n".join(lines)


def fits_terminal(rows: Sequence[Sequence[str]]) -> bool:
    """Whether `aligned` keeps each row to one line. Anything fits a pipe."""
    widths, room = _column_widths(rows), _terminal_width()
    return room is None or sum(widths) + len(_GAP) * (len(widths) - 1) <= room


def _terminal_width() -> int | None:
    if not sys.stdout.isatty():
        return None
    # A terminal that was never given a size reports 0.
    return os.get_terminal_size(sys.stdout.fileno()).columns or None


def _wrapped(text: str, indent: int) -> str:
    from textwrap import wrap

    room = _terminal_width()
    lines = wrap(text, max(room - indent, 20), break_on_hyphens=False) if room else [text]
    return ("\n" + " " * indent).join(lines)


def _column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(_display_width, column)) for column in zip(*rows, strict=True)]


def _display_width(text: str) -> int:
    from unicodedata import east_asian_width

    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text)


def size_text(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"
