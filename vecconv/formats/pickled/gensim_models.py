"""The vectors in what gensim's `save` writes: a pickle, and large arrays in files beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.errors import counted, show
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Compose, Reading, View
from vecconv.core.source import Source
from vecconv.formats.npy import Npy
from vecconv.formats.npz.format import Npz
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.keys import as_keys
from vecconv.formats.pickled.machine import unpickle
from vecconv.formats.pickled.rows import labelled, values_of
from vecconv.formats.pickled.values import Budget, Instance, described
from vecconv.formats.pickled.vectors import Matrix
from vecconv.formats.support.choosing import choose_vector
from vecconv.formats.support.named_arrays import matrix_shape
from vecconv.numeric.subwords import ngram_hashes
from vecconv.streams.compression import split_compression
from vecconv.streams.inputs import open_source, seekable
from vecconv.streams.storage import exists

# Today's names first.
_TABLES = {"dv": ("dv", "docvecs"), "wv": ("wv",)}
_KEYS = ("index_to_key", "index2word", "index2entity")
_VECTORS = ("vectors_docs", "doctag_syn0", "vectors", "syn0")
_LONGEST_NGRAM = 100
_MOST_ATTRIBUTES = 1000
"""A larger dict is of key to row, which the list of keys says too."""


def read_gensim(source: Source, options: ReadOptions) -> Reading:
    name, table = _choose_table(source, unpickle(source, _MOST_ATTRIBUTES), options)
    budget = Budget(source)
    keys = as_keys(table.keys(), options, budget)
    is_composed = not any(map(table.has, _VECTORS)) and table.has("vectors_vocab")
    stored = "vectors_vocab" if is_composed else next(filter(table.has, _VECTORS), None)
    if stored is None:
        raise source.error("the model was saved without its vectors, or before it was trained")
    reading = table.array(stored, options)
    if reading.schema.rows != len(keys.texts):
        raise source.error(
            f"it has {counted(len(keys.texts), 'key')}, but {show(stored)} has "
            f"{counted(reading.schema.rows or 0, 'row')}; they do not belong together"
        )
    if is_composed and table.facts.get("bucket") != 0:
        reading = Reading(reading.schema, _composed(table, reading, keys.texts))
    reading = labelled(source, (reading, {}), keys, {}, options)
    if options.subwords:
        reading = replace(reading, compose=_composer(table, reading, keys.texts), view=None)
    return reading.with_batches(reading.batches, vector_name=name)


def _choose_table(source: Source, model: Any, options: ReadOptions) -> tuple[str | None, "_Table"]:
    facts = model.attributes if isinstance(model, Instance) else {}
    tables = {
        name: _Table(source, facts[stored].attributes, f".{stored}")
        for name, spellings in _TABLES.items()
        for stored in spellings
        if isinstance(facts.get(stored), Instance)
    }
    is_own = "wv" not in tables and any(name in facts for name in (*_KEYS, "offset2doctag"))
    if is_own:
        tables["wv"] = _Table(source, facts, "")
    if not tables:
        raise source.error(
            f"it holds {described(model)}, which vecconv does not read; expected gensim's "
            "KeyedVectors, Word2Vec, FastText or Doc2Vec"
        )
    name = next(iter(tables))
    if options.vector is not None:
        name = choose_vector(source.notes, options.vector, list(tables), "table")
    elif len(tables) > 1:
        source.notes.warn("the documents' vectors were read; --vector wv reads those of the words")
    return name if len(tables) > 1 else None, tables[name]


@dataclass(frozen=True)
class _Table:
    source: Source
    facts: dict[Any, Any]
    prefix: str
    """What its files have in their names after the model's."""

    def has(self, name: str) -> bool:
        return self._is_beside(name) or type(self.facts.get(name)) is Strided

    def keys(self) -> Sequence[Any]:
        match self.facts:
            case {"offset2doctag": list(tags), "max_rawint": int(last)}:
                Budget(self.source).spend(max(last, 0) // 2)
                return [*range(last + 1), *tags]
        found = next((self.facts[name] for name in _KEYS if name in self.facts), None)
        if type(found) is not list:
            raise self.source.error(f"expected a list of keys, found {described(found)}")
        return found

    def array(self, name: str, options: ReadOptions) -> Reading:
        source = self.source
        if not self._is_beside(name):
            array = self.facts[name]
            matrix_shape(source, array.stored, f"the array {show(name)}")
            if len(array.shape) != 2:
                raise source.error(f"the array {show(name)} has shape {array.shape}; it is damaged")
            return values_of(source, Matrix([array]), options)[0]
        location, options = (
            self._location(name),
            ReadOptions(limit=options.limit, threads=options.threads),
        )

        def batches() -> Iterator[Batch]:
            with self._opened(location, options) as (file, reading):
                file.allocate, file.preview = source.allocate, source.preview
                yield from reading.batches

        def view(access: Access) -> View:
            with self._opened(location, options) as (_, reading):
                assert reading.view is not None
                return reading.view(access)

        with self._opened(location, options) as (file, reading):
            can_view = reading.view is not None and file.path is not None
            return Reading(reading.schema, batches(), view=view if can_view else None)

    def _is_beside(self, name: str) -> bool:
        """The list outlives a `save` or a `load`, so a model that is pickled later still has it."""
        names = self.facts.get("__numpys")
        if type(self.facts.get(name)) is Strided:
            return False
        return type(names) is list and any(isinstance(n, str) and n == name for n in names)

    def _location(self, name: str) -> Location:
        stored = self.source.stored
        is_compressed = split_compression(stored.filename)[1] is not None
        ending = f"{self.prefix}.{name}.np{'yz'[is_compressed]}"
        place = stored.path or stored.url
        location = Location.input(place).with_ending(ending) if place else None
        if location is None or (stored is not self.source and not is_compressed):
            raise self.source.error(
                f"its vectors are in a file beside it, whose name ends in {ending}, so it cannot "
                "be read from a pipe or an archive; put both in one folder"
            )
        if not exists(location):
            raise self.source.error(
                f"its vectors are in {location.name}, which is not there; gensim saves large "
                "arrays beside the model, and they must be copied and renamed with it"
            )
        return location

    @contextmanager
    def _opened(self, location: Location, options: ReadOptions) -> Iterator[tuple[Source, Reading]]:
        with open_source(location, self.source.notes) as stream, seekable(stream) as file:
            format = Npz() if location.filename.endswith(".npz") else Npy()
            yield file, format.read(file, options)


def _ngrams(table: _Table, reading: Reading) -> tuple[Array, int, int]:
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


def _composer(table: _Table, reading: Reading, words: list[str]) -> Compose:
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


def _composed(table: _Table, reading: Reading, words: list[str]) -> Iterator[Batch]:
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


def _whole(table: _Table, name: str) -> Array:
    """Mapped, where the file allows it."""
    source, allocate = table.source, table.source.allocate
    reading = table.array(name, ReadOptions())
    if reading.view is not None and source.path is not None:
        return np.asarray(reading.view("mmap").vectors)
    source.allocate = np.empty  # which is not to be the table that is being loaded
    whole = np.concatenate([batch.vectors for batch in reading.batches])
    source.allocate = allocate
    return whole
