"""Choosing a tensor of a GGUF file, and giving its rows their tokens."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Batch
from vecconv.core.errors import counted, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Access, Reading, View
from vecconv.core.source import Source
from vecconv.formats.gguf.header import GgufHeader
from vecconv.formats.gguf.quantized import Quantized
from vecconv.formats.support.dense.batches import checked_reading
from vecconv.formats.support.dense.layout import Dense, little_endian
from vecconv.formats.support.scanning import check_dim
from vecconv.roles.table_choice import choose_matrix
from vecconv.streams.text import undecodable

_TOKEN_TABLE = "token_embd.weight"
_PLAIN_TYPES = {
    **{0: "float32", 1: "float16", 28: "float64", 30: "bfloat16"},
    **{24: "int8", 25: "int16", 26: "int32", 27: "int64"},
}


def read_table(source: Source, options: ReadOptions) -> Reading:
    header = GgufHeader(source)
    name = _chosen(source, header, options.vector)
    height, tokens = header.tensors[name].shape[0], header.tokens
    table = header.tensors.get(_TOKEN_TABLE)
    if not tokens or (height != len(tokens) and not (table and table.shape[:1] == (height,))):
        if name == _TOKEN_TABLE:
            source.notes.remark("the file has no tokens, so the rows have no keys")
        return _tensor_reading(source, header, name, height, options)
    if height < len(tokens):
        raise source.error(
            f"the tensor {show(name, 100)} has {counted(height, 'row')}, but there are "
            f"{len(tokens):,} tokens; they do not belong together"
        )
    if height > len(tokens):
        source.notes.warn(
            "rows that have no token, as in a padded table, were left out: "
            f"{height - len(tokens):,} of {height:,}"
        )
    reading = _tensor_reading(source, header, name, len(tokens), options)
    return _with_keys(reading, _decoded(source, tokens, options))


def _chosen(source: Source, header: GgufHeader, asked: str | None) -> str:
    matrices = [name for name, tensor in header.tensors.items() if len(tensor.shape) == 2]
    if asked is None and _TOKEN_TABLE in matrices:
        return _TOKEN_TABLE
    if asked is None and header.is_split:
        raise source.error(
            f"this is one part of a split model, and {_TOKEN_TABLE} is in another; read the first "
            "part, or join them with llama-gguf-split --merge"
        )
    return choose_matrix(matrices, asked, source.notes)


def _tensor_reading(
    source: Source, header: GgufHeader, name: str, rows: int, options: ReadOptions
) -> Reading:
    tensor, place = header.tensors[name], f"tensor {show(name, 100)}"
    check_dim(source, dim := tensor.shape[1], place)
    offset = header.end + tensor.offset
    if tensor.kind in _PLAIN_TYPES:
        stored = little_endian(_PLAIN_TYPES[tensor.kind])
        layout = Dense(offset, rows, dim, stored if header.order == "<" else stored.newbyteorder())
        _check_size(source, header, layout, options)
        reading = checked_reading(source, layout, options)
    elif header.order == ">":
        raise source.error("quantized tensors are read only from little-endian files", place)
    else:
        blocks = Quantized(source, tensor.kind, dim, place)
        layout = Dense(offset, rows, blocks.row_bytes, np.dtype(np.uint8))
        _check_size(source, header, layout, options)
        source.notes.warn(
            f"the {place} is quantized as {blocks.name}, so its values were dequantized to "
            "float32, and only approximate those that the model was trained to"
        )
        reading = blocks.reading(layout, options)
    return reading.with_batches(reading.batches, vector_name=name, names_lists=True)


def _check_size(source: Source, header: GgufHeader, layout: Dense, options: ReadOptions) -> None:
    size = source.size or 0
    if size < layout.end:
        problem = f"expected at least {layout.end:,} bytes, found {size:,}; it is cut short"
        raise source.error(problem, f"byte {size}")
    last = header.end + max(tensor.offset for tensor in header.tensors.values())
    if size < last and not options.ignore_count:
        raise source.error(
            f"expected at least {last:,} bytes, found {size:,}; it is cut short after this "
            "tensor. --ignore-count reads the tensor all the same"
        )


def _decoded(source: Source, tokens: list[bytes], options: ReadOptions) -> list[str]:
    keys: list[str] = []
    try:
        for token in tokens:
            keys.append(token.decode(options.encoding, options.encoding_errors))
    except UnicodeError as error:
        problem = f"the token is {undecodable(error, options)}"
        raise source.error(problem, f"row {len(keys) + 1}") from None
    return keys


def _with_keys(reading: Reading, keys: list[str]) -> Reading:
    def batches() -> Iterator[Batch]:
        start = 0
        for batch in reading.batches:
            yield replace(batch, keys=keys[start : start + len(batch)])
            start += len(batch)

    def view(access: Access) -> View:
        assert reading.view is not None
        return replace(reading.view(access), keys=keys)

    return replace(reading.with_batches(batches(), has_keys=True), view=view)
