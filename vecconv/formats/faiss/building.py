"""Having FAISS build the index that a factory string describes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import UsageError, counted, show
from vecconv.core.format import Sink
from vecconv.core.options import WriteOptions
from vecconv.core.temporary import temporary_file
from vecconv.formats.faiss.ids import Ids
from vecconv.formats.faiss.library import faiss, is_a, layers, loss_in, normalizes, said_by
from vecconv.formats.support.dense.rows import as_bytes

_SAMPLED_ROWS, _SAMPLED_FOR_A_LIST = 1 << 16, 64
_FEWEST_FOR_A_LIST = 39  # FAISS's own advice
_ADDED_BYTES = 32 << 20
_ID_MAPS = "IndexIDMap", "IndexBinaryIDMap"


class Builder:
    def __init__(self, sink: Sink, schema: Schema, options: WriteOptions, metric: int) -> None:
        self._sink, self._schema, self._options = sink, schema, options
        self._is_binary, self._rows = schema.dtype == np.uint8, 0
        self._row_bytes = schema.dim * schema.dtype.itemsize
        library = faiss()
        try:
            if self._is_binary:
                self._index = library.index_binary_factory(8 * schema.dim, options.index)
            else:
                self._index = library.index_factory(schema.dim, options.index, metric)
        except (RuntimeError, MemoryError, TypeError) as error:
            raise UsageError(
                f"FAISS cannot make --index {options.index} for rows of {schema.dim:,} values "
                f"({show(said_by(error), 200)}); examples are HNSW32, IVF1024,Flat and IVF1024,PQ48"
            ) from None
        *_, self._store = layers(self._index)
        self._has_lists = is_a(self._store, "IndexIVF", "IndexBinaryIVF")
        if options.verify and (loss_in(self._index) or normalizes(self._index)):
            raise UsageError(f"--index {options.index} changes values, so --verify could not pass")

    def write(self, batches: Iterable[Batch]) -> None:
        library, sink, ids = faiss(), self._sink, Ids(self._sink.notes)
        with temporary_file(sink.scratch) as spool:
            for batch in batches:
                if len(odd := np.flatnonzero(~np.isfinite(batch.vectors).all(axis=1))):
                    problem = "only a flat index can hold NaN or infinity"
                    raise sink.notes.error(problem, batch.place(odd[0]))
                spool.write(as_bytes(batch.vectors))
                ids.add(batch)
                self._rows += len(batch)
            with self._running_faiss():
                if not self._index.is_trained:
                    self._train(spool)
                index = self._filled(spool, ids.all if self._schema.has_keys else None)
        if loss := loss_in(index):
            sink.notes.remark(
                f"the index does not keep its vectors exactly ({loss}); keep the source, as they "
                "can be read back only approximately, if at all"
            )
        elif normalizes(index):
            sink.notes.remark(f"--index {self._options.index} scales the rows to length 1")
        self._save(index, library.write_index_binary if self._is_binary else library.write_index)

    def _train(self, spool: IO[bytes]) -> None:
        lists = self._store.nlist if self._has_lists else 0
        count = min(self._rows, max(_SAMPLED_ROWS, _SAMPLED_FOR_A_LIST * lists))
        # From the whole table, whose first rows may all be alike. The seed makes runs repeatable.
        chosen = np.sort(np.random.default_rng(0).choice(self._rows, count, replace=False))
        sample = np.empty((count, self._schema.dim), self._schema.dtype)
        for row, number in zip(sample, chosen.tolist(), strict=True):
            row[:] = self._read(spool, number, 1)
        for trained in self._store, getattr(self._store, "pq", None):
            if clustering := getattr(trained, "cp", None):  # else each one prints a warning
                clustering.min_points_per_centroid = 1
        self._index.train(sample)
        if count < _FEWEST_FOR_A_LIST * lists:
            self._sink.notes.warn(
                f"{counted(count, 'row')} are few for {lists:,} lists; FAISS advises "
                f"{_FEWEST_FOR_A_LIST} or more for each"
            )

    def _filled(self, spool: IO[bytes], ids: Array | None) -> Any:
        library, index = faiss(), self._index
        parts = list(layers(index))
        is_mapped = is_a(index, *_ID_MAPS)
        if ids is None and is_mapped:
            raise UsageError(
                f"--index {self._options.index} needs integer keys as its ids; leave IDMap out"
            )
        in_lists = self._has_lists and not any(is_a(one, "IndexRefine") for one in parts)
        if ids is not None and in_lists and not is_mapped:
            self._prepare_lists(ids)
        elif ids is not None and not is_mapped:
            index = (library.IndexBinaryIDMap2 if self._is_binary else library.IndexIDMap2)(index)
        step = max(1, _ADDED_BYTES // self._row_bytes)
        if any(is_a(one, "IndexNSG", "IndexNNDescent") for one in parts):
            step = max(1, self._rows)  # these graphs are built once
        for start in range(0, self._rows, step):
            block = self._read(spool, start, min(step, self._rows - start))
            if ids is None:
                index.add(block)
            else:
                index.add_with_ids(block, ids[start : start + step])
        return index

    def _prepare_lists(self, ids: Array) -> None:
        if self._options.verify and (ids[1:] < ids[:-1]).any():
            raise UsageError(
                "inverted lists do not keep the order of the rows, so --verify could not pass; "
                f"--index IDMap,{self._options.index} does"
            )
        if np.array_equal(np.sort(ids), np.arange(len(ids))):
            # This tells a reader that they are ids, though they look like the rows' numbers.
            self._store.set_direct_map_type(faiss().DirectMap.Hashtable)

    def _read(self, spool: IO[bytes], start: int, count: int) -> Array:
        spool.seek(start * self._row_bytes)
        data = spool.read(count * self._row_bytes)
        return np.frombuffer(data, self._schema.dtype).reshape(count, self._schema.dim)

    def _save(self, index: Any, write_index: Any) -> None:
        failures: list[BaseException] = []

        def write(data: bytes) -> int:
            # FAISS would turn an exception into a message of its own.
            try:
                if not failures:
                    self._sink.stream.write(data)
            except BaseException as error:
                failures.append(error)
            return len(data)

        with self._running_faiss():
            write_index(index, faiss().PyCallbackIOWriter(write))
        if failures:
            raise failures[0]

    @contextmanager
    def _running_faiss(self) -> Iterator[None]:
        library = faiss()
        threads = library.omp_get_max_threads()
        library.omp_set_num_threads(self._sink.workers)
        try:
            yield
        except RuntimeError as error:
            if "computation interrupted" in str(error):
                raise KeyboardInterrupt from None
            raise self._sink.notes.error(
                f"FAISS cannot build --index {self._options.index} from "
                f"{counted(self._rows, 'row')} ({show(said_by(error), 200)}); Flat and HNSW32 "
                "suit any table"
            ) from None
        finally:
            library.omp_set_num_threads(threads)
