from typing import Annotated

import typer

from vecconv.cli.flags import INPUTS_HELP, SourceFormat, format_names, with_flags
from vecconv.core.errors import UsageError
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.shard_options import ShardOptions
from vecconv.core.step_options import StepOptions
from vecconv.core.urls import shown


@with_flags
def convert(
    sources: Annotated[list[str] | None, typer.Argument(metavar="IN...", help=INPUTS_HELP)] = None,
    *,
    target: Annotated[
        str,
        typer.Argument(
            metavar="OUT",
            help="A file, a URL, a database, - for stdout, or FOLDER/ to convert shard by shard.",
        ),
    ],
    source_format: SourceFormat = None,
    target_format: Annotated[
        str | None,
        typer.Option(
            "--to",
            metavar="FORMAT",
            help="The output's format (default: by its name).",
            autocompletion=format_names,
        ),
    ] = None,
    read: ReadOptions,
    steps: StepOptions,
    write: WriteOptions,
    sharing: ShardOptions,
) -> None:
    """Convert a file or a database to another."""
    from vecconv.api.convert import ConvertOptions
    from vecconv.cli.converting import convert_and_say

    # The parser gives a lone argument to OUT, and would say that IN is the one missing.
    if not sources:
        raise UsageError(f"name an output after {shown(target)}: a file, or - for stdout")
    asked = ConvertOptions(source_format, target_format, read, steps, write, sharing)
    if status := convert_and_say(sources, target, asked):
        raise typer.Exit(status)
