"""The `vecconv` command: its subcommands."""

from collections.abc import Callable
from typing import Annotated

import typer

import vecconv
from vecconv.cli import (
    bench,
    convert,
    diff,
    evaluate,
    fit,
    formats,
    get,
    inspect,
    probe,
    shrink,
    similar,
)
from vecconv.cli.help_page import SectionedCommand

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
# Short enough for one line each in 80 columns.
_SUMMARIES: dict[Callable[..., None], str] = {
    convert.convert: "Convert a file or a database to another.",
    inspect.inspect: "Show a file's format, shape and first rows.",
    diff.diff: "Compare two tables: keys, order and values.",
    get.get: "Print the vectors of keys or rows.",
    similar.similar: "Print a key's nearest neighbours.",
    shrink.shrink: "Show how small a table can get, and at what recall.",
    evaluate.evaluate: "Score tables on queries, word pairs or analogies.",
    fit.fit: "Learn a map from one embedding space to another.",
    probe.probe: "Compare tables by how well they predict labels.",
    bench.bench: "Time how fast each file in a folder loads.",
    formats.formats: "List the formats and databases that vecconv knows.",
}
for _command, _summary in _SUMMARIES.items():
    app.command(cls=SectionedCommand, short_help=_summary)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from vecconv.kernels import active

        print(f"vecconv {vecconv.__version__}, {active.describe()} kernel")
        raise typer.Exit


@app.callback()
def _vecconv(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_print_version,
            is_eager=True,
            help="Show the version and which kernel runs.",
        ),
    ] = False,
) -> None:
    """Convert, inspect and benchmark embedding files: fast, and exactly or not at all."""
