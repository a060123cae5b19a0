"""Finding JSON records in text, and parsing one without converting its lists of numbers.

Those lists are nearly all of the bytes, and a JSON parser would round them through float64. So
each is lifted out, to go to the number kernel, and the parser sees only its number: `[0]`, `[1]`...
"""

import json
import re
from collections.abc import Container
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import orjson

from vecconv.cells.lists import Numerals
from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.formats.support.json_cells import float_of
from vecconv.formats.support.scanning import BadRow
from vecconv.kernels import active
from vecconv.streams.text import undecodable, utf8_errors

Span = tuple[int, int]

# The first way is several times faster over a long string.
_STRING = rb'(?>"[^"]*+(?<!\\)"|"[^"\\]*+(?:\\.[^"\\]*+)*+")'
_TO_NUMBERS = re.compile(rb'(?:[^"\[]++|%b|\[(?!\s*+[-+.\dNI]))*+\[' % _STRING)
_BLANK = re.compile(rb"\s*+")
_BETWEEN = re.compile(rb"\s*+,?\s*+")
_BETWEEN_IN_ARRAY = re.compile(rb"\s*+,?\s*+(?:\]\s*+\[\s*+)*+")
_SPELLING = json.JSONDecoder(
    parse_float=str.encode,
    parse_constant=str.encode,
    parse_int=lambda text: b"-0" if text == "-0" else int(text),
)
_NESTED = (dict, list)
_DEEPEST_LIST = 20  # deeper than any path to a vector, with its wrappers
_TOO_LONG = f"the record is over the limit of {MAX_ROW_BYTES:,} bytes, or is never closed"


class Framing(Enum):
    LINES = "a record on each line"
    SEQUENCE = "records back to back, however they are laid out"
    ARRAY = "records in one array, read from just inside its bracket"


@dataclass
class Frames:
    """The whole records at the start of some text."""

    spans: list[Span] = field(default_factory=list)
    """With `Framing.LINES`, blank lines too."""
    used: int = 0
    fault: str | None = None
    """Why nothing after them can be read."""


def find_records(data: bytes, framing: Framing, last: bool, most: int = -1) -> Frames:
    """`last` says that the file ends here, in which case `data` must end in a line feed."""
    frames = Frames()
    if framing is Framing.LINES:
        while len(frames.spans) != most and (end := data.find(b"\n", frames.used) + 1):
            frames.spans.append((frames.used, end))
            frames.used = end
    else:
        _find_objects(data, framing is Framing.ARRAY, last, most, frames)
    if len(data) - frames.used > MAX_ROW_BYTES and len(frames.spans) != most:
        frames.fault = frames.fault or _TOO_LONG
    return frames


def _find_objects(data: bytes, in_array: bool, last: bool, most: int, frames: Frames) -> None:
    between = _BETWEEN_IN_ARRAY if in_array else _BETWEEN
    while len(frames.spans) != most:
        gap = between.match(data, frames.used)
        assert gap is not None
        start = gap.end()
        wanted = max(-1, most - len(frames.spans))
        if data.startswith(b"{", start) and (
            run := active.kernel.find_objects(data, start, wanted)
        ):
            frames.spans += run
            end = run[-1][1]
        elif data.startswith(b"null", start):
            frames.spans.append((start, end := start + 4))
        else:
            rest = data[start:].strip()
            closing = b"]" if in_array else b""
            if rest.startswith(b"{") or b"null".startswith(rest) or rest == closing:
                if last and rest != closing:
                    what = "record" if rest else "array"
                    frames.fault = f"the file ends before the {what} is closed; it is cut short"
            else:
                frames.fault = f"expected a record, found {show(rest)}"
            return
        frames.used = end


def is_blank(data: bytes, span: Span) -> bool:
    return data[span[0]] != 0x7B and _BLANK.fullmatch(data, *span) is not None


