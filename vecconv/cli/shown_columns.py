"""`--show`: other columns beside what `get` and `similar` print."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from vecconv.core import urls
from vecconv.core.errors import VecconvError, harmless, listed, show

if TYPE_CHECKING:
    from vecconv.api.table import Table

Show = Annotated[
    str | None, typer.Option("--show", metavar="A,B", help="Print these other columns too.")
]


class ShownColumns:
    def __init__(self, table: "Table", names: str | None, file: str) -> None:
        self._columns = {}
        for name in filter(None, [names] if names in table.columns else (names or "").split(",")):
            if name not in table.columns:
                own = listed(table.columns, 100)
                problem = f"has no column {show(name)}; its other columns: {own}"
                raise VecconvError(f"{urls.shown(file)} {problem}")
            self._columns[name] = table.columns[name]

    def cells(self, row: int) -> list[str]:
        from vecconv.formats.support.text_cells import text_of

        values = (column[row] for column in self._columns.values())
        return ["" if value is None else harmless(text_of(value)) for value in values]

    def beside(self, fields: dict[str, Any], row: int) -> dict[str, Any]:
        """The JSON object of a row, with `columns` if any were asked for."""
        import json

        from vecconv.formats.support.json_cells import json_text

        values = {name: column[row] for name, column in self._columns.items()}
        return {**fields, "columns": json.loads(json_text(values))} if values else fields
