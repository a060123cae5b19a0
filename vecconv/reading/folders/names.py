"""What the names of shards say."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.reading.inputs import Shard
from vecconv.streams.compression import split_compression

Item = TypeVar("Item")
_NUMBER = re.compile(r"([0-9]+)")
_SUFFIX = re.compile(r"\.(?!(?:part|shard|chunk|split)[0-9])[A-Za-z][A-Za-z0-9]*\Z")
_ONE_OF = re.compile(r"(.*?)([0-9]+)(-of-([0-9]+))[^/]*")  # a hash may follow
_LAST_NUMBER = re.compile(r"(.*?)([0-9]+)(()[^0-9]*)")
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev|eval)(?:ing)?(?![a-z])")


@lru_cache(1 << 13)  # a listing asks many times about each name
def split_suffix(name: str) -> tuple[str, str]:
    """`a.vec.gz` gives `a` and `.vec.gz`. A number, as in `a.001` or `a.part1`, is no suffix."""
    plain = split_compression(name)[0]
    suffix = _SUFFIX.search(plain, len(plain) - len(os.path.basename(plain)) + 1)
    end = suffix.start() if suffix else len(plain)
    return name[:end], name[end:]


def without_shell_order(given: list[Location], notes: Notes) -> list[Location]:
    """Named inputs in their order, but with a glob's 1, 10, 2 as 1, 2, 10."""
    alike, queues = defaultdict(list), {}
    for location in given:
        alike[_NUMBER.sub("0", location.name)].append(location)
    for pattern, group in alike.items():
        ordered, names = in_natural_order(group, lambda one: one.name), [one.name for one in group]
        # Outside the C locale, a shell sorts without punctuation and case.
        is_glob = names in (
            sorted(names),
            sorted(names, key=lambda n: re.sub(r"[\W_]", "", n).lower()),
        )
        if is_glob and ordered != group:
            moved = next(new for new, old in zip(ordered, group, strict=True) if new != old)
            notes.remark(
                f"the inputs came in a shell's order, and are read by their numbers instead: "
                f"{moved.name} before {names[ordered.index(moved)]}"
            )
        queues[pattern] = iter(ordered if is_glob else group)
    return [next(queues[_NUMBER.sub("0", location.name)]) for location in given]


def in_natural_order(items: Iterable[Item], name_of: Callable[[Item], str]) -> list[Item]:
    def order(item: Item) -> tuple[list[int | str], str]:
        parts = _NUMBER.split(name := name_of(item))
        return [int(part) if n % 2 else part.lower() for n, part in enumerate(parts)], name

    return sorted(items, key=order)


def check_gaps(files: list[Shard], ignore_count: bool, notes: Notes) -> None:
    """A download that lost a shard looks just like a whole table."""
    series = defaultdict(set)
    for shard in files:
        if found := _ONE_OF.fullmatch(_stem(shard)) or _LAST_NUMBER.fullmatch(_stem(shard)):
            series[found[1], found[3], int(found[4] or 0)].add(int(found[2]))
    for (before, after, promised), numbers in series.items():
        span = max(numbers) - min(numbers) + 1
        if len(numbers) < promised:
            problem = f"of the shards {before}*{after}, only {len(numbers):,} are here"
            notes.incomplete(problem, ignore_count)
        elif len(numbers) < span < 2 * len(numbers):
            first = next(n for n in range(min(numbers), max(numbers)) if n not in numbers)
            notes.warn(f"the shards {before}*{after} skip number {first}; is one missing?")


def with_splits(files: tuple[Shard, ...]) -> tuple[Shard, ...]:
    """Test rows that are joined to training rows must still be told from them."""
    splits = ["-".join(_SPLIT.findall(shard.relative.lower())) or None for shard in files]
    if len(set(splits) - {None}) < 2:
        return files
    return tuple(
        replace(shard, partition={"split": split, **shard.partition})
        for shard, split in zip(files, splits, strict=True)
    )


def _stem(shard: Shard) -> str:
    return split_suffix(shard.relative)[0]
