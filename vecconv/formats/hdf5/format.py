"""HDF5: a 2-D dataset, or one for each key. Values in one piece bypass h5py."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from vecconv.core.batch import VECTOR_NAME, Array, Batch, Schema
from vecconv.core.errors import UsageError, show
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.core.temporary import temporary_file
from vecconv.formats.hdf5.file import check_storage, damage_named, import_h5py, open_file, opened
from vecconv.formats.hdf5.listing import fetch_datasets, list_datasets
from vecconv.formats.hdf5.matlab import CLASS, cell_texts
from vecconv.formats.support.dense.batches import checked_reading, write_values
from vecconv.formats.support.dense.layout import Dense, is_believable, little_endian
from vecconv.formats.support.dense.rows import runs
from vecconv.formats.support.json_cells import output_names
from vecconv.formats.support.stored_array import NUMPY_NUMBERS, matrix_shape

# Telling a file's format has no need of what finds the table in it.
if TYPE_CHECKING:
    from vecconv.formats.support.column_arrays import ColumnArray

_MAGIC = b"\x89HDF\r\n\x1a\n"
_MAGIC_OFFSETS = (0, 512, 1024, 2048, 4096)  # a user block may come first
_USUAL_NAME = "train"
_MAX_STRIPE_BYTES = 64 << 20
_DISTANCE = "distance"
_DISTANCE_OF = {"cosine": "angular", "l2": "euclidean"}  # as ann-benchmarks names them
_METRIC_OF = {
    **{"angular": "cosine", "normalized": "cosine", "euclidean": "l2", "manhattan": "l1"},
    **{"ip": "dot", "inner_product": "dot"},
}


class Hdf5(Format):
    name = "hdf5"
    description = "one dataset of an HDF5 file, as in ann-benchmarks"
    suffixes = (".hdf5", ".h5")
    keys = "none"
    stated_metrics = ("cosine", "dot", "l2", "l1", "hamming", "jaccard")
    dtypes = NUMPY_NUMBERS
    holds_columns = has_arrays = True
    options = frozenset({"key", "vector", "vector_name"})
    vector_name = _USUAL_NAME
    reads_by_seeking = True
    writes_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = source.peek(_MAGIC_OFFSETS[-1] + len(_MAGIC))
        return Fit.CERTAIN if any(head.startswith(_MAGIC, at) for at in _MAGIC_OFFSETS) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.support.column_arrays import INDEX, read_as_indexed
        from vecconv.formats.support.named_arrays import NamedArrays

        def matrix(name: str) -> Reading:
            if f"size_{name}" in arrays and len(arrays[name].shape) == 1:
                raise source.error(f"the dataset {show(name)} holds sparse sets, not a matrix")
            rows, dim = matrix_shape(source, arrays[name], f"the dataset {show(name)}")
            check_storage(source, file[name], options)
            reading = _values(source, file[name], rows, dim, options)
            return reading.with_batches(reading.batches, metric=_metric(file[name]))

        asked, key = (name and name.removeprefix("/") for name in (options.vector, options.key))
        with opened(source) as file:
            arrays = list_datasets(file)
            usual = arrays.get(_USUAL_NAME)
            if not asked and usual and (len(arrays) < 10 or usual.table_shape[:1] != (1,)):
                asked = _USUAL_NAME  # among many vectors, it is a word like any other
            fetch = partial(fetch_datasets, source, options)
            pieces = partial(_pieces, source, options, weakref.WeakValueDictionary())
            named, indexed = NamedArrays(source, options, arrays, matrix, fetch, pieces), None
            if INDEX in file.attrs:
                indexed = read_as_indexed(named, str(file.attrs[INDEX]))
            reading = indexed or named.read(asked, key)
            metric = reading.schema.metric or _metric(file)
        source.position = 0  # the structure is all over the file, which says nothing of progress
        return reading.with_batches(reading.batches, metric=metric)

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        from vecconv.formats.support.column_arrays import INDEX, ColumnArrays, is_array_name

        usual = VECTOR_NAME if _USUAL_NAME in schema.columns else _USUAL_NAME
        named = replace(options, vector_name=options.vector_name or usual)
        h5py, (_, name) = import_h5py(), output_names(schema, named, sink.notes)
        if not is_array_name(name):
            raise UsageError(f"a dataset at the root of an HDF5 file cannot be called {show(name)}")
        # h5py only sets the room aside, so the values go in like those of any other format.
        settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        settings.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
        with (
            _first_error(),
            temporary_file(sink.scratch) as spool,
            h5py.File(sink.stream, "w") as file,
        ):
            shape, dtype = (schema.rows, schema.dim), little_endian(schema.dtype.name)
            dataset = file.create_dataset(name, shape, dtype, dcpl=settings, track_times=False)
            if schema.metric and schema.metric.isidentifier():
                file.attrs[_DISTANCE] = _DISTANCE_OF.get(schema.metric, schema.metric)
            columns = ColumnArrays(spool, schema, [name])
            sink.stream.seek(dataset.id.get_offset() or 0)
            for batch in batches:
                write_values(sink.stream, batch.vectors)
                columns.add(batch, sink.notes)
            for array, column in columns.by_array.items():
                _write_column(file, array, column, schema.rows or 0)
            if schema.columns:
                file.attrs[INDEX] = columns.index(None, name)


def _write_column(file: Any, name: str, column: "ColumnArray", rows: int) -> None:
    (dtype, shape), start = column.form, 0
    dtype = import_h5py().string_dtype() if dtype.kind == "U" else dtype
    dataset = file.create_dataset(name, (rows, *shape), dtype, track_times=False)
    for block in column.blocks(dtype):
        dataset[start : (start := start + len(block))] = block


@contextmanager
def _first_error() -> Iterator[None]:
    """h5py goes on calling a file whose write has failed, which Python may report instead."""
    try:
        yield
    except SystemError as error:
        cause: BaseException = error
        while isinstance(cause, SystemError) and cause.__cause__:
            cause = cause.__cause__
        raise cause from None


def _metric(item: Any) -> str | None:
    """A name that is not known stays as it is, so that nothing takes it for another metric."""
    if _DISTANCE not in item.attrs or item.attrs.get_id(_DISTANCE).shape not in ((), (1,)):
        return None
    name = np.ravel(item.attrs[_DISTANCE])[0]
    name = name.decode(errors="replace") if isinstance(name, bytes) else name
    if not isinstance(name, str) or not (name := name.strip().lower()):
        return None
    return _METRIC_OF.get(name, name) if name.isidentifier() and len(name) < 40 else show(name)


def _values(source: Source, dataset: Any, rows: int, dim: int, options: ReadOptions) -> Reading:
    offset = dataset.id.get_offset() if dataset.id.get_storage_size() else None
    by_columns = CLASS in dataset.attrs and rows > 1 and dim > 1
    layout = Dense(offset or 0, rows, dim, dataset.dtype, by_columns)
    # h5py also gives a NumPy type to numbers that it has to convert, such as 12-bit integers.
    if offset is not None and dataset.id.get_type() == import_h5py().h5t.py_create(dataset.dtype):
        if layout.end > (source.size or 0):
            problem = f"expected at least {layout.end:,} bytes, found {source.size:,}"
            raise source.error(f"{problem}; it is damaged or cut short")
        return checked_reading(source, layout, options)
    schema = Schema(dim, layout.dtype, False, rows, is_believable(layout.end, source))
    batches = _through_h5py(source, dataset.name, schema, options)
    return Reading(schema, batches, view=partial(_lazy_view, source, dataset.name, schema))


def _fill(dataset: Any, start: int, block: Array) -> None:
    rows = slice(start, start + len(block))
    if dataset.ndim == 1:
        dataset.read_direct(block[0])
    elif CLASS in dataset.attrs:
        block[:] = dataset[..., rows].reshape(block.shape[::-1]).T
    else:
        dataset.read_direct(block.reshape(len(block), *dataset.shape[1:]), rows)


def _through_h5py(
    source: Source, name: str, schema: Schema, options: ReadOptions
) -> Iterator[Batch]:
    rows, step = schema.rows or 0, schema.batch_rows
    rows = rows if options.limit is None else min(rows, options.limit)
    with opened(source) as file:
        dataset = file[name]
        # Reading whole chunks unpacks each only once.
        is_transposed = CLASS in dataset.attrs
        chunk = dataset.chunks[-is_transposed] if dataset.chunks and dataset.ndim > 1 else 1
        # To be transposed, a stripe is held twice.
        most = step * (_MAX_STRIPE_BYTES // BATCH_BYTES) // (1 + is_transposed)
        height = min(-(-step // chunk) * chunk, most)
        for start in range(0, rows, height):
            stripe = source.allocate((min(height, rows - start), schema.dim), schema.dtype)
            _fill(dataset, start, stripe)
            for first in range(0, len(stripe), step):
                yield Batch(stripe[first : first + step])


def _lazy_view(source: Source, name: str, schema: Schema, access: Access) -> View:
    source = source.detached()
    with damage_named(source):
        file = open_file(source)
        dataset = file[name]

    def fetch(rows: Array) -> Array:
        block = np.empty((len(rows), schema.dim), schema.dtype)
        with damage_named(source):
            for start, run in runs(rows):
                _fill(dataset, start, block[run])
        return block

    weakref.finalize(fetch, file.close)
    return View(LazyRows((schema.rows or 0, schema.dim), schema.dtype, fetch))


def _pieces(source: Source, options: ReadOptions, in_use: Any, name: str) -> Iterator[Any]:
    """Datasets that are read side by side share the file `in_use`, as each opening takes memory."""
    from vecconv.formats.support.array_nodes import piece_rows

    with damage_named(source):
        file = in_use["file"] = in_use.get("file") or open_file(source)
        dataset = file[name]
        check_storage(source, dataset, options)
        is_matlab = CLASS in dataset.attrs
        shape = dataset.shape[::-1] if is_matlab else dataset.shape
        if is_cells := is_matlab and dataset.dtype.kind == "O":
            shape = (dataset.size,)
        if not shape:
            yield [None] if shape is None else np.asarray(dataset[...]).reshape(1)
            return
        for start in range(0, shape[0], step := piece_rows(shape, dataset.dtype.itemsize)):
            rows = slice(start, start + step)
            if is_cells:
                yield cell_texts(dataset, rows)
            else:
                yield dataset[..., rows].T if is_matlab else dataset[rows]
