"""Running a command line: how errors and warnings reach the terminal, and how it exits."""

import errno
import gc
import os
import re
import signal
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext, redirect_stderr
from typing import Any, TextIO, cast

from vecconv.cli.terminal import Hiding, print_result, say
from vecconv.core.errors import ShardsFailed, UsageError, VecconvError, VecconvWarning
from vecconv.core.urls import secrets_of
from vecconv.core.wording import speaking_flags


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    failed = 2 if arguments[:1] == ["diff"] else 1  # whose 1 says that the tables differ
    with warnings.catch_warnings(), _secrets_hidden(arguments), speaking_flags():
        warnings.simplefilter("always", VecconvWarning)
        warnings.showwarning = _show_warning
        try:
            _dispatch(arguments)
        except SystemExit as ending:
            _say_notes(ending)
            return int(ending.code or 0)
        except ShardsFailed as error:
            for line in (*error.failures, error.summary):
                say(f"error: {line}")
            return failed
        except VecconvError as error:
            if not (str(error).startswith("stdout: ") and _is_closed_pipe(error.__cause__)):
                say(f"error: {error}")
            return 2 if isinstance(error, UsageError) else failed
        except KeyboardInterrupt as interrupt:
            _say_notes(interrupt)
            return 130
        except OSError as error:
            # Files have their errors named where they are opened, which leaves stdout.
            where = error.filename or "stdout: cannot write"
            if not _is_closed_pipe(error):
                say(f"error: {where}: {error.strerror or error}")
            return failed
        except RuntimeError as error:
            if "start new thread" not in str(error):
                raise
            say(f"error: {error}; the system's limit on threads or memory is reached")
            return failed
        except MemoryError:
            say("error: out of memory")
            return failed
    return 0


def _say_notes(ending: BaseException) -> None:
    """What became of a write that a signal cut short."""
    for note in getattr(ending, "__notes__", ()):
        say(f"interrupted: {note}")


def _is_closed_pipe(error: BaseException | None) -> bool:
    """Whether stdout's reader has left, which Windows reports as an invalid argument."""
    if os.name == "nt" and isinstance(error, OSError) and error.filename is None:
        return error.errno in (errno.EINVAL, errno.EPIPE)
    return isinstance(error, BrokenPipeError)


def _secrets_hidden(arguments: list[str]) -> AbstractContextManager[Any]:
    """The flag parser quotes an argument that it cannot place, and that may be a URL."""
    values = (re.sub(r"^--[\w-]+=", "", text) for text in arguments)
    if not (secrets := [part for value in values for part in secrets_of(value)]):
        return nullcontext()
    quoted = [repr(part)[1:-1] for part in secrets]
    return redirect_stderr(cast(TextIO, Hiding(sys.stderr, [*secrets, *quoted])))


def _dispatch(arguments: list[str]) -> None:
    files = [argument for argument in arguments[1:] if argument != "--json"]
    # Starting the flag parser takes longer than all the rest of a plain job on a small file.
    if arguments[:1] == ["inspect"] and files and not any(f.startswith("-") for f in files):
        from vecconv.analysis.inspection import inspect

        print_result(inspect(files), "--json" in arguments)
    elif arguments[:1] == ["convert"] and _are_two_files(arguments[1:]):
        from vecconv.cli.converting import convert_and_say

        sys.exit(convert_and_say([arguments[1]], arguments[2]))
    else:
        from vecconv.cli.app import make_app

        make_app(*arguments[:1])(arguments, prog_name="vecconv")


def _are_two_files(arguments: list[str]) -> bool:
    return len(arguments) == 2 and not any(argument.startswith("-") for argument in arguments)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")


def _fill_closed_streams() -> None:
    """A closed one fails when it is used, as it would have, and no file can get its number."""
    for name, flag in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            mode = "r" if name == "stdin" else "w"
            setattr(sys, name, open(os.open(os.devnull, flag), mode))  # noqa: SIM115


def main() -> None:
    _fill_closed_streams()
    # Exiting by exception lets temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # NumPy's idle BLAS threads would spin on the other cores for the first tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")
    # Arrow's own allocator keeps some 20 MB that NumPy and Python cannot use again.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many objects and no garbage; collecting among them is a tenth of a short run.
    gc.set_threshold(100_000)
    status = run(sys.argv[1:])
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError as error:
        # What is still buffered would fail once more as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not status and not _is_closed_pipe(error):
            say(f"error: stdout: cannot write: {error.strerror}")
        status = status or 1
    sys.exit(status)
