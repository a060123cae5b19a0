"""A table's first rows, for a notebook."""

from html import escape
from typing import TYPE_CHECKING, Any

from vecconv.core.errors import harmless
from vecconv.numeric.dtypes import shortest_values

if TYPE_CHECKING:
    from vecconv.api.table import Table

_ROWS, _VALUES, _COLUMNS, _LETTERS = 10, 3, 12, 120


def as_html(table: "Table") -> str:
    first = table.head(_ROWS)
    text = first._schema.text_name
    more = ", ..." * (first.vectors.shape[1] > _VALUES)
    vectors = (", ".join(map(str, shortest_values(row[:_VALUES]))) for row in first.vectors)
    shown: list[tuple[str, Any]] = [] if first.keys is None else [("key", first.keys)]
    shown.append(("vector", [f"[{values}{more}]" for values in vectors]))
    shown += sorted(first.columns.items(), key=lambda column: column[0] != text)[:_COLUMNS]
    lines = [_line("th", ["", *(name for name, _ in shown)])]
    lines += [_line("td", [row, *(cells[row] for _, cells in shown)]) for row in range(len(first))]
    lines += [_line("td", ["..."] * (len(shown) + 1))] * (len(table) > len(first))
    # These classes keep Jupyter from reading what lies between two $ as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<table>{''.join(lines)}</table><p>{escape(repr(table))}</p></div>"
    )


def _line(tag: str, cells: list[Any]) -> str:
    texts = ("" if cell is None else str(cell) for cell in cells)
    cut = (escape(harmless(text[:_LETTERS])) + "..." * (len(text) > _LETTERS) for text in texts)
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{c}</{tag}>' for c in cut) + "</tr>"
