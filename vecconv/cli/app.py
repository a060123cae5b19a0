"""The `vecconv` command: its subcommands."""

from typing import Annotated

import typer

import vecconv
from vecconv.cli import bench, convert, diff, fit, formats, get, inspect, probe, similar

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(convert.convert)
app.command()(inspect.inspect)
app.command()(diff.diff)
app.command()(get.get)
app.command()(similar.similar)
app.command()(fit.fit)
app.command()(probe.probe)
app.command()(bench.bench)
app.command()(formats.formats)


def _print_version(wanted: bool) -> None:
    if wanted:
        from vecconv import kernels

        print(f"vecconv {vecconv.__version__}, {kernels.describe()} kernel")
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
