"""Warnings and remarks about one file, gathered so that a million odd rows make one line."""

import contextlib
import sys
import warnings
from pathlib import Path

from vecconv.core import wording
from vecconv.core.errors import LossError, VecconvError, VecconvWarning, show

_PACKAGE = str(Path(__file__).parent.parent)


class Notes:
    def __init__(self, name: str, said: list[str] | None = None, *, quiet: bool = False) -> None:
        self.name = name
        self.said = [] if said is None else said
        self.remarks: list[str] = []
        self.accepted: set[str] = set()
        """The flags that were given to accept a loss."""
        self.writes_all_columns = False
        self._quiet = quiet
        self._tallies: dict[tuple[str, bool], tuple[int, str]] = {}

    def about(self, name: str) -> "Notes":
        """Notes on another file of the same job."""
        notes = type(self)(name, self.said, quiet=self._quiet)
        notes.remarks, notes.accepted = self.remarks, self.accepted
        notes.writes_all_columns = self.writes_all_columns
        return notes

    def error(self, problem: str, place: str | None = None) -> VecconvError:
        return VecconvError(f"{self.name}: {place + ': ' if place else ''}{problem}")

    def incomplete(self, problem: str, ignore_count: bool) -> None:
        if not ignore_count:
            raise self.error(f"{problem}; --ignore-count reads what is there")
        self.remark(problem)

    def lose(self, what: str, place: str | None = None, flag: str = "--allow-loss") -> None:
        """Refuse what the output cannot hold, unless the flag accepts its loss."""
        if flag not in self.accepted:
            instead = " (and no --meta)" * (flag == "--drop-meta")
            error = self.error(f"{what}; pass {flag}{instead} to accept that", place)
            raise LossError(*error.args)
        self.remark(what)

    def leave_out(self, column: str, held: object) -> None:
        """A column that cannot be read is lost only to an output that should have it."""
        say = self.lose if self.writes_all_columns else self.warn
        say(f"the column {show(column)} is left out, as it holds {held}")

    def remark(self, message: str) -> None:
        """Keep for the summary something that the run did, or was asked to do."""
        if message not in self.remarks:
            self.remarks.append(message)

    def warn(self, message: str) -> None:
        """Say that the data is odd."""
        self.repeat(f"{self.name}: {message}")

    def repeat(self, message: str) -> None:
        """Give a warning that already names its file."""
        if message not in self.said:
            self.said.append(message)
            if not self._quiet:
                if not wording.speaks_flags():
                    message = wording.in_keywords(message, wording.own_names.get())
                warnings.warn(message, VecconvWarning, stacklevel=_caller_level())

    def tally(self, what: str, example: str, count: int = 1, *, remark: bool = False) -> None:
        """Count cases of `what` ("keys with spaces"), and keep the first as the example."""
        total, first = self._tallies.get((what, remark), (0, example))
        self._tallies[what, remark] = total + count, first

    def first_tallied(self) -> str | None:
        return next((example for _, example in self._tallies.values()), None)

    def flush(self) -> None:
        tallies, self._tallies = self._tallies, {}
        for (what, remark), (total, first) in tallies.items():
            say = self.remark if remark else self.warn
            say(f"{what}: {total:,} ({'first at ' if total > 1 else ''}{first})")


def _caller_level() -> int:
    """The stack level, as `Notes.repeat` counts it, of the user's own line."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, contextlib.__file__)):
        level, frame = level + 1, frame.f_back
    return level
