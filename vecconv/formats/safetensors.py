"""safetensors: named tensors behind a JSON header. One is the table, or each is a row."""

import re
import shutil
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vecconv.core.batch import VECTOR_NAME, Array, Batch, Schema
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.format import Fit, Format, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.core.temporary import temporary_file
from vecconv.formats.support.dense.batches import (
    dense_reading,
    promised_schema,
    write_rows,
    write_values,
)
from vecconv.formats.support.dense.layout import Dense, little_endian
from vecconv.formats.support.dense.rows import as_bytes, map_matrix, read_rows, shrank
from vecconv.formats.support.safetensors_header import (
    MAX_HEADER_BYTES,
    METADATA,
    SafetensorsHeader,
    header_bytes,
    read_header,
)
from vecconv.formats.support.stored_array import NUMBERS, Stored, matrix_shape
from vecconv.numeric.dtypes import FLOATS, INTEGERS
from vecconv.roles.fields import Kind
from vecconv.streams.inputs import seekable

_START = re.compile(rb'(?s).{4}\0{4}\{\s*(\}\s*$|"([^"\\]|\\.)*"\s*:\s*(\{|null))')

# The metadata entry `vecconv.scales.NAME` names the tensor that has the scales of the tensor NAME.
_SCALES_OF = "vecconv.scales."
# The entry `format` says which framework saved the file, and nothing of the table.
_FRAMEWORKS = ("pt", "np", "tf", "flax", "mlx")


def tensor_shapes(source: Source) -> dict[str, tuple[int, ...]]:
    """Every tensor of a file. The source can still be read afterwards."""
    return {name: tensor.shape for name, tensor in read_header(source).tensors.items()}


class Safetensors(Format):
    name = "safetensors"
    description = "one tensor of a safetensors file"
    suffixes = (".safetensors",)
    keys = "none"
    dtypes = NUMBERS
    holds_metadata = True
    holds_scales = has_arrays = True
    options = frozenset({"vector", "vector_name"})

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if _START.match(source.peek(4096)) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.support.named_arrays import NamedArrays

        header = read_header(source)
        kinds = dict.fromkeys(FLOATS, Kind.FLOAT) | dict.fromkeys(INTEGERS, Kind.INTEGER)
        scales = {value for key, value in header.metadata.items() if key.startswith(_SCALES_OF)}
        arrays = {
            name: Stored(tensor.shape, tensor.type_name, kinds.get(tensor.type_name))
            for name, tensor in sorted(header.tensors.items(), key=lambda item: item[1].start)
            if name == options.vector or not (name in scales and len(tensor.shape) == 1)
        }
        if (
            "embeddings" in arrays
            and options.vector in (None, "embeddings")
            and "mapping" in arrays
        ):
            options = replace(options, vector="embeddings")
            source.notes.warn(
                "this model2vec file has a 'mapping' tensor, so its rows are a codebook that "
                "tokens share, and not one row for each token"
            )

        def matrix(name: str) -> Reading:
            rows, dim = matrix_shape(source, arrays[name], f"the tensor {show(name)}")
            tensor = header.tensors[name]
            stored = little_endian(tensor.type_name)
            layout = Dense(tensor.start, rows, dim, stored, after=header.file_size - tensor.end)
            if (own := header.metadata.get(_SCALES_OF + name)) is None:
                return dense_reading(source, layout, options)
            return _scaled(source, layout, _scales(source, header, layout, own), options)

        file = NamedArrays(source, options, arrays, matrix, partial(_fetch, source, header))
        reading = file.read(options.vector)
        return reading.with_batches(reading.batches, metadata=_own_metadata(header))

    def needs_row_count(self, options: WriteOptions) -> bool:
        return True

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        name, rows = options.vector_name or VECTOR_NAME, schema.rows or 0
        if name == METADATA:
            raise UsageError(f"safetensors keeps the name {METADATA} for itself; choose another")
        tensors: dict[str, tuple[str, tuple[int, ...]]] = {
            name: (schema.dtype.name, (rows, schema.dim))
        }
        metadata = dict(schema.metadata)
        # Readers that map the file need the float32 scales at a multiple of four bytes.
        scales_first = rows * schema.dim % 4 != 0
        if schema.scaled:
            metadata[_SCALES_OF + name] = f"{name}_scales"
            scales = {f"{name}_scales": ("float32", (rows,))}
            tensors = {**scales, **tensors} if scales_first else {**tensors, **scales}
        header = header_bytes(tensors, metadata)
        if len(header) - 8 > MAX_HEADER_BYTES:
            limit = f"at most {MAX_HEADER_BYTES:,} bytes of metadata"
            raise VecconvError(f"{sink.notes.name}: safetensors holds {limit}")
        sink.stream.write(header)
        if not schema.scaled:
            write_rows(sink.stream, batches)
            return
        with temporary_file(sink.scratch) as second:
            for batch in batches:
                write_values(second if scales_first else sink.stream, batch.vectors)
                row_scales = np.asarray(batch.scales, np.float32)
                write_values(sink.stream if scales_first else second, row_scales)
            second.seek(0)
            shutil.copyfileobj(second, sink.stream, 1 << 20)


