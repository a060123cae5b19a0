"""Files of word similarities and of analogies. As in gensim, a line of another shape is skipped."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from vecconv.core.errors import show
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.support.vocabulary import read_lines
from vecconv.streams.inputs import open_source


class WordPair(NamedTuple):
    first: str
    second: str
    score: float


class Analogy(NamedTuple):
    section: str
    words: list[str]
    """a, b, c and d: a is to b as c is to d."""


def read_word_pairs(location: Location, read: ReadOptions) -> list[WordPair]:
    pairs, expected = [], "two words and a score"
    with open_source(location) as source:
        for place, (number, line) in enumerate(_lines(source, read, "#")):
            cells = line.split("\t") if "\t" in line else re.split(r"\s*[,;]\s*|\s+", line)
            if len(cells) == 3 and math.isfinite(score := _number(cells[2])):
                pairs.append(WordPair(cells[0], cells[1], score))
            elif place:  # the first may be a header
                _skip(source, expected, number, line)
        _finish(source, len(pairs), f"{expected}, with TABs between them")
    return pairs


def read_analogies(location: Location, read: ReadOptions) -> list[Analogy]:
    analogies, section, expected = [], "", "four words"
    with open_source(location) as source:
        for number, line in _lines(source, read):
            if line.startswith(": "):
                section = line.lstrip(": ")
            elif len(words := line.split()) == 4:
                analogies.append(Analogy(section, words))
            else:
                _skip(source, expected, number, line)
        _finish(source, len(analogies), f"{expected}, as in: man king woman queen")
    return analogies


def _lines(source: Source, read: ReadOptions, *comments: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_lines(source, read), 1):
        if line.strip() and not line.startswith(comments):
            yield number, line.strip()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _skip(source: Source, expected: str, number: int, line: str) -> None:
    source.notes.tally(f"lines skipped that are not {expected}", f"line {number}: {show(line)}")


def _finish(source: Source, found: int, expected: str) -> None:
    if not found:
        raise source.error(f"expected lines of {expected}, and found none")
    source.notes.flush()
