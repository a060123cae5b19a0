"""Whether the lines of a text file start with a key, and what ends it."""

import re
from collections.abc import Iterable
from itertools import takewhile

from vecconv.cells.numbers import INTEGER, NUMBER
from vecconv.formats.support.joined_keys import Joint, ends_in_number, joint_of
from vecconv.formats.support.numbers import LATER_HEADER, is_fraction, mostly_distinct
from vecconv.formats.text.sample import Line, Style

_MARK_AFTER_KEY = re.compile(rb"(.*[^:,;|= ])( ?[:,;|=]| ?::)", re.DOTALL)
_QUOTED_KEY = re.compile(rb'("[^"]+)(")')
_TYPESET_MINUS = "\N{MINUS SIGN}".encode()
INTEGER_KEYS = (
    "the first column, of distinct integers, was read as keys; --from matrix reads it as values"
)
LABELS_OR_VALUES = (
    "the first column, of integers that repeat, could be labels or values; "
    "--from glove reads it as keys, and --from matrix as values"
)


def most(votes: Iterable[object]) -> bool:
    counted = list(map(bool, votes))
    return 2 * sum(counted) > len(counted)


def has_keys(rows: list[Line], dim: int | None) -> tuple[bool, tuple[str, ...]]:
    """Whether rows start with a key, and a remark if that is a guess about integers."""
    if dim is not None:
        return not most(row.numbers == row.count == dim for row in rows), ()
    if most(row.only_tab_ends_key for row in rows):
        return True, ()
    firsts = [row.fields[0] for row in rows if row.fields]
    if any(row.numbers < row.count for row in rows):
        # One damaged row does not turn a column of fractions into keys.
        return not most(is_fraction(first.replace(_TYPESET_MINUS, b"-")) for first in firsts), ()
    if not (all(map(INTEGER.fullmatch, firsts)) and any(row.has_fraction for row in rows)):
        return False, ()
    return (True, (INTEGER_KEYS,)) if mostly_distinct(firsts) else (False, (LABELS_OR_VALUES,))


def key_end_of(rows: list[Line], style: Style) -> bytes:
    def first_tab_ends_key(line: Line) -> bool:
        before = line.fields[: line.count - (line.after_tab or 0)]
        value_before = len(before) > 1 and is_fraction(before[-1])
        return bool(line.after_tab) and (line.only_tab_ends_key or not value_before)

    def separator_ends_key(line: Line) -> bool:
        fields = style.fields(line.text.partition(style.separator)[0])
        return len(fields) < 2 or not NUMBER.fullmatch(fields[-1])

    if most(map(first_tab_ends_key, rows)):
        return b"\t"
    if style.separator != b" " and most(map(separator_ends_key, rows)):
        return style.separator
    return b" "


def joint_in(lines: list[Line], style: Style) -> Joint | None:
    """The separator that the keys seem to have of their own, as in `710:-1.19 0.48`."""

    def is_above_rows(line: Line) -> bool:
        return line.is_prose and not (line.numbers and ends_in_number(_key(line)))

    rows = [line for line in lines if not LATER_HEADER.fullmatch(line.text)]
    above = {line.text for line in takewhile(is_above_rows, rows)}
    rows = [row for row in rows if row.text not in above]
    if not most(row.numbers and ends_in_number(_key(row)) for row in rows):
        return None
    if all(row.only_tab_ends_key for row in rows):
        return None
    values = [value for row in rows for value in row.fields[row.count - row.numbers :]]
    joint = joint_of([_key(row) for row in rows], values)
    # Under decimal commas, the fields have a comma where the text has a point.
    return None if joint is None or joint.mark == style.point else joint


def key_tail_of(rows: list[Line], dim: int) -> bytes:
    """The mark that all the keys end in, as in `oak: 0.5` or `oak | 0.5`, if there is one."""
    tails = set()
    for row in rows:
        key = b" ".join(row.fields[: row.count - dim])
        if not (parts := _MARK_AFTER_KEY.fullmatch(key) or _QUOTED_KEY.fullmatch(key)):
            return b""
        tails.add(parts[2])
    return tails.pop() if len(rows) > 1 and len(tails) == 1 else b""


def _key(line: Line) -> bytes:
    """All that comes before the numbers at its end."""
    return b" ".join(line.fields[: line.count - line.numbers])
