"""Vectors for words that were not read, as fastText's `get_word_vector` makes them."""

from contextlib import suppress

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.options import ReadOptions
from vecconv.formats.fasttext.header import FastTextHeader
from vecconv.numeric.subwords import average_in, ngram_hashes

END_OF_LINE = b"</s>"


def ngram_rows(words: list[bytes], header: FastTextHeader) -> tuple[Array, Array]:
    """The rows of all the words' n-grams among the buckets, and how many each word has."""
    settings = header.settings
    hashes, counts = ngram_hashes(words, settings.minn, settings.maxn * bool(settings.buckets))
    # The releases that wrote the old layout gave n-grams to this word too.
    if END_OF_LINE in words and not header.is_old:
        ordinary = np.array([word != END_OF_LINE for word in words])
        hashes, counts = hashes[np.repeat(ordinary, counts)], counts * ordinary
    return (hashes % max(settings.buckets, 1)).astype(np.intp), counts


class Composer:
    def __init__(self, header: FastTextHeader, options: ReadOptions) -> None:
        self._header, self._is_cut = header, options.limit is not None
        self._encoding = "utf-8" if options.is_utf8 else options.encoding
        self.matrix: Array | None = None
        """The bytes of the input matrix, a row to a line. The reader sets it."""

    def __call__(self, keys: list[str]) -> dict[str, Array]:
        words = {}
        for key in keys:
            with suppress(UnicodeError):
                words[key.encode(self._encoding)] = key
        if not words or self.matrix is None:
            return {}
        first_bucket = self._header.settings.words
        rows, counts = ngram_rows(list(words), self._header)
        own = self._own_rows(list(words))
        rows = np.insert(rows + first_bucket, (np.cumsum(counts) - counts)[own >= 0], own[own >= 0])
        counts = counts + (own >= 0)
        firsts = (np.cumsum(counts) - counts)[counts > 0]
        vectors = self.matrix[rows[firsts]].view("<f4").astype(np.float32)
        average_in(vectors, self.matrix, np.delete(rows, firsts), counts[counts > 0] - 1)
        composed = (key for key, count in zip(words.values(), counts, strict=True) if count)
        return dict(zip(composed, vectors, strict=True))

    def _own_rows(self, words: list[bytes]) -> Array:
        """A word beyond --limit is unknown to the table, but has a row in the model. Else -1."""
        rows, first = dict.fromkeys(words, -1), 0
        for joined in self._header.word_blocks if self._is_cut else ():
            block = joined.split(b"\0")
            for word in rows.keys() & block:
                rows[word] = first + block.index(word)
            first += len(block)
        return np.array(list(rows.values()))