def has_long_number(text: bytes) -> bool:
    """Whether it may have one that orjson would round."""
    return active.kernel.has_long_number(text)


def parse_json(text: bytes, options: ReadOptions) -> Any:
    """The value, with every digit of its numbers, and with NaN and lone surrogates allowed."""
    if not has_long_number(text):
        try:
            return orjson.loads(text)
        except ValueError:
            pass
    return json.loads(text.decode("utf-8", utf8_errors(options)), parse_float=float_of)


class NotJson(BadRow):
    """Unless records go by lines, nothing then shows where the next one starts."""


class Record:
    __slots__ = ("_options", "_span", "data", "fields", "lists")

    def __init__(self, data: bytes, span: Span, options: ReadOptions) -> None:
        self.data, self._span, self._options = data, span, options
        self.lists = _number_lists(data, *span)
        self.fields = self.parse()

    def lifted(self, value: Any) -> Span | None:
        """If this value of `fields` stands for a list of numbers, the text inside its brackets."""
        if type(value) is list and len(value) == 1 and type(value[0]) is int:
            return self.lists[value[0]]
        return None

    def restored(self, value: Any, most: int | None = None, depth: int = _DEEPEST_LIST) -> Any:
        """A value of `fields` as a cell: its lists of numbers are back, and still text.

        Any other list is cut to `most` items.
        """
        if type(value) not in _NESTED:
            return value
        if span := self.lifted(value):
            return Numerals(memoryview(self.data)[span[0] : span[1]])
        if depth and type(value) is dict:
            return {name: self.restored(item, most, depth - 1) for name, item in value.items()}
        return [self.restored(item, most, depth - 1) for item in value[:most]] if depth else value

    def parse(self, lifted: Container[Span] | None = None) -> dict[str, Any]:
        """The record with these lists lifted out; by default, with all."""
        data, (at, end) = self.data, self._span
        parts: list[bytes] = []
        for number, span in enumerate(self.lists):
            if lifted is None or span in lifted:
                parts += data[at : span[0]], b"%d" % number
                at = span[1]
        parts.append(data[at:end])
        fields = self._loads(b"".join(parts))
        if type(fields) is not dict:
            raise BadRow(f"expected a JSON object, found {self._shown()}")
        return fields

    @property
    def span(self) -> Span:
        return self._span

    def spelled(self) -> dict[str, Any]:
        """The record with nothing lifted, and each number that is no integer as its own bytes."""
        try:
            text = self.data[slice(*self._span)].decode("utf-8", utf8_errors(self._options))
            return dict(_SPELLING.decode(text))
        except (ValueError, RecursionError):
            raise BadRow("not valid JSON, or nested too deeply") from None

    def _loads(self, text: bytes) -> Any:
        try:
            return parse_json(text, self._options)
        except UnicodeError as error:
            raise BadRow(f"the record is {undecodable(error, self._options)}") from None
        except RecursionError:
            raise BadRow("the record is nested too deeply") from None
        except json.JSONDecodeError as error:
            if not text.rstrip().endswith(b"}"):
                problem = f"expected a record, found {self._shown()}, which has no closing brace"
                raise NotJson(problem) from None
            reason, rest = error.msg.removesuffix(" at").lower(), error.doc[error.pos :].strip()
            raise NotJson(f"not valid JSON: {reason} at {show(rest)}") from None
        except ValueError:
            raise BadRow("the record has an integer of thousands of digits") from None

    def _shown(self) -> str:
        return show(self.data[slice(*self._span)].strip())


def _number_lists(data: bytes, at: int, end: int) -> list[Span]:
    spans, close = [], -1
    while opening := _TO_NUMBERS.match(data, at, end):
        at = opening.end()
        if close < at and (close := data.find(b"]", at, end)) < 0:
            break
        if data.find(b"[", at, close) < 0 and data.find(b'"', at, close) < 0:
            spans.append((at, close))
            at = close
    return spans