def _own_metadata(header: SafetensorsHeader) -> dict[str, str]:
    return {
        key: value
        for key, value in header.metadata.items()
        if not key.startswith(_SCALES_OF) and not (key == "format" and value in _FRAMEWORKS)
    }


def _fetch(
    source: Source, header: SafetensorsHeader, names: Sequence[str], _attributes: Sequence[str]
) -> Generator[tuple[Array, list[Any]], None, None]:
    for name in names:
        tensor = header.tensors[name]
        values = np.empty(tensor.shape[-1], little_endian(tensor.type_name))
        if source.read_into(tensor.start, as_bytes(values)) < values.nbytes:
            raise source.error("the file is cut short", f"tensor {show(name)}")
        yield values, []


def _scales(source: Source, header: SafetensorsHeader, values: Dense, name: str) -> Dense:
    tensor = header.tensors.get(name)
    if (
        tensor is None
        or values.dtype != np.int8
        or (tensor.type_name, tensor.shape) != ("float32", (values.rows,))
    ):
        raise source.error(
            f"the metadata names {show(name)} as the scales, but the file does not have int8 "
            "values and a tensor of that name with one float32 for each row",
            "header",
        )
    return Dense(tensor.start, values.rows, 1, little_endian("float32"))


def _scaled(source: Source, values: Dense, scales: Dense, options: ReadOptions) -> Reading:
    if source.size is None:
        schema = replace(promised_schema(source, values, options), scaled=True)
        return Reading(schema, _scaled_stream(source, values, scales, options))
    if source.size < scales.end:
        sizes = f"expected at least {scales.end:,} bytes, found {source.size:,}"
        raise source.error(f"{sizes}; it is cut short, and the scales of its rows are missing")
    plain = dense_reading(source, values, options)

    def batches() -> Iterator[Batch]:
        rows = 0
        for batch in plain.batches:
            block = np.empty((len(batch), 1), np.float32)
            if read_rows(source, scales, rows, block) < block.nbytes:
                raise shrank(source)
            rows += len(batch)
            yield Batch(batch.vectors, scales=block[:, 0])

    def view(access: Access) -> View:
        assert plain.view is not None
        present = map_matrix(source, scales)[: plain.schema.rows, 0]
        return replace(plain.view(access), scales=present)

    return Reading(replace(plain.schema, scaled=True), batches(), view=view)


def _scaled_stream(
    stream: Source, values: Dense, scales: Dense, options: ReadOptions
) -> Iterator[Batch]:
    """A row and its scale are far apart, so the stream is copied to disk."""
    with seekable(stream) as copy:
        yield from _scaled(copy, values, scales, options).batches
