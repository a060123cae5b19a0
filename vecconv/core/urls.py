"""The parts of a URL, and how it is shown without its secrets."""

import os
import re
from urllib.parse import unquote

_URL = re.compile(r"(?:[A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://")
# A password may hold a slash or an @. In hf://model@revision, the @ ends no user name.
_USER = re.compile(r"(?<=://)(?:[^/:@]*:(?!\d+/)[^@]*(?:@[^/@]*)*|(?<!hf://)[^/]*)@")
# A database's path has no @, so all before one is a login, even if it looks like a host.
_LOGIN = re.compile(r"(?<=://)(?:[^?]|\?(?![^?=/@]*=))*@")
_DATABASE = re.compile(r"(?:postgres|postgresql|chroma|milvus|qdrant)(?:\+\w+)?://", re.IGNORECASE)
_MAY_HOLD_AT = re.compile(r"[?&](?:user|host|options|\w*(?:password|key|token|name|cert))=[^&]*")
_PASSWORD = re.compile(r"[^\[?/:]*:(?!\d*[?/])")  # where a host would have its port
_QUERY = re.compile(r"\?[^?=/]*=.*")
_URL_IN_TEXT = re.compile(r"[\w+.-]+://[^\s'\"<>]+")
_SETTING = r"(?:pass(?:word|wd|phrase)|pwd|secret|api[_-]?key|account[_-]?key)\s*="
_SETTING_IN_URL = re.compile(rf"[;&#,\s]\w*{_SETTING}", re.IGNORECASE)
# A scheme anywhere, also with the one slash that pathlib leaves; a setting; a bare login.
_ADDRESS = re.compile(
    rf"(?<=\w\w):[/\\]|{_SETTING}|:[^/\\]+@(?:[\w.-]+(?::\d|/)|[\w-]+\Z)", re.IGNORECASE
)
_PASSWORD_IN_TEXT = re.compile(
    r"(\w:/+[^\s/:@]*:)(?!\d+/)\S+(?=@)|((?:password|passwd|pwd)=)[^\s'\"]+", re.IGNORECASE
)


def is_url(text: str) -> bool:
    return _URL.match(text) is not None


def is_web(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def malformed_from(text: str) -> int | None:
    """Where secrets may start, in an address that is no URL of ours and would pass for a name."""
    if is_url(text):
        return text.index("://") if _SETTING_IN_URL.search(_without_login(text)) else None
    if not (found := list(_ADDRESS.finditer(text))):
        return None
    # A file or a folder may really have such a name.
    end = text.find(os.sep, found[-1].end() - 1)
    is_there = os.path.lexists(os.path.expanduser(text if end < 0 else text[:end]))
    return None if is_there else found[0].start()


def _user_in(url: str) -> re.Match[str] | None:
    return (_LOGIN.search(url) if _DATABASE.match(url) else None) or _USER.search(url)


def split_query(url: str) -> tuple[str, str]:
    user = _user_in(url)
    is_user = user and ("=" not in user[0].partition("?")[2] or _PASSWORD.match(user[0]))
    start = user.end() if user and is_user else 0
    # Off the web, a lone ? is a wildcard.
    query = (re.compile(r"[?#].*") if is_web(url) else _QUERY).search(url, start)
    return (url[: query.start()], query[0]) if query else (url, "")


def is_ambiguous(url: str) -> bool:
    """Whether a database's query may as well be the end of a password, as in `me:1?a=b@host`."""
    return bool(_DATABASE.match(url)) and "@" in _MAY_HOLD_AT.sub("", split_query(url)[1])


def shown(text: str) -> str:
    """The text for a message: a URL loses its user, password and query."""
    if (start := malformed_from(text)) is not None:
        return text[:start] + "..."
    return _without_login(text) if is_url(text) else text


def _without_login(text: str) -> str:
    if is_ambiguous(text):
        return text.partition("://")[0] + "://..."
    path = split_query(text)[0]
    return re.sub(r"(?<=://).*@", "", path) if _DATABASE.match(text) else _USER.sub("", path)


def secrets_of(text: str) -> list[str]:
    """The parts that `shown` leaves out."""
    if (start := malformed_from(text)) is not None:
        return [text[start:]]
    if not is_url(text):
        return []
    if is_ambiguous(text):
        return [text.partition("://")[2]]
    user = _user_in(text)
    return list(filter(None, (user and user[0], split_query(text)[1])))


def without_secrets(message: str, url: str) -> str:
    """A library's message about `url`, which may quote it whole, in parts, or as redirected."""
    user = _user_in(url)
    secrets = [user[0], *re.split("[:/@]", user[0])] if user else []
    query = split_query(url)[1] if is_url(url) else ""
    secrets += [pair.partition("=")[2] for pair in query.split("&")]
    message = _URL_IN_TEXT.sub(lambda found: shown(found[0]), message)
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "...", message)
    return message


def without_passwords(message: str) -> str:
    """For a message that may quote an address where none was expected, as in a wrong argument."""
    return _PASSWORD_IN_TEXT.sub(lambda found: f"{found[1] or found[2]}...", message)
