"""Which row of one table is to become which row of another."""

from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from vecconv.analysis.examples import MIN_EXAMPLES, Examples
from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError, counted, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.support.two_columns import Entry, read_entries
from vecconv.numeric.repeats import first_equal
from vecconv.streams.inputs import open_source

# A large vocabulary has these words too, so looking them up would not tell a header.
_HEADERS = {("source", "target"), ("src", "dst"), ("src", "tgt"), ("from", "to"), ("old", "new")}


@dataclass(frozen=True)
class Pairs:
    x: Array
    y: Array
    groups: Array
    """Numbered from 0. Pairs with the same source, or an equal one, share one."""

    def __len__(self) -> int:
        return len(self.x)

    def split(self, share: float, random: np.random.Generator) -> tuple["Pairs", Array]:
        """The pairs to learn from, and the places of the rest. No group is on both sides."""
        count = int(self.groups.max()) + 1
        held = min(max(1, round(count * share)), count - 1)
        is_held = np.isin(self.groups, random.permutation(count)[:held])
        kept = Pairs(self.x[~is_held], self.y[~is_held], _numbered(self.groups[~is_held]))
        return kept, np.flatnonzero(is_held)


@dataclass(frozen=True)
class PairList:
    entries: list[Entry]
    notes: Notes


def read_pair_list(location: Location, read: ReadOptions) -> PairList:
    with open_source(location) as source:
        entries = read_entries(source, read, "target key")
    has_header = (entries[0].key.lower(), entries[0].value.lower()) in _HEADERS
    return PairList(entries[has_header:], source.notes)


def pair_up(
    source: Examples, target: Examples, listed: PairList | None, tests: Pairs | None
) -> tuple[Pairs, str]:
    """The pairs to fit, and what they go by: "list", "key" or "row"."""
    described = f"{source.describe_keys()}, and {target.describe_keys()}"
    if listed is not None:
        by, rows = "list", _listed_rows(source, target, listed)
        what = f"usable source keys in {listed.notes.name}"
        remedy = f"{described}; source keys come first"
    elif source.has_keys and target.has_keys:
        shared = (key for key in source.rows if key in target.rows)
        by, rows = "key", [(source.rows[key], target.rows[key]) for key in shared]
        what, remedy = "shared keys", f"{described}; --pairs can say which belong together"
    else:
        by, rows = "row", _same_rows(source, target)
        what, remedy = "rows", f"give more of {source.name} and {target.name}"
    if tests is not None:
        # By value, so that a copy of a test row is not fitted either.
        firsts = first_equal(chain(tests.x, source.take([row for row, _ in rows])))
        rows = list(compress(rows, firsts[len(tests) :] >= len(tests)))
        what += " outside --test-pairs"
    sources, targets = [row for row, _ in rows], [row for _, row in rows]
    if (count := len(set(sources))) < MIN_EXAMPLES:
        raise VecconvError(
            f"too few {what}: found {count}, and a fit needs at least {MIN_EXAMPLES}; {remedy}"
        )
    x = source.take(sources)
    groups = _groups(x, sources)
    if (count := int(groups.max()) + 1) < MIN_EXAMPLES:
        raise VecconvError(
            f"{source.name}: its paired rows repeat {counted(count, 'vector')}, and a fit needs at "
            f"least {MIN_EXAMPLES} that differ; give more rows"
        )
    return Pairs(x, target.take(targets), groups), by


def pairs_to_test(source: Examples, target: Examples, listed: PairList) -> Pairs:
    rows = _listed_rows(source, target, listed)
    if not rows:
        raise listed.notes.error(
            f"none of its pairs is in both tables; {source.describe_keys()}, and "
            f"{target.describe_keys()}; source keys come first"
        )
    sources = [row for row, _ in rows]
    return Pairs(
        source.take(sources), target.take([row for _, row in rows]), _numbered(np.array(sources))
    )


def _groups(x: Array, sources: list[int]) -> Array:
    """A copy of a training row is not held out. Zeros stand for absent rows, and are no copies."""
    _, firsts, places = np.unique(sources, return_index=True, return_inverse=True)
    return _numbered(np.where(x.any(axis=1), first_equal(x), firsts[places]))


def _same_rows(source: Examples, target: Examples) -> list[tuple[int, int]]:
    if len(source.vectors) != len(target.vectors):
        keyless = target if source.has_keys else source
        raise VecconvError(
            f"{keyless.name} has no keys, so rows pair by position, but {source.name} has "
            f"{counted(len(source.vectors), 'row')} and {target.name} has "
            f"{len(target.vectors):,}; pass --keys-file or --pairs"
        )
    return [(row, row) for row in range(len(source.vectors))]


def _listed_rows(source: Examples, target: Examples, listed: PairList) -> list[tuple[int, int]]:
    rows = set()
    for line, first, second in listed.entries:
        if first in source.rows and second in target.rows:
            rows.add((source.rows[first], target.rows[second]))
        else:
            table, key = (target, second) if first in source.rows else (source, first)
            example = f"line {line}: {table.name} has no {show(key)}{table.near_miss(key)}"
            listed.notes.tally("pairs left out for an absent key", example)
    listed.notes.flush()
    return sorted(rows)


def _numbered(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
