"""The `vecconv` command: its subcommands."""

from importlib import import_module
from typing import Annotated

import typer

import vecconv
from vecconv.cli.help_page import Command, Program

# Each is the function of that name in the module of that name. A summary fits a line of 80.
_SUMMARIES = {
    "convert": "Convert a file or a database to another.",
    "inspect": "Show a file's format, shape and first rows.",
    "diff": "Compare two tables: keys, order and values.",
    "get": "Print the vectors of keys or rows.",
    "similar": "Print a key's nearest neighbours.",
    "shrink": "Show how small a table can get, and at what recall.",
    "evaluate": "Score tables on queries, word pairs or analogies.",
    "fit": "Learn a map from one embedding space to another.",
    "probe": "Compare tables by how well they predict labels.",
    "bench": "Time how fast each file in a folder loads.",
    "formats": "List the formats and databases that vecconv knows.",
}


def make_app(first_argument: str = "") -> typer.Typer:
    """If that names a command, the others are left out, as each takes time to build."""
    app = typer.Typer(
        cls=Program,
        callback=_vecconv,
        help=vecconv.__doc__,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in [first_argument] if first_argument in _SUMMARIES else _SUMMARIES:
        command = getattr(import_module(f"vecconv.cli.{name}"), name)
        app.command(cls=Command, short_help=_SUMMARIES[name])(command)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from vecconv.kernels import active

        print(f"vecconv {vecconv.__version__}, {active.describe()} kernel")
        raise typer.Exit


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
    pass
