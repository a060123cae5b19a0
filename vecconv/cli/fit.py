from typing import Annotated

import typer

from vecconv.cli.flags import AsJson, with_flags
from vecconv.cli.terminal import print_result, say
from vecconv.core.analysis_options import FitOptions
from vecconv.core.errors import UsageError
from vecconv.core.options import SharedReadOptions
from vecconv.core.progress import showing_progress


@with_flags
def fit(
    source: Annotated[str, typer.Argument(metavar="SRC", help="A table of the space to leave.")],
    target: Annotated[str, typer.Argument(metavar="DST", help="A table of the space to reach.")],
    location: Annotated[str, typer.Argument(metavar="MAP", help="The safetensors file to write.")],
    source_format: Annotated[
        str | None, typer.Option("--source-format", metavar="FORMAT", help="Default: by content.")
    ] = None,
    target_format: Annotated[
        str | None, typer.Option("--target-format", metavar="FORMAT", help="Default: by content.")
    ] = None,
    as_json: AsJson = False,
    *,
    options: FitOptions,
    read: SharedReadOptions,
) -> None:
    """Learn a map from one embedding space to another, for convert --map."""
    from vecconv.analysis.map_fitting import run_fit
    from vecconv.analysis.text.map_fitting import scores, summary

    if location in ("-", "/dev/stdout"):
        raise UsageError("stdout is for the scores; name a file for the map")
    inputs = (source, source_format), (target, target_format)
    with showing_progress("fit"):
        report = run_fit(inputs, location, read, options)
    if as_json:
        print_result(report, as_json)
    else:
        print(scores(report))
    say(summary(report))
