"""Paths and URLs as names: telling them apart, deriving others, showing them without secrets."""

import os
import re
from urllib.parse import quote, unquote

from vecconv.core.options import Location

STANDARD_STREAM = "-"

_URL = re.compile(r"(?:[A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://")
# A password may hold a slash or an @. In hf://model@revision, the @ ends no user name.
_USER = re.compile(r"(?<=://)(?:[^/:@]*:(?!\d+/)[^@]*(?:@[^/@]*)*|(?<!hf://)[^/]*)@")
_QUERY = re.compile(r"\?[^?=/]*=.*")
_URL_IN_TEXT = re.compile(r"[\w+.-]+://[^\s'\"<>]+")


def is_url(location: Location) -> bool:
    return isinstance(location, str) and _URL.match(location) is not None


def is_web(location: Location) -> bool:
    return isinstance(location, str) and location.lower().startswith(("http://", "https://"))


def names_folder(location: Location) -> bool:
    return _without_query(location)[0].endswith(("/", os.sep))


def shown(location: Location) -> str:
    """For messages: a URL loses its user, password and query."""
    if not is_url(location):
        return os.fspath(location)
    return _USER.sub("", _without_query(location)[0])


def secrets_of(location: str) -> list[str]:
    """The parts that `shown` leaves out."""
    user = _USER.search(location) if is_url(location) else None
    return list(filter(None, (user and user[0], _without_query(location)[1])))


def without_secrets(message: str, url: str) -> str:
    """A library's message about `url`, which may quote it whole, in parts, or as redirected."""
    user = _USER.search(url)
    secrets = [user[0], *re.split("[:/@]", user[0])] if user else []
    secrets += [pair.partition("=")[2] for pair in _without_query(url)[1].split("&")]
    message = _URL_IN_TEXT.sub(lambda found: shown(found[0]), message)
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "...", message)
    return message


def filename_of(location: Location) -> str:
    name = os.path.basename(shown(location).rstrip("/"))
    return unquote(name) if is_web(location) else name


def folder_of(location: Location) -> str:
    return os.path.dirname(_without_query(location)[0]) or "."


def inside(folder: Location, name: str) -> str:
    if not is_url(folder):
        return name if folder == "." else os.path.join(folder, name)
    path, query = _without_query(folder)
    return f"{path.rstrip('/')}/{quote(name) if is_web(folder) else name}{query}"


def with_ending(location: Location, ending: str) -> str:
    path, query = _without_query(location)
    return path + ending + query


def absolute(location: Location) -> str:
    """The same place, for a process with another working directory."""
    return str(location) if is_url(location) else os.path.abspath(os.path.expanduser(location))


def resolved(location: Location) -> str:
    """The same place without links, so that two names for it compare equal."""
    return str(location) if is_url(location) else os.path.realpath(os.path.expanduser(location))


def _without_query(location: Location) -> tuple[str, str]:
    text = os.fspath(location)
    if not is_url(location):
        return text, ""
    user = _USER.search(text)
    start = user.end() if user and "=" not in user[0].partition("?")[2] else 0
    # Off the web, a lone ? is a wildcard.
    query = (re.compile(r"[?#].*") if is_web(text) else _QUERY).search(text, start)
    return (text[: query.start()], query[0]) if query else (text, "")
