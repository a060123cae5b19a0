"""The names of the columns of a CSV or TSV file, and what their first cells hold."""

from collections import Counter
from functools import cache

from vecconv.cells.lists import are_bare_integers, is_list
from vecconv.cells.numbers import INTEGER, is_number
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.delimited.header import Sample, lacks_first_name
from vecconv.formats.delimited.syntax import is_quoted, unquoted
from vecconv.formats.support.choosing import is_like_vectors
from vecconv.streams.text import undecodable, utf8_errors


class Columns:
    """They go by their places, from 0."""

    def __init__(self, notes: Notes, sample: Sample, options: ReadOptions) -> None:
        self.notes, self.sample, self.options = notes, sample, options
        self.kind = cache(self._judge_kind)
        given = self._given_names()
        self.unused = [c for c, name in enumerate(given) if not name and not self.texts(c)]
        self.names = [name or f"column {c + 1}" for c, name in enumerate(given)]
        self.used = sorted(set(range(len(given))).difference(self.unused))
        self.places = {self.names[column]: column for column in self.used}
        if len(self.places) < len(self.used):
            name = Counter(self.names).most_common(1)[0][0]
            place = f"line {sample.header.line}" if sample.header else None
            raise notes.error(f"more than one column is named {show(name)}; rename one", place)
        first = self.used[0] if self.used and sample.header else None
        unnamed = first is not None and given[first] in ("", "Unnamed: 0")
        self.index = first if unnamed else None
        """The one that pandas wrote for its index."""

    def texts(self, column: int) -> list[bytes]:
        """Those that are not empty."""
        return [text for row in self.sample.rows if (text := row.text(column))]

    def counts_rows(self, column: int) -> bool:
        return self.texts(column) == [b"%d" % number for number in range(len(self.sample.rows))]

    def _given_names(self) -> list[str]:
        header, rows = self.sample.header, self.sample.rows
        if header is None:
            return [""] * Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        names = [unquoted(cell) if is_quoted(cell) else cell.strip() for cell in header.cells]
        names[0] = names[0].removeprefix(b"# ")  # as numpy.savetxt writes it
        if rows and lacks_first_name(header, rows[-1]):
            names.insert(0, b"")
        try:
            return [name.decode("utf-8", utf8_errors(self.options)) for name in names]
        except UnicodeError as error:
            problem = f"the header is {undecodable(error, self.options)}"
            raise self.notes.error(problem, f"line {header.line}") from None

    def _judge_kind(self, column: int) -> str:
        texts = self.texts(column)
        if not texts:
            return "empty"
        if column in self.sample.packed_columns:
            return "packed"
        if all(map(INTEGER.fullmatch, texts)):
            padded = any(len(text) > 1 and text.startswith(b"0") for text in texts)
            return "text" if padded else "integer"
        if 2 * sum(map(is_list, texts)) >= len(texts):
            name = self.names[column]
            is_meant = is_like_vectors(name) or name == self.options.vector
            is_meant |= set(self.sample.value_columns) <= {0, column} and column > 0
            is_code = all(are_bare_integers(text) for text in texts if is_list(text))
            return "text" if is_code and not is_meant else "list"
        return "number" if 2 * sum(map(is_number, texts)) > len(texts) else "text"
