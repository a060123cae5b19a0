"""As much of SQL as it takes to find the tables of a plain pg_dump. Nothing here is run."""

import re
from collections.abc import Iterator

from vecconv.formats.pgvector.text_rows import Line

_KEPT_BYTES = 1 << 20  # of a statement; those that matter are far shorter
_MARK = re.compile(rb"""['";]|--|/\*|\$(?<![\w$]\$)(?:[A-Za-z_\x80-\xff][\w\x80-\xff]*+)?\$""")
_NAME = r'(?:"(?:[^"]|"")*+"|[^\s".,()]++)'
_TABLE = rf"{_NAME}(?:\.{_NAME})*+"
_COPY = re.compile(rf"COPY\s++({_TABLE})\s*+(?:\((.*)\))?\s*+FROM\s++stdin\s*+(.*);", re.I | re.S)
_CREATE = re.compile(
    rf"CREATE\s++(?:UNLOGGED\s++)?TABLE\s++(?:IF NOT EXISTS\s++)?({_TABLE})\s*+\((.*)", re.I | re.S
)
_TOKEN = re.compile(r"""'[^']*+'|"[^"]*+"|[(),\[\]]""")
_COLUMN = re.compile(rf"\s*+({_NAME})\s++(?:{_NAME}\.)?(.*)", re.DOTALL)
_AFTER_TYPE = re.compile(
    r"\s(?:NOT|NULL|DEFAULT|COLLATE|GENERATED|CONSTRAINT|PRIMARY|UNIQUE|CHECK|REFERENCES)\b", re.I
)

TableName = tuple[str, ...]


def statements(lines: Iterator[Line]) -> Iterator[Line]:
    """Each statement, after the number of its last line. No line beyond that has been taken."""
    kept, closer = bytearray(), b""
    for number, line in lines:
        if not (closer or kept) and line.startswith(b"\\"):  # a command to psql
            continue
        at = start = 0
        while at < len(line):
            if closer:
                if (end := line.find(closer, at)) < 0:
                    break
                at, closer = end + len(closer), b""
            elif not (mark := _MARK.search(line, at)):
                break
            elif mark[0] == b"--":
                line = line[: mark.start()] + b"\n"
                break
            elif mark[0] == b";":
                yield number, bytes(kept + line[start : mark.end()]).lstrip()
                kept.clear()
                at = start = mark.end()
            else:
                at, closer = mark.end(), b"*/" if mark[0] == b"/*" else mark[0]
        if len(kept) < _KEPT_BYTES:
            kept += line[start:] if kept else line[start:].lstrip()


def copied_table(statement: str) -> tuple[TableName, list[str], str] | None:
    """The table, columns and options of a COPY whose rows follow it."""
    found = _COPY.fullmatch(statement)
    return found and (tuple(_names(found[1])), _names(found[2] or ""), found[3])


def created_table(statement: str) -> tuple[TableName, dict[str, str]] | None:
    """The table of a CREATE TABLE, and each column's type in lower case, without its schema."""
    if not (found := _CREATE.match(statement)):
        return None
    columns = filter(None, map(_COLUMN.match, _items(found[2])))
    types = {_names(column[1])[0]: _AFTER_TYPE.split(column[2])[0] for column in columns}
    plain = {name: kind.strip().replace('"', "").lower() for name, kind in types.items()}
    return tuple(_names(found[1])), plain


def _names(text: str) -> list[str]:
    names = re.findall(_NAME, text)
    return [name[1:-1].replace('""', '"') if name.startswith('"') else name for name in names]


def _items(text: str) -> Iterator[str]:
    """What stands between the commas, up to the bracket that closes the list."""
    depth = start = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if depth < 0 or (token[0] == "," and not depth):
            yield text[start : token.start()]
            start = token.end()
        if depth < 0:
            return
