"""Keys with a separator of their own, as in `710:-1.19 0.48`, where the first value seems theirs.

Real keys look like that too (`12:30`, `1,000`, `arXiv:2101.00001`), so every row must agree.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from vecconv.cells.numbers import INTEGER, NUMBER
from vecconv.core.errors import show
from vecconv.formats.support.numbers import is_fraction

# Hive and Athena end a field with \x01.
_JOINED = re.compile(rb"(.*)([:,;|=\x01])([^:,;|=\x01]++)", re.DOTALL)
_PADDED = re.compile(rb"0\d")


class Joint(NamedTuple):
    mark: bytes
    is_plain: bool
    """The rows leave no reasonable doubt that the mark ends the key."""
    example: bytes

    @property
    def warning(self) -> str:
        """For when the keys are read whole all the same."""
        return (
            f"keys such as {show(self.example)} were read whole; if {show(self.mark)} ends the "
            "key and a value follows it, put the values' own separator in its place"
        )


def ends_in_number(key: bytes) -> bool:
    return (parts := _JOINED.fullmatch(key)) is not None and bool(NUMBER.fullmatch(parts[3]))


def joint_of(keys: Sequence[bytes], values: Sequence[bytes]) -> Joint | None:
    """The mark before a value that ends these keys, if any. `values` are some that follow them."""
    found = [parts for key in keys if ends_in_number(key) and (parts := _JOINED.fullmatch(key))]
    if 2 * len(found) <= len(keys):
        return None
    mark = Counter(parts[2] for parts in found).most_common(1)[0][0]
    found = [parts for parts in found if parts[2] == mark]
    if not _are_like_values([parts[3] for parts in found], values):
        return None
    are_names = 2 * len({parts[1] for parts in found}) > len(found)
    return Joint(mark, are_names and len(found) == len(keys), found[0][0])


def _are_like_values(numbers: list[bytes], values: Sequence[bytes]) -> bool:
    if any(map(_PADDED.match, numbers)):
        return False
    if any(is_fraction(number) or number.startswith(b"-") for number in numbers):
        return True
    if not all(map(INTEGER.fullmatch, [*numbers, *values])):
        return False
    return max(map(float, numbers)) <= 2 * max((abs(float(v)) for v in values), default=0)
