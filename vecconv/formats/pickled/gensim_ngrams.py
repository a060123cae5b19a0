"""The vectors of a gensim FastText model, composed from its n-grams as gensim does."""

from collections.abc import Iterator

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Compose, Reading
from vecconv.formats.pickled.gensim_table import GensimTable
from vecconv.numeric.subwords import ngram_hashes

_LONGEST_NGRAM = 100


def _ngrams(table: GensimTable, reading: Reading) -> tuple[Array, int, int]:
    """Their vectors, and the lengths of the shortest and the longest."""
    source = table.source
    match table.facts:
        case {"min_n": int(shortest), "max_n": int(longest), "bucket": int(buckets)} if (
            table.has("vectors_ngrams") and longest <= _LONGEST_NGRAM and buckets > 0
        ):
            pass
        case _:
            raise source.error("the model lacks its n-grams, or their settings are damaged")
    ngrams = _whole(table, "vectors_ngrams")
    if ngrams.shape != (buckets, reading.schema.dim) or reading.schema.dtype.kind != "f":
        expected = f"expected n-grams of shape {buckets, reading.schema.dim}"
        raise source.error(f"{expected}, found {ngrams.shape}; they do not belong to this model")
    return ngrams, shortest, longest


def composer(table: GensimTable, reading: Reading, words: list[str]) -> Compose:
    """As gensim's `get_vector`. A word beyond --limit has a row of its own in the model."""
    if not (table.has("vectors_vocab") and table.facts.get("bucket")):
        raise table.source.error("it has no n-grams, so --subwords cannot compose words")
    if table.facts.get("compatible_hash") is not True:
        raise table.source.error("--subwords does not know the n-grams' hash of gensim before 3.7")
    (ngrams, *lengths), own = _ngrams(table, reading), _whole(table, "vectors_vocab")
    if own.shape != (len(words), ngrams.shape[1]):
        raise table.source.error(f"'vectors_vocab' has shape {own.shape}; it is damaged")
    rows = {word: row for row, word in enumerate(words)}

    def compose(keys: list[str]) -> dict[str, Array]:
        found = {}
        for key in keys:
            hashes = ngram_hashes([key.encode(errors="replace")], *lengths)[0]
            parts = [own[rows[key]]] if key in rows else []
            if parts := [*parts, *ngrams[hashes % len(ngrams)]]:
                with np.errstate(all="ignore"):
                    found[key] = sum(parts[1:], parts[0]) / len(parts)
        return found

    return compose


def composed(table: GensimTable, reading: Reading, words: list[str]) -> Iterator[Batch]:
    """gensim 4 saves a FastText model without its words' vectors, and adds them up on loading."""
    (ngrams, shortest, longest), start = _ngrams(table, reading), 0
    for batch in reading.batches:
        some = [word.encode() for word in words[start : start + len(batch)]]
        start += len(batch)
        hashes, counts = ngram_hashes(some, shortest, longest)
        _average_in(batch.vectors, ngrams, (hashes % len(ngrams)).astype(np.intp), counts)
        yield Batch(batch.vectors)


def _average_in(vectors: Array, table: Array, rows: Array, counts: Array) -> None:
    """In gensim's order of operations, whose last bit differs from fastText's."""
    firsts = np.cumsum(counts) - counts
    with np.errstate(all="ignore"):
        for step in range(counts.max()):
            active = np.flatnonzero(counts > step)
            vectors[active] += table[rows[firsts[active] + step]]
        vectors /= (counts + 1).astype(vectors.dtype)[:, None]


def _whole(table: GensimTable, name: str) -> Array:
    """Mapped, where the file allows it."""
    source, allocate = table.source, table.source.allocate
    reading = table.array(name, ReadOptions())
    if reading.view is not None and source.path is not None:
        return np.asarray(reading.view("mmap").vectors)
    source.allocate = np.empty  # which is not to be the table that is being loaded
    whole = np.concatenate([batch.vectors for batch in reading.batches])
    source.allocate = allocate
    return whole
