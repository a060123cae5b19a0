"""Reading every row, by the index, with checksums verified."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from vecconv.core.batch import Array, Batch, DType, Schema
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.vecl import layout as parts
from vecconv.formats.vecl.blocks import Bytes, checked_bytes
from vecconv.formats.vecl.keys import StoredKeys
from vecconv.formats.vecl.layout import VeclLayout, damaged
from vecconv.numeric.dtypes import all_finite, swap_if_big_endian
from vecconv.streams.parallel import ordered_map

if TYPE_CHECKING:
    from vecconv.formats.vecl.columns.reading import StoredColumns


def read_schema(source: Source, layout: VeclLayout) -> Schema:
    return Schema(
        dim=layout.dim,
        dtype=layout.dtype,
        has_keys=parts.KEY_TEXT in layout.sections,
        rows=layout.rows,
        rows_certain=True,
        integer_keys=parts.INTEGER_KEYS in layout.sections,
        scaled=parts.SCALES in layout.sections,
        metadata=_read_metadata(source, layout),
    )


def _read_metadata(source: Source, layout: VeclLayout) -> dict[str, str]:
    if (section := layout.sections.get(parts.METADATA)) is None:
        return {}
    raw = source.read(*section)
    with suppress(ValueError, RecursionError):
        metadata = json.loads(raw[:-8]) if parts.sealed(raw[:-8]) == raw else None
        if isinstance(metadata, dict) and all(isinstance(v, str) for v in metadata.values()):
            return metadata
    raise damaged(source, "the metadata fails its checksum", f"byte {section.offset}")


def read_batches(
    source: Source,
    layout: VeclLayout,
    schema: Schema,
    columns: "StoredColumns | None",
    options: ReadOptions,
) -> Iterator[Batch]:
    file = checked_bytes(source, layout)
    stored_keys = StoredKeys(file, layout) if schema.has_keys else None
    rows = layout.rows if options.limit is None else min(layout.rows, options.limit)
    stored = columns.on_disk(file) if columns and source.wants_columns else {}
    cuts = [row for row in columns.batch_starts(stored.values()) if row < rows] if columns else []

    def pieces() -> Iterator[tuple[int, Array]]:
        # Each piece has a cost, and one that is read into the final matrix takes no memory.
        in_place = source.place_in_table(0, layout.dim, layout.dtype) is not None
        step = source.batch_rows(schema) * (4 if in_place else 1)
        for first, stop in pairwise([0, *cuts, rows]):
            for start in range(first, stop, step):
                count = min(step, stop - start)
                yield start, source.allocate((count, layout.dim), layout.dtype)

    def read_piece(piece: tuple[int, Array]) -> Batch:
        start, block = piece
        fill_rows(file, read_offsets(file, layout, start, len(block)), block)
        keys: Any = None
        if stored_keys is not None:
            read_keys = stored_keys.packed if source.is_loading else stored_keys.between
            keys = read_keys(start, start + len(block))
        if keys and schema.key_type is not None:
            _check_key_type(source, keys, schema.key_type)
        scales = None
        if section := layout.sections.get(parts.SCALES):
            scales = file.array(section.offset + 4 * start, len(block), "<f4").astype(np.float32)
        return Batch(block, keys, scales=scales, known_finite=scales is None and all_finite(block))

    done = 0
    with closing(ordered_map(read_piece, pieces(), options.workers)) as batches:
        for batch in batches:
            # Not in the workers, whose batches in flight would each hold their columns.
            others = {name: column[done : done + len(batch)] for name, column in stored.items()}
            done += len(batch)
            # The keys lie at the end, so the furthest byte read says nothing of progress.
            source.progress = done / layout.rows
            yield replace(batch, columns=others) if others else batch
    if rows == layout.rows:
        file.check_rest()


def _check_key_type(source: Source, keys: list[str], key_type: DType) -> None:
    try:
        np.array(list(map(int, keys)), key_type)
    except (ValueError, OverflowError):
        raise damaged(source, f"not every key is {key_type}", "keys") from None


def read_offsets(file: Bytes, layout: VeclLayout, start: int, count: int) -> Array:
    """Index entries, each known to point at a whole vector."""
    offsets = file.array(layout.index + 8 * start, count, "<u8")
    last = (file.source.size or 0) - layout.row_bytes
    in_index = (offsets > layout.index - layout.row_bytes) & (
        offsets < layout.index + 8 * layout.rows
    )
    if (wrong := (offsets < parts.HEADER_BYTES) | (offsets > last) | in_index).any():
        row = start + int(wrong.argmax())
        raise file.source.error(
            f"the index points to byte {offsets[row - start]:,}, where no whole vector can lie; "
            "the file is damaged or cut short",
            f"row {row + 1} (byte {layout.index + 8 * row})",
        )
    return offsets.astype(np.int64)


def fill_rows(file: Bytes, offsets: Array, block: Array) -> None:
    """Vectors that lie back to back take one read."""
    raw = block.view(np.uint8)
    breaks = (np.flatnonzero(np.diff(offsets) != raw.shape[1]) + 1).tolist()
    for start, stop in pairwise([0, *breaks, len(block)] if len(block) else []):
        file.fill(int(offsets[start]), raw[start:stop].data.cast("B"))
    swap_if_big_endian(block)
