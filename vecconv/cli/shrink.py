from typing import Annotated

import typer

from vecconv.cli.flags import INPUTS_HELP, AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_result
from vecconv.core.analysis_options import ShrinkOptions
from vecconv.core.options import ReadOptions
from vecconv.core.progress import showing_progress


@with_flags
def shrink(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help=INPUTS_HELP)],
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    *,
    options: ShrinkOptions,
    read: ReadOptions,
) -> None:
    """Show how small a table can get: size and recall@10 for each way, with its flags."""
    from vecconv.analysis.shrinking import run_shrink

    with showing_progress("shrink"):
        found = run_shrink(files, source_format, read, options)
    print_result(found, as_json)
