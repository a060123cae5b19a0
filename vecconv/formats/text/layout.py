"""Working out, from its first lines, how a file of keys and numbers is laid out."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from vecconv.cells.numbers import INTEGER, NUMBER
from vecconv.core.errors import show
from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.formats.support.bit_strings import BIT_STRINGS, are_bit_strings
from vecconv.formats.support.numbers import CR_ALONE, HEADER, is_fraction
from vecconv.formats.text.keys import has_keys, joint_in, key_end_of, key_tail_of, most
from vecconv.formats.text.sample import Line, Style, sample_lines

_SAY_WHICH = "say which with --has-header or --no-has-header"


class Told(NamedTuple):
    """What the user's options say; None where they are silent."""

    has_header: bool | None = None
    keyed: bool | None = None
    tab_ends_key: bool = False
    usual_header: bool | None = None
    """The habit of the format that was named, which only settles a doubt."""


@dataclass(frozen=True)
class TextLayout:
    dim: int = 0
    keyed: bool = True
    key_end: bytes = b" "
    style: Style = Style()  # noqa: RUF009
    rows: int | None = None
    """From the header, if there is one."""
    start: int = 0
    first_line: int = 1
    fitting: float = 0
    """The share of the sampled lines that look right."""
    row_bytes: float = 0
    remarks: tuple[str, ...] = ()
    doubt: tuple[str, str] | None = None
    """The problem and its place, if the file cannot be read without more being said."""
    doubtful_title: int | None = None
    """The number of a skipped line that may be a damaged row."""
    names: bytes = b""
    """The line of column names, if `--has-header` says that there is one."""
    key_tail: bytes = b""
    """What stands between each key and its `key_end`, as in `oak: 0.5`, or R's quote."""

    @property
    def key_has_own_end(self) -> bool:
        return self.key_end not in (b"", b" ", b"\t", self.style.separator)

    def width_of(self, line: Line) -> int:
        if self.key_end == b"\t" and line.after_tab is not None:
            return line.after_tab
        return min(line.numbers, line.count - (self.keyed and not line.text.startswith(b" ")))

    def fits(self, line: Line) -> bool:
        extra = line.count - self.dim
        if line.numbers < self.dim or not self.keyed:
            return line.numbers == self.dim and not extra
        last_word = line.fields[extra - 1 : extra] if extra > 1 else []
        return self.width_of(line) == self.dim or (
            extra > 0 and not any(map(is_fraction, last_word))
        )


@lru_cache(maxsize=1)  # each text format asks while sniffing, and the reader once more
def infer_layout(text: bytes, whole: bool, told: Told) -> TextLayout:
    if b"\n" not in text.rstrip() and b"\r" in text.rstrip() and b"\0" not in text:
        numeric = most(NUMBER.fullmatch(field) for field in text[:4096].split())
        return TextLayout(doubt=(CR_ALONE, "line 1"), fitting=0.01 * numeric)
    lines, style = sample_lines(text, whole)
    if not lines:
        problem = f"found no row of values that ends within the limit of {MAX_ROW_BYTES:,} bytes"
        return TextLayout(doubt=("the file holds no rows" if whole else problem, "line 1"))
    first = lines[0]
    markup = first.text.lstrip().startswith((b"{", b"[", b"<")) and first.numbers < 2
    if markup and first.is_prose and not told.keyed:
        problem = f"expected a key and then numbers, found {show(first.text)}"
        return TextLayout(doubt=(problem, f"line {first.number}"))
    layout = _from_lines(text, lines, style, told)
    if told.keyed is None and layout.rows is None and layout.dim <= 2 - layout.keyed:
        last_fields = [line.fields[-1] for line in lines if layout.fits(line) and line.fields]
        if are_bit_strings(last_fields):
            problem = f"{BIT_STRINGS}; if they are numbers, name the format with --from"
            return replace(layout, doubt=(problem, f"line {layout.first_line}"))
        if layout.dim == 1 and last_fields and all(map(INTEGER.fullmatch, last_fields)):
            problem = "found no vectors, only one column of integers; "
            problem += f"--from {'glove' if layout.keyed else 'matrix'} reads it all the same"
            return replace(layout, doubt=(problem, f"line {layout.first_line}"))
    if told.keyed is False or (layout.rows is not None and layout.fitting >= 0.5):
        return layout
    # Values by pipes are CSV's to read, unless their key has a separator of its own.
    by_pipes = Style(b"|") if not lines[-1].numbers and b"|" in lines[-1].text else None
    piped = sample_lines(text, whole, style=by_pipes) if by_pipes else None
    if (joint := joint_in(*piped or (lines, style))) is None:
        if piped and not told.keyed:
            marked = _without_key_tail(_from_lines(text, *piped, told), piped[0])
            if marked.key_tail and marked.key_end == b" ":
                return marked
        return layout if told.keyed else _without_key_tail(layout, lines)
    # Naming the format keeps keys whole, unless the header's width leaves no choice.
    if not joint.is_plain or (told.keyed and layout.rows is None):
        return replace(layout, remarks=(*layout.remarks, joint.warning))
    lines, style = sample_lines(text, whole, joint.mark, by_pipes)
    layout = _from_lines(text, lines, style, told._replace(keyed=True, tab_ends_key=True))
    remark = (
        f"{show(joint.mark)} was read as the end of each key, as in {show(joint.example)}; "
        "--from glove keeps such keys whole"
    )
    remarks = (*layout.remarks, remark) if layout.rows is None else layout.remarks
    return _without_key_tail(replace(layout, key_end=joint.mark, remarks=remarks), lines)


