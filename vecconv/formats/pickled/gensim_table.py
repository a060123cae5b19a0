"""One of a gensim model's tables: its keys, and its arrays, in the pickle or in files beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from vecconv.core.batch import Batch
from vecconv.core.errors import show
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.npy import Npy
from vecconv.formats.npz.format import Npz
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.values import Budget, described
from vecconv.formats.pickled.vectors import StridedMatrix, values_of
from vecconv.formats.support.stored_array import matrix_shape
from vecconv.streams.compression import split_compression
from vecconv.streams.inputs import open_source, seekable
from vecconv.streams.storage import exists

KEY_LISTS = ("index_to_key", "index2word", "index2entity")


@dataclass(frozen=True)
class GensimTable:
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
        found = next((self.facts[name] for name in KEY_LISTS if name in self.facts), None)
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
            return values_of(source, StridedMatrix([array]), options)
        location = self._location(name)
        options = ReadOptions(limit=options.limit, threads=options.threads)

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
        # gensim compresses the arrays only beside these two, though it writes other kinds too.
        suffix = "npz" if stored.filename.endswith((".gz", ".bz2")) else "npy"
        ending = f"{self.prefix}.{name}.{suffix}"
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
