from typing import Annotated, Literal

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.get import require_row
from vecconv.cli.shown_columns import Show, ShownColumns
from vecconv.cli.terminal import harmless, print_json
from vecconv.core.errors import UsageError
from vecconv.core.options import ReadOptions


@with_flags
def similar(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Any table; vecl opens at once.")],
    query: Annotated[str | None, typer.Argument(metavar="[KEY]", help="The query's key.")] = None,
    row: Annotated[
        int | None, typer.Option(metavar="I", min=0, help="The query by row number, from 0.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many to show.")] = 10,
    metric: Annotated[
        Literal["cosine", "dot", "l2"], typer.Option(metavar="cosine|dot|l2", help="The score.")
    ] = "cosine",
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    show: Show = None,
    *,
    read: ReadOptions,
) -> None:
    """Print a key's nearest neighbours, by exact search: a line each of key, TAB and score."""
    from vecconv.api.open import run_open
    from vecconv.api.table import closest_to_row, row_of

    if (query is None) == (row is None):
        raise UsageError("name one KEY, or pass --row I")
    table = run_open(file, source_format, read, columns=bool(show))
    shown, row = ShownColumns(table, show, file), row_of(table, query or "") if row is None else row
    require_row(table, row, file)
    found = [
        (at, at if table.keys is None else table.keys[at], score)
        for at, score in closest_to_row(table, row, top, metric)
    ]
    if as_json:
        print_json([shown.beside({"key": key, "score": score}, at) for at, key, score in found])
        return
    for at, key, score in found:
        print(harmless(str(key)), f"{score:.6g}", *shown.cells(at), sep="\t")
