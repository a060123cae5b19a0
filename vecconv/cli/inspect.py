from typing import Annotated

import typer

from vecconv.cli.flags import INPUTS_HELP, AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_result
from vecconv.core.analysis_options import InspectOptions
from vecconv.core.options import ReadOptions
from vecconv.core.progress import showing_progress


@with_flags
def inspect(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help=INPUTS_HELP)],
    source_format: SourceFormat = None,
    check: Annotated[
        bool, typer.Option("--check", help="Read it all and report its health; exit 1 on damage.")
    ] = False,
    as_json: AsJson = False,
    *,
    drawing: InspectOptions,
    read: ReadOptions,
) -> None:
    """Show a file's format, shape and first rows, at once."""
    from vecconv.analysis.inspection import run_inspection

    with showing_progress("inspect"):
        found = run_inspection(files, source_format, read, check, drawing)
    print_result(found, as_json)
    is_other_model = found.model_check and found.model_check.wrong_rows
    if is_other_model or (found.check and found.check.damaged_rows):
        raise typer.Exit(1)
