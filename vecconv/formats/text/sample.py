"""The first lines of a text file, each summed up for `layout` to judge."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple

from vecconv.cells.numbers import NUMBER, SPREADSHEET_ERROR
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.support.numbers import is_fraction
from vecconv.streams.text import peek_text

EMPTY_ROW = re.compile(rb"[ \t\r,;]*+")
_EMPTY_ROWS = re.compile(rb"[ \t\r,;\n]*+")
_LINE = re.compile(rb"([^\n]*+)\n?")
_PLAIN_DECIMALS = re.compile(rb"(?: -?+[0-9]++\.[0-9]++)*+")
_CONTROLS = bytes([*range(2, 9), *range(14, 28)])  # but for blanks and separators
_SAMPLE_BYTES = 1 << 16
_MOST_LINES = 500
_KEPT_FIELDS = 64


class Style(NamedTuple):
    separator: bytes = b" "
    point: bytes = b"."

    def fields(self, text: bytes) -> list[bytes]:
        """Split at every separator and blank, with numbers respelled to a decimal point."""
        return text.translate(_respelling(self)).split()


@cache
def _respelling(style: Style) -> bytes:
    old, new = style.separator + b"\v\f", b" ??"  # split would take VT and FF for blanks
    if style.point != b".":
        old, new = old + b".,", new + b",."
    return bytes.maketrans(old, new)


_STYLES = (Style(), Style(b","), Style(b";"), Style(b" ", b","), Style(b";", b","))


@dataclass(slots=True)  # a frozen one takes several times as long to make
class Line:
    number: int
    start: int
    end: int
    text: bytes
    """Its start only, as with `fields`: a row can be megabytes long."""
    fields: list[bytes]
    count: int
    """Of all its fields..."""
    numbers: int
    """...of those at its end that are numbers..."""
    after_tab: int | None
    """...and of those after its first TAB."""
    tabs: int
    has_fraction: bool

    @property
    def is_comment(self) -> bool:
        return self.text.startswith(b"#") and not SPREADSHEET_ERROR.match(self.text)

    @property
    def only_tab_ends_key(self) -> bool:
        return self.tabs == 1 and (self.after_tab or 0) > 1 and not self.text.startswith(b"\t")

    @property
    def is_prose(self) -> bool:
        """It could be a comment, a title or the names of columns."""
        words = self.count - self.numbers
        wordy = not self.numbers or words > 1
        fractions = islice(filter(is_fraction, self.fields[1:]), 2) if wordy else ()
        wordy = wordy and len(list(fractions)) < min(2, words)
        return self.is_comment or (wordy and b"\0" not in self.text)


def sample_text(source: Source, options: ReadOptions) -> tuple[bytes, bool]:
    """The start of the text, with several rows however wide, and whether that is all of it."""
    if known := source.text_samples.get(options.encoding):
        return known
    size = _SAMPLE_BYTES
    while True:
        text, whole = peek_text(source, options, size)
        wanted = 8 if size < 1 << 20 else 2
        enough = whole or len(list(islice(_whole_lines(text, whole=False), wanted))) == wanted
        if enough or size > MAX_ROW_BYTES or not _has_rows_ahead(text):
            if size == _SAMPLE_BYTES:  # a longer one is not worth its memory
                source.text_samples[options.encoding] = text, whole
            return text, whole
        size *= 2


def _has_rows_ahead(text: bytes) -> bool:
    is_json = re.match(rb'[\s\d]*+(\{\s*+"|\[\s*+[\[{])', text)
    return not is_json and bool(b"\n" in text[-256:] or re.fullmatch(rb"[\s\w.,;+-]*", text[-256:]))


def is_binary(sample: bytes) -> bool:
    """It starts with a count and goes on as floats do. Judging that line by line takes long."""
    last_line = sample[: sample.rfind(b"\n") + 1][-256:].rstrip(b" \t\r\n,;")
    if b"\0" not in sample[:8] or last_line[-1:].isdigit():
        return False
    return len(sample.translate(None, _CONTROLS)) < 0.97 * len(sample)


def sample_lines(
    text: bytes, whole: bool, key_end: bytes = b"", style: Style | None = None
) -> tuple[list[Line], Style]:
    """The lines that are not empty, split in `style` or else the one that suits them best.

    The last `key_end` of a line, if one is given, counts as its only TAB.
    """
    found = list(islice(_whole_lines(text, whole), _MOST_LINES))
    style = style or _choose_style([match[1][-256:].rstrip(b" \t\r") for _, match in found[-20:]])
    return [_summed_up(number, match, style, key_end) for number, match in found], style


def _whole_lines(text: bytes, whole: bool) -> Iterator[tuple[int, re.Match[bytes]]]:
    end = len(text) if whole else text.rfind(b"\n") + 1
    number, at = 1, 0
    while (padding := _EMPTY_ROWS.match(text, at, end)) and padding.end() < end:
        start = max(at, text.rfind(b"\n", at, padding.end()) + 1)
        number += text.count(b"\n", at, start)
        yield number, (line := next(_LINE.finditer(text, start, end)))
        number, at = number + 1, line.end()


def _summed_up(number: int, match: re.Match[bytes], style: Style, key_end: bytes) -> Line:
    text = match[1].rstrip(b" \t\r")
    if key_end:
        text = b"\t".join(text.replace(b"\t", b" ").rsplit(key_end, 1))
    fields = style.fields(text)
    before_tab, tab, _ = text.partition(b"\t")
    return Line(
        number=number,
        start=match.start(),
        end=match.end(),
        text=text[:4096],
        fields=fields[:_KEPT_FIELDS],
        count=len(fields),
        numbers=_numbers_at_end(fields),
        after_tab=len(fields) - len(style.fields(before_tab)) if tab else None,
        tabs=text.count(b"\t"),
        has_fraction=any(map(is_fraction, fields)),
    )


def _numbers_at_end(fields: list[bytes]) -> int:
    # One match for all after the key takes a fraction of the time of one for each.
    known = max(0, len(fields) - 1) * bool(_PLAIN_DECIMALS.fullmatch(b" ".join([b"", *fields[1:]])))
    rest = reversed(fields[: len(fields) - known])
    return known + sum(1 for _ in takewhile(NUMBER.fullmatch, rest))


def _choose_style(tails: list[bytes]) -> Style:
    """The style under which the ends of the lines read best; a tie goes to the plainer."""

    def covered(style: Style) -> int:
        # Read backwards, so that there is one place to start.
        number = rb"[\w+\-()%b]*+(?<=[\d+\-nNiI%b])" % (style.point, style.point)
        gap = rb"[ \t]++" if style.separator == b" " else rb"[ \t]*+%b[ \t]*+" % style.separator
        trailing = b"" if style.separator == b" " else style.separator + b"*+"
        values = re.compile(rb"%b%b(?:%b%b)*+" % (trailing, number, gap, number))
        return sum(match.end() for tail in tails if (match := values.match(tail[::-1])))

    present = set(b" .").union(*tails)
    possible = [style for style in _STYLES if present.issuperset(style.separator + style.point)]
    return max(possible, key=covered) if len(possible) > 1 else possible[0]
