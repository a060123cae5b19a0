from typing import Annotated, Literal

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.get import require_row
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
    *,
    read: ReadOptions,
) -> None:
    """Print a key's nearest neighbours, by exact search: a line each of key, TAB and score."""
    from vecconv.api.open import run_open
    from vecconv.api.table import similar_to_row

    if (query is None) == (row is None):
        raise UsageError("name one KEY, or pass --row I")
    table = run_open(file, source_format, read)
    if row is None:
        found = table.similar(query, top, metric)
    else:
        require_row(table, row, file)
        found = similar_to_row(table, row, top, metric)
    if as_json:
        print_json([{"key": key, "score": score} for key, score in found])
        return
    for key, score in found:
        print(harmless(str(key)), f"{score:.6g}", sep="\t")
