"""The parts of a URL, and how it is shown without its secrets."""

import re
from urllib.parse import unquote

_URL = re.compile(r"(?:[A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://")
# A password may hold a slash or an @. In hf://model@revision, the @ ends no user name.
_USER = re.compile(r"(?<=://)(?:[^/:@]*:(?!\d+/)[^@]*(?:@[^/@]*)*|(?<!hf://)[^/]*)@")
_PASSWORD = re.compile(r"[^\[?/:]*:(?!\d*[?/])")  # where a host would have its port
_QUERY = re.compile(r"\?[^?=/]*=.*")
_URL_IN_TEXT = re.compile(r"[\w+.-]+://[^\s'\"<>]+")


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def is_web(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def split_query(url: str) -> tuple[str, str]:
    user = _USER.search(url)
    is_user = user and ("=" not in user[0].partition("?")[2] or _PASSWORD.match(user[0]))
    start = user.end() if user and is_user else 0
    # Off the web, a lone ? is a wildcard.
    query = (re.compile(r"[?#].*") if is_web(url) else _QUERY).search(url, start)
    return (url[: query.start()], query[0]) if query else (url, "")


def shown(text: str) -> str:
    """The text for a message: a URL loses its user, password and query."""
    return _USER.sub("", split_query(text)[0]) if is_url(text) else text


def secrets_of(text: str) -> list[str]:
    """The parts that `shown` leaves out."""
    if not is_url(text):
        return []
    user = _USER.search(text)
    return list(filter(None, (user and user[0], split_query(text)[1])))


def without_secrets(message: str, url: str) -> str:
    """A library's message about `url`, which may quote it whole, in parts, or as redirected."""
    user = _USER.search(url)
    secrets = [user[0], *re.split("[:/@]", user[0])] if user else []
    query = split_query(url)[1] if is_url(url) else ""
    secrets += [pair.partition("=")[2] for pair in query.split("&")]
    message = _URL_IN_TEXT.sub(lambda found: shown(found[0]), message)
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "...", message)
    return message
