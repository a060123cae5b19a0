"""Errors, warnings, and the small pieces their messages are made of."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

from vecconv.core import wording
from vecconv.core.urls import without_passwords

_LONGEST_LIST = 300


class VecconvError(Exception):
    """Bad data, or a file that cannot be read or written."""

    keywords: wording.Names | None = None
    """Set as it leaves a function that was called from Python."""

    def __init__(self, *parts: object) -> None:
        super().__init__(*(without_passwords(p) if isinstance(p, str) else p for p in parts))

    def __str__(self) -> str:
        text = self.with_flags()
        return text if self.keywords is None else wording.in_keywords(text, self.keywords)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def with_flags(self) -> str:
        return Exception.__str__(self)  # where KeyError's would show the repr


class UsageError(VecconvError):
    """Options that are wrong whatever the data."""


class BadRowError(VecconvError):
    """A damaged row that could have been skipped."""

    good_rows = 0
    """Those before it."""


class LossError(VecconvError):
    """The input is sound, but the output would lack some of it."""


class DigitsLost(VecconvError):
    """Text that was taken for float32 has a value that needs float64. The kernels raise it."""

    def with_flags(self) -> str:
        cause = self.args[0] if self.args else "a value has digits that only float64 keeps"
        remedy = "pass --dtype float64, or --dtype float32 to round"
        return f"{cause}, and this run cannot start again; {remedy}"


class ShardsFailed(VecconvError):
    def __init__(self, failures: list[str], shards: int) -> None:
        super().__init__(failures, shards)
        self.failures = failures
        self.summary = (
            f"{len(failures):,} of {counted(shards, 'shard')} failed; "
            "once the cause is fixed, --resume does only those"
        )

    def with_flags(self) -> str:
        return "\n".join([self.summary, *self.failures])


class CollectionsFailed(VecconvError):
    """By each collection's name: `failures` has the causes, and `written` the others' reports."""

    def __init__(self, failures: Mapping[str, str], written: Mapping[str, Any]) -> None:
        super().__init__(failures, written)
        self.failures, self.written = failures, written

    def with_flags(self) -> str:
        whole = counted(len(self.failures) + len(self.written), "collection")
        lines = [f"{show(name, 200)}: {cause}" for name, cause in self.failures.items()]
        others = "; the others were written" if self.written else ""
        return "\n".join([*lines, f"{len(lines):,} of {whole} failed{others}"])


class SeveralCollections(VecconvError):
    """One table was wanted of a database that has more."""

    names: tuple[str, ...] = ()


class MissingKeyError(VecconvError, KeyError):
    pass


class VecconvWarning(UserWarning):
    """Something that was read or written, but that the user should know about."""


def show(text: str | bytes, longest: int = 40) -> str:
    """Quote text from a file for a message: cut short, and with control characters escaped."""
    if isinstance(text, bytes):
        text = text[: 4 * longest + 4].decode(errors="replace")
    text = without_passwords(text[: longest + 1000])  # before the cut hides what it is
    return repr(text[:longest]) + ("..." if len(text) > longest else "")


def harmless(text: str) -> str:
    """The text with every character that does not print written as its escape."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listed(names: Iterable[str], most: int = 10) -> str:
    """Names from a file for a message: no more than fit on a few lines."""
    names = list(names)
    shown = [show(name, 100) for name in names[:most]]
    most = max(1, sum(end <= _LONGEST_LIST for end in accumulate(len(s) + 2 for s in shown)))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(shown[:most]) or "none") + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def suggest(wrong: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(wrong, choices, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


@contextmanager
def os_errors(name: str, action: str) -> Iterator[None]:
    """Turn the system's errors into ours. A closed pipe is the reader's choice, and passes."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise VecconvError(f"{name}: cannot {action}: {error.strerror or error}") from error
