from typing import TYPE_CHECKING, Annotated

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.shown_columns import Show, ShownColumns
from vecconv.cli.terminal import print_json
from vecconv.core import urls
from vecconv.core.errors import UsageError, VecconvError, counted, harmless
from vecconv.core.options import ReadOptions

if TYPE_CHECKING:
    from vecconv.api.table import Table


@with_flags
def get(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Any table; vecl opens at once.")],
    keys: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY...]", help="The keys to look up, spelled exactly."),
    ] = None,
    rows: Annotated[
        list[int] | None,
        typer.Option("--row", metavar="I", min=0, help="A row by number, from 0; may be repeated."),
    ] = None,
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    show: Show = None,
    *,
    read: ReadOptions,
) -> None:
    """Print the vectors of keys or rows: a line each of key, TAB and values."""
    from vecconv.api.database_table import DatabaseTable
    from vecconv.api.open import run_open
    from vecconv.numeric.dtypes import shortest_values

    if not keys and not rows:
        raise UsageError("name a KEY, or pass --row I")
    table = run_open(file, source_format, read, columns=bool(show), checksums=True, asks_store=True)
    if isinstance(table, DatabaseTable) and keys and not rows:
        some = table._having(keys, columns=bool(show), any_type=True)
        # Where rows have no schema, only the others can tell if there is such a column.
        if not show or show in some.columns or some.columns.keys() >= {*show.split(",")}:
            table = some
    # All are found before any is printed, so that a missing key or damage leaves no partial answer.
    shown = ShownColumns(table, show, file)
    found = [(key, table[key], table.row(key) if show else 0) for key in keys or ()]
    for row in rows or ():
        require_row(table, row, file)
        key = str(row) if table.keys is None else table.keys[row]
        found.append((key, table._matrix.row(row), row))
    answers = [(key, row, shortest_values(vector)) for key, vector, row in found]
    if as_json:
        print_json(
            [shown.beside({"key": key, "vector": values}, row) for key, row, values in answers]
        )
        return
    cells = [shown.cells(row) for _, row, _ in answers]
    for (key, _, values), others in zip(answers, cells, strict=True):
        print(harmless(key), " ".join(map(str, values)), *others, sep="\t")


def require_row(table: "Table", row: int, file: str) -> None:
    if row >= len(table):
        rows = counted(len(table), "row")
        raise VecconvError(f"{urls.shown(file)} has no row {row}: it has {rows}, from 0")
