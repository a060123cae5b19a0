"""The fields of COPY's text format: their escapes and their NULL."""

import re

NULL = rb"\N"
END_OF_DATA = rb"\."
NEEDS_ESCAPE = re.compile("[\\\\\b-\r\ufeff]")

_BACKSLASH = ord("\\")  # looking for a number is faster than for bytes
_LETTERS = dict(zip(b"bfnrtv", b"\b\f\n\r\t\v", strict=True))
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|(.))", re.DOTALL)
_ESCAPED = {
    "\\": r"\\",
    "\ufeff": r"\357\273\277",  # at the start of a file it would be read as a byte order mark
    **{chr(code): f"\\{letter:c}" for letter, code in _LETTERS.items()},
}


def escaped(text: str) -> str:
    return NEEDS_ESCAPE.sub(lambda character: _ESCAPED[character[0]], text)


def unescaped(field: bytes) -> bytes:
    return _ESCAPE.sub(_unescape, field) if _BACKSLASH in field else field


def _unescape(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = escape.groups()
    if other:
        return bytes([_LETTERS.get(other[0], other[0])])
    return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])


def fields_of(line: bytes) -> list[bytes]:
    """The line's fields, or none if it is blank or marks the end of the data."""
    fields = line.removesuffix(b"\n").removesuffix(b"\r").split(b"\t")
    return [] if len(fields) == 1 and fields[0].strip(b" ") in (b"", END_OF_DATA) else fields


def cell_of(field: bytes) -> bytes | None:
    return None if field == NULL else unescaped(field)
