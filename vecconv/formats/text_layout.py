"""Working out, from its first lines, how a file of keys and numbers is laid out."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.numbers import HEADER, INTEGER, NUMBER, is_fraction
from vecconv.streams.text import peek_text

EMPTY_ROW = re.compile(rb"[ \t\r,;]*+")
_SAMPLE_BYTES = 1 << 16
_FEWEST_LINES, _MOST_LINES = 8, 500


class Style(NamedTuple):
    separator: bytes = b" "
    point: bytes = b"."

    def fields(self, text: bytes) -> list[bytes]:
        """Split at every separator and blank, with numbers respelled to a decimal point."""
        if self.separator != b" ":
            text = text.replace(self.separator, b" ")
        if self.point != b".":
            text = text.translate(bytes.maketrans(b".,", b",."))
        return text.split()


_STYLES = (Style(), Style(b","), Style(b";"), Style(b" ", b","), Style(b";", b","))


@dataclass(frozen=True)
class Layout:
    dim: int = 0
    keyed: bool = True
    key_end: bytes = b" "
    style: Style = _STYLES[0]
    rows: int | None = None
    """From the header, if there is one."""
    start: int = 0
    first_line: int = 1
    fitting: float = 0
    """The share of the sampled rows that look right."""
    row_bytes: float = 0
    remarks: tuple[str, ...] = ()
    doubt: tuple[str, str] | None = None
    """The problem and its place, if the file cannot be read without more being said."""


class _Line(NamedTuple):
    number: int
    start: int
    text: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.text) + 1


class _Shape(NamedTuple):
    fields: list[bytes]
    numbers: int  # how many of the last fields are numbers


def sample_text(source: Source, options: ReadOptions) -> tuple[bytes, bool]:
    """The start of the text: enough for several rows, however wide they are."""
    size = _SAMPLE_BYTES
    while True:
        text, whole = peek_text(source, options, size)
        more_rows_ahead = re.fullmatch(rb"[\s\w.,;+-]*", text[-256:]) or b"\n" in text[-256:]
        enough = len(list(islice(_lines(text, whole=False), _FEWEST_LINES))) == _FEWEST_LINES
        one_long_line = b"\n" not in text[32:] and b"[" in text
        if whole or enough or not more_rows_ahead or one_long_line or size > MAX_ROW_BYTES:
            return text, whole
        size *= 2


@lru_cache(maxsize=2)
def infer_layout(
    text: bytes, whole: bool, keyed: bool | None, has_header: bool | None, usual_header: bool | None
) -> Layout:
    """`keyed` and `has_header` are facts, if given; `usual_header` only settles a doubt."""
    if b"\n" not in text.rstrip() and b"\r" in text.rstrip() and b"\0" not in text:
        problem = "lines end in CR alone; save the file with LF or CRLF line ends"
        return Layout(doubt=(problem, "line 1"), fitting=0.01 * _looks_numeric(text))
    lines = list(islice(_lines(text, whole), _MOST_LINES))
    if not lines:
        problem = f"found no row of values that ends within the limit of {MAX_ROW_BYTES:,} bytes"
        return Layout(doubt=("the file holds no rows" if whole else problem, "line 1"))
    style = _choose_style(lines)
    shapes = {line: _shape(line.text, style) for line in lines}
    above = list(takewhile(lambda line: _is_prose(line, shapes[line]), lines))
    if (
        above
        and above[0].text.lstrip().startswith((b"{", b"[", b"<"))
        and shapes[above[0]].numbers < 2
    ):
        problem = f"expected a key and then numbers, found {show(above[0].text)}"
        return Layout(doubt=(problem, f"line {above[0].number}"))
    header = lines[len(above)] if len(above) < len(lines) else None
    if has_header is not False and header and (counts := HEADER.fullmatch(header.text)):
        rows = {line: shapes[line] for line in lines[len(above) + 1 :]}
        layout = _from_rows(rows, style, keyed, int(counts[2]))
        layout = replace(layout, rows=int(counts[1]), remarks=_title_remarks(above))
        layout = _past_preamble(layout, rows, header)
        two_fields = [len(shape.fields) == 2 for shape in rows.values()]
        also_a_row = _most(two_fields) and not has_header
        if not also_a_row or usual_header:
            return layout
        cut_in_first_row = len(rows) == 1 and not text.endswith(b"\n")
        if (layout.fitting or cut_in_first_row) and usual_header is None:
            problem = (
                f"{header.text.decode().strip()!r} could be a header or a row; "
                "say which with --has-header or --no-has-header"
            )
            return replace(layout, doubt=(problem, f"line {header.number}"))
    elif has_header:
        # Not counts, so the names of the columns.
        names = next((line for line in lines if not line.text.startswith(b"#")), lines[0])
        rows = {line: shape for line, shape in shapes.items() if line.number > names.number}
        return _past_preamble(_from_rows(rows, style, keyed, None), rows, names)
    layout = _past_preamble(_from_rows(shapes, style, keyed, None), shapes, None)
    return layout if has_header is False else _doubt_column_numbers(layout, shapes)


def _lines(text: bytes, whole: bool) -> "filter[_Line]":
    matches = re.finditer(rb"[^\n]*+\n|[^\n]+", text if whole else text[: text.rfind(b"\n") + 1])
    lines = (_Line(n, m.start(), m[0].removesuffix(b"\n")) for n, m in enumerate(matches, 1))
    return filter(lambda line: not EMPTY_ROW.fullmatch(line.text), lines)


def _most(votes: list[bool]) -> bool:
    return 2 * sum(votes) > len(votes)


def _looks_numeric(text: bytes) -> bool:
    return _most([bool(NUMBER.fullmatch(field)) for field in text[:4096].split()])


def _shape(text: bytes, style: Style) -> _Shape:
    fields = style.fields(text)
    return _Shape(fields, sum(1 for _ in takewhile(NUMBER.fullmatch, reversed(fields))))


def _choose_style(lines: list[_Line]) -> Style:
    """The style under which the ends of the lines read best; a tie goes to the plainer."""
    tails = [line.text[-256:].rstrip(b" \t\r") for line in lines[-20:]]

    def covered(style: Style) -> int:
        # Read backwards, so that there is one place to start.
        number = rb"[\w+\-()%b]*+(?<=[\d+\-nNiI%b])" % (style.point, style.point)
        gap = rb"[ \t]++" if style.separator == b" " else rb"[ \t]*+%b[ \t]*+" % style.separator
        trailing = b"" if style.separator == b" " else style.separator + b"*+"
        values = re.compile(rb"%b%b(?:%b%b)*+" % (trailing, number, gap, number))
        return sum(match.end() for tail in tails if (match := values.match(tail[::-1])))

    present = b"".join(tails)
    return max((s for s in _STYLES if s == Style() or _marks(s) <= set(present)), key=covered)


def _marks(style: Style) -> set[int]:
    return set(style.separator + style.point) - set(b" .")


def _is_prose(line: _Line, shape: _Shape) -> bool:
    """A comment, a title or the names of columns: nothing that a damaged row would look like."""
    if line.text.startswith(b"#"):
        return True
    words = len(shape.fields) - shape.numbers
    fractions = sum(map(is_fraction, shape.fields[1:]))
    return (not shape.numbers or words > 1) and fractions < min(2, words) and b"\0" not in line.text


def _from_rows(
    shapes: dict[_Line, _Shape], style: Style, keyed: bool | None, dim: int | None
) -> Layout:
    rows = {line: shape for line, shape in shapes.items() if not _is_prose(line, shape)}
    rows = rows or {line: shape for line, shape in shapes.items() if shape.numbers} or shapes
    remarks: tuple[str, ...] = ()
    if keyed is None:
        keyed, integer_keys = _has_keys(list(rows.values()), dim)
        if integer_keys:
            remarks = ("the first column, all distinct integers, was read as keys; "
                       "--from matrix reads it as values",)  # fmt: skip
    key_end = _key_end(list(rows), style) if keyed else b""

    def width(line: _Line) -> int:
        if key_end == b"\t" and key_end in line.text:
            return len(style.fields(line.text.partition(key_end)[2]))
        keyless_row = not keyed or line.text.startswith(b" ")
        return min(rows[line].numbers, len(rows[line].fields) - (not keyless_row))

    if dim is None:
        votes = Counter(map(width, rows))
        fitting = {d: sum(_fits(s, d, keyed) for s in rows.values()) for d in votes}
        dim = max(votes, key=lambda d: (d > 0, votes[d], fitting[d]), default=0)
    fits = [_fits(shape, dim, keyed) or width(line) == dim <= shape.numbers
            for line, shape in rows.items()]  # fmt: skip
    titles = sum(line not in rows and not line.text.startswith(b"#") for line in shapes)
    return Layout(
        dim=dim,
        keyed=keyed,
        key_end=key_end,
        style=style,
        fitting=sum(fits) / (len(fits) + titles) if fits and dim else 0,
        row_bytes=sum(line.end - line.start for line in rows) / max(len(rows), 1),
        remarks=remarks,
    )


def _has_keys(rows: list[_Shape], dim: int | None) -> tuple[bool, bool]:
    """Whether rows start with a key, and whether that is a guess about integers."""
    numeric = [row for row in rows if row.numbers == len(row.fields)]
    if dim is not None:
        return not _most([row.numbers == len(row.fields) == dim for row in rows]), False
    if len(numeric) < len(rows):
        # One damaged row does not turn a column of fractions into keys.
        fractions = [is_fraction(row.fields[0]) for row in rows if row.fields]
        return not _most(fractions), False
    firsts = [row.fields[0] for row in rows if row.fields]
    ids = len(set(firsts)) == len(firsts) and all(map(INTEGER.fullmatch, firsts))
    ids = ids and any(is_fraction(field) for row in rows for field in row.fields)
    return ids, ids


def _key_end(lines: list[_Line], style: Style) -> bytes:
    def first_tab_ends_key(text: bytes) -> bool:
        before, _, after = text.partition(b"\t")
        fields = style.fields(before)
        return bool(after.strip()) and not (len(fields) > 1 and is_fraction(fields[-1]))

    def separator_ends_key(text: bytes) -> bool:
        fields = text.partition(style.separator)[0].split()
        return len(fields) < 2 or not NUMBER.fullmatch(fields[-1].replace(style.point, b"."))

    if _most([first_tab_ends_key(line.text) for line in lines]):
        return b"\t"
    if style.separator != b" " and _most([separator_ends_key(line.text) for line in lines]):
        return style.separator
    return b" "


def _fits(shape: _Shape, dim: int, keyed: bool) -> bool:
    extra = len(shape.fields) - dim
    if shape.numbers < dim or not keyed:
        return shape.numbers == dim and not extra
    return extra == 1 or (extra > 1 and not is_fraction(shape.fields[extra - 1]))


def _past_preamble(layout: Layout, shapes: dict[_Line, _Shape], header: _Line | None) -> Layout:
    """Start after the header, and after any comments (or, with no header, titles) that follow."""

    def is_preamble(line: _Line) -> bool:
        if _fits(shapes[line], layout.dim, layout.keyed):
            return False
        if line.text.startswith(b"#"):
            return True
        return header is None and layout.fitting > 0 and _is_prose(line, shapes[line])

    skipped = list(takewhile(is_preamble, shapes))
    last = skipped[-1] if skipped else header
    if last is None:
        return layout
    remarks = layout.remarks + _title_remarks(skipped)
    return replace(layout, start=last.end, first_line=last.number + 1, remarks=remarks)


def _title_remarks(lines: list[_Line]) -> tuple[str, ...]:
    titles = [line for line in lines if not line.text.startswith(b"#")]
    if not titles:
        return ()
    last = f" to {titles[-1].number}" if len(titles) > 1 else ""
    return (f"line {titles[0].number}{last}: no row of values, so skipped as a title",)


def _doubt_column_numbers(layout: Layout, shapes: dict[_Line, _Shape]) -> Layout:
    """pandas names columns 0, 1, 2..., which looks like a row."""
    rows = [(line, shape) for line, shape in shapes.items() if line.start >= layout.start]
    if len(rows) < 2 or layout.dim < 2 or not any(map(is_fraction, rows[1][1].fields)):
        return layout
    line, shape = rows[0]
    if shape.fields[-layout.dim :] != [b"%d" % column for column in range(layout.dim)]:
        return layout
    problem = (
        "0, 1, 2... could be the names of columns or a row; "
        "say which with --has-header or --no-has-header"
    )
    return replace(layout, doubt=(problem, f"line {line.number}"))
