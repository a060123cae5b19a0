from typing import Annotated

import typer

from vecconv.cli.flags import AsJson, format_names, with_flags
from vecconv.cli.terminal import print_result
from vecconv.core.analysis_options import DiffOptions
from vecconv.core.options import SharedReadOptions
from vecconv.core.progress import showing_progress


@with_flags
def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="A table in any format.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The table to compare it with.")],
    a_format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="A's format (default: by content).", autocompletion=format_names
        ),
    ] = None,
    b_format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="B's format (default: by content).", autocompletion=format_names
        ),
    ] = None,
    as_json: AsJson = False,
    *,
    options: DiffOptions,
    read: SharedReadOptions,
) -> None:
    """Compare two tables. Exit 0 if they are equal, 1 if they differ, 2 on an error."""
    from vecconv.analysis.comparison import run_diff

    with showing_progress("diff"):
        found = run_diff((a, b), (a_format, b_format), read, options)
    print_result(found, as_json)
    raise typer.Exit(0 if found.equal else 1)
