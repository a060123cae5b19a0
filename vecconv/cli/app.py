"""The `vecconv` command: its subcommands, and how errors and warnings reach the terminal."""

import os
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

import vecconv
from vecconv.cli import bench, convert, diff, fit, formats, get, inspect, probe, similar
from vecconv.cli.terminal import say
from vecconv.core.errors import UsageError, VecconvError, VecconvWarning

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


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", VecconvWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="vecconv")
        except SystemExit as ending:
            return int(ending.code or 0)
        except VecconvError as error:
            say(f"error: {error}")
            return 2 if isinstance(error, UsageError) else 1
        except MemoryError:
            say("error: out of memory")
            return 1
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")


def main() -> None:
    # Exiting by exception lets temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError as error:
        # What is still buffered would fail once more as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not status and not isinstance(error, BrokenPipeError):
            say(f"error: stdout: cannot write: {error.strerror}")
        status = status or 1
    sys.exit(status)