def _without_key_tail(layout: TextLayout, lines: list[Line]) -> TextLayout:
    rows = [line for line in lines if line.start >= layout.start and layout.fits(line)]
    if not (layout.keyed and (tail := key_tail_of(rows, layout.dim))):
        return layout
    if tail == b'"':
        remark = "the quotes around each key were dropped; --from glove keeps them"
    else:
        remark = f"{show(tail)} after each key was read as a separator; --from glove keeps it"
    return replace(layout, key_tail=tail, remarks=(*layout.remarks, remark))


def _from_lines(text: bytes, lines: list[Line], style: Style, told: Told) -> TextLayout:
    if told.has_header is not False:
        if layout := _under_counts(lines, style, told, cut_short=not text.endswith(b"\n")):
            return layout
        if told.has_header:  # not counts, so the names of the columns
            names = next((line for line in lines if not line.is_comment), lines[0])
            rows = [row for row in lines[lines.index(names) + 1 :] if row.text != names.text]
            layout = _past_preamble(_from_rows(rows, style, told, None), rows, names)
            return replace(layout, names=text[names.start : names.end])
    layout = _from_rows(lines, style, told, None)
    if told.has_header is False:
        return _past_preamble(layout, lines, None)
    return _doubt_column_numbers(_past_preamble(layout, lines, None, titles=True), lines)


def _under_counts(
    lines: list[Line], style: Style, told: Told, cut_short: bool
) -> TextLayout | None:
    """The layout if an `N D` line heads the rows."""
    above = list(takewhile(lambda line: line.is_prose, lines[:-1]))
    header, *rows = lines[len(above) :]
    if not (counts := HEADER.fullmatch(header.text)):
        return None
    layout = _from_rows(rows, style, told, int(counts[2]))
    layout = replace(layout, rows=int(counts[1]), remarks=_title_remarks(above))
    layout = _past_preamble(layout, rows, header)
    empty_key = told.usual_header is False and header.text.startswith(b" ")
    if told.has_header or not (empty_key or most(row.count == 2 for row in rows)):
        return layout
    # The two integers would do as a row too.
    if told.usual_header is False or not (layout.fitting or (cut_short and len(rows) == 1)):
        return None
    problem = f"{show(header.text)} could be a header or a row; {_SAY_WHICH}"
    return (
        layout if told.usual_header else replace(layout, doubt=(problem, f"line {header.number}"))
    )


def _from_rows(lines: list[Line], style: Style, told: Told, dim: int | None) -> TextLayout:
    # A row of values with a damaged one in the middle has few numbers at its end, as a title has.
    rows = [line for line in lines if not line.is_prose or any(map(is_fraction, line.fields[:1]))]
    rows = rows or [line for line in lines if line.numbers] or lines
    keyed, remarks = has_keys(rows, dim) if told.keyed is None else (told.keyed, ())
    key_end = b"\t" if told.tab_ends_key else key_end_of(rows, style) if keyed else b""
    layout = TextLayout(0, keyed, key_end, style, remarks=remarks)
    if dim is None:
        votes = Counter(map(layout.width_of, rows))
        fitting = {d: sum(map(replace(layout, dim=d).fits, rows)) for d in votes}
        dim = max(votes, key=lambda d: (d > 0, votes[d], fitting[d]), default=0)
    layout = replace(layout, dim=dim)
    judged = [layout.fits(line) for line in lines if not line.is_comment or layout.fits(line)]
    return replace(
        layout,
        fitting=sum(judged) / len(judged) if judged and dim else 0,
        row_bytes=sum(line.end - line.start for line in rows) / max(len(rows), 1),
    )


def _past_preamble(
    layout: TextLayout, lines: list[Line], header: Line | None, *, titles: bool = False
) -> TextLayout:
    """Start after the header, and after any comments and `titles` above the first row."""

    def is_title(line: Line) -> bool:
        values = line.fields[layout.keyed :]
        like_values = any(map(NUMBER.fullmatch, values)) or len(set(values)) < len(values)
        damaged_row = line.count == layout.dim + layout.keyed and like_values
        return titles and layout.fitting > 0 and line.is_prose and not damaged_row

    skipped = list(
        takewhile(lambda line: not layout.fits(line) and (line.is_comment or is_title(line)), lines)
    )
    last = skipped[-1] if skipped else header
    if last is None:
        return layout
    remarks = layout.remarks + _title_remarks(skipped)
    # A key alone, or before some values, may be a row that lost the others.
    for line in skipped:
        if not line.is_comment and (line.count == 1 or any(map(is_fraction, line.fields))):
            layout = replace(layout, doubtful_title=line.number)
    return replace(layout, start=last.end, first_line=last.number + 1, remarks=remarks)


def _title_remarks(lines: list[Line]) -> tuple[str, ...]:
    titles = [line for line in lines if not line.is_comment]
    if not titles:
        return ()
    last = f" to {titles[-1].number}" if len(titles) > 1 else ""
    return (f"line {titles[0].number}{last}: no row of values, so skipped as a title",)


def _doubt_column_numbers(layout: TextLayout, lines: list[Line]) -> TextLayout:
    """pandas names columns 0, 1, 2..., which looks like a row."""
    rows = [line for line in lines if line.start >= layout.start]
    if len(rows) < 2 or layout.dim < 2 or not rows[1].has_fraction:
        return layout
    values = rows[0].fields[max(0, rows[0].count - layout.dim) :]
    if len(values) < 2 or values != [b"%d" % column for column in range(len(values))]:
        return layout
    problem = f"0, 1, 2... could be the names of columns or a row; {_SAY_WHICH}"
    return replace(layout, doubt=(problem, f"line {rows[0].number}"))
