"""Where a table lives. It is parsed once, and only `streams` and `stores` act on its kind."""

import os
import posixpath
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

from vecconv.core import urls
from vecconv.core.errors import UsageError

PathOrUrl = str | os.PathLike[str]


class LocationKind(Enum):
    PATH = "a local path"
    URL = "a URL of a store"
    WEB = "a web address"
    STDIN = "stdin"
    STDOUT = "stdout"


_REMOTE = LocationKind.URL, LocationKind.WEB
_PIPES = LocationKind.STDIN, LocationKind.STDOUT


@dataclass(frozen=True)
class Location:
    kind: LocationKind
    text: str = field(repr=False)
    """As it was given. It may hold credentials, so messages use `name`."""

    @classmethod
    def input(cls, given: PathOrUrl) -> Self:
        return cls._parse(given, LocationKind.STDIN)

    @classmethod
    def output(cls, given: PathOrUrl) -> Self:
        return cls._parse(given, LocationKind.STDOUT)

    @classmethod
    def _parse(cls, given: PathOrUrl, dash: LocationKind) -> Self:
        if not isinstance(given, str | os.PathLike):
            raise UsageError(f"expected a path or a URL, found {type(given).__name__}")
        if urls.malformed_from(text := os.fsdecode(given)) is not None:
            raise UsageError(
                f"{urls.shown(text)!r} looks like an address, but is neither a file nor a URL; "
                "give an address that starts postgresql://, https:// or the like, with any "
                "settings after a ?, and in Python as a str"
            )
        if not isinstance(given, str):
            return cls(LocationKind.PATH, text)
        if urls.is_url(given):
            return cls(LocationKind.WEB if urls.is_web(given) else LocationKind.URL, given)
        return cls(dash if given == "-" else LocationKind.PATH, given)

    @property
    def is_remote(self) -> bool:
        return self.kind in _REMOTE

    @property
    def scheme(self) -> str | None:
        """Of a URL, less a driver's name, as in SQLAlchemy's `postgresql+psycopg://`."""
        return self.text.partition("://")[0].partition("+")[0].lower() if self.is_remote else None

    @property
    def name(self) -> str:
        if self.kind in _PIPES:
            return str(self.kind.value)
        return urls.shown(self.text) if self.is_remote else self.text

    @property
    def slashed(self) -> str:
        """The name with / between its folders, also on Windows. Split this, never `name`."""
        return self.name if self.is_remote else self.text.replace(os.sep, "/")

    @cached_property
    def filename(self) -> str:
        name: str = self._syntax.basename(self.slashed.rstrip("/"))
        return unquote(name) if self.kind is LocationKind.WEB else name

    @cached_property
    def path(self) -> Path:
        return Path(os.path.expanduser(self.text))

    @property
    def names_folder(self) -> bool:
        return self._split()[0].endswith(("/", self._syntax.sep))

    @property
    def folder(self) -> Self:
        return self._at(self._syntax.dirname(self._split()[0]) or ".")

    def child(self, name: str) -> Self:
        if not self.is_remote:
            return self._at(name if self.text == "." else os.path.join(self.text, name))
        path, query = self._split()
        name = quote(name) if self.kind is LocationKind.WEB else name
        return self._at(f"{path.rstrip('/')}/{name}{query}")

    def with_ending(self, ending: str) -> Self:
        path, query = self._split()
        return self._at(path + ending + query)

    def absolute(self) -> Self:
        """The same place, for a process with another working directory."""
        return self._at(os.path.abspath(self.path)) if self.kind is LocationKind.PATH else self

    def resolved(self) -> Self:
        """The same place without links, so that two names for it compare equal."""
        if self.kind is LocationKind.PATH:
            return self._at(os.path.realpath(self.path))
        return self._at(self.text.rstrip("/"))

    def is_within(self, folder: "Location") -> bool:
        """Whether it is that folder, or lies anywhere below it."""
        syntax = self._syntax
        own, other = (syntax.normcase(place.absolute().text) for place in (self, folder))
        return f"{own}{syntax.sep}".startswith(other.rstrip(syntax.sep) + syntax.sep)

    def hide_secrets(self, message: str) -> str:
        return urls.without_secrets(message, self.text)

    def _at(self, text: str) -> Self:
        return type(self)(self.kind, text)

    @property
    def _syntax(self) -> Any:
        return posixpath if self.is_remote else os.path

    def _split(self) -> tuple[str, str]:
        return urls.split_query(self.text) if self.is_remote else (self.text, "")


def optional_input(given: PathOrUrl | None) -> Location | None:
    return None if given is None else Location.input(given)


def optional_output(given: PathOrUrl | None) -> Location | None:
    return None if given is None else Location.output(given)
