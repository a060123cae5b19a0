"""Reading every row, by the index, with checksums verified."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.vecl import layout as parts
from vecconv.formats.vecl.blocks import Bytes, checked_bytes
from vecconv.formats.vecl.keys import StoredKeys
from vecconv.formats.vecl.layout import Layout, damaged
from vecconv.numeric.dtypes import all_finite, swap_if_big_endian
from vecconv.streams.parallel import ordered_map


def read_schema(source: Source, layout: Layout) -> Schema:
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


def _read_metadata(source: Source, layout: Layout) -> dict[str, str]:
    if (section := layout.sections.get(parts.METADATA)) is None:
        return {}
    raw = source.read(*section)
    with suppress(ValueError, RecursionError):
        metadata = json.loads(raw[:-8]) if parts.sealed(raw[:-8]) == raw else None
        if isinstance(metadata, dict) and all(isinstance(v, str) for v in metadata.values()):
            return metadata
    raise damaged(source, "the metadata fails its checksum", f"byte {section.offset}")


def read_batches(
    source: Source, layout: Layout, schema: Schema, options: ReadOptions
) -> Iterator[Batch]:
    file = checked_bytes(source, layout)
    stored_keys = StoredKeys(file, layout) if schema.has_keys else None
    rows = layout.rows if options.limit is None else min(layout.rows, options.limit)

    def pieces() -> Iterator[tuple[int, Array]]:
        for start in range(0, rows, step := source.batch_rows(schema)):
            count = min(step, rows - start)
            yield start, source.allocate((count, layout.dim), layout.dtype)

    def read_piece(piece: tuple[int, Array]) -> Batch:
        start, block = piece
        fill_rows(file, read_offsets(file, layout, start, len(block)), block)
        keys = None if stored_keys is None else stored_keys.between(start, start + len(block))
        scales = None
        if section := layout.sections.get(parts.SCALES):
            scales = file.array(section.offset + 4 * start, len(block), "<f4").astype(np.float32)
        return Batch(block, keys, scales=scales, known_finite=scales is None and all_finite(block))

    done = 0
    with closing(ordered_map(read_piece, pieces(), options.workers)) as batches:
        for batch in batches:
            done += len(batch)
            # The keys lie at the end, so the furthest byte read says nothing of progress.
            source.progress = done / layout.rows
            yield batch
    if rows == layout.rows:
        file.check_rest()


def read_offsets(file: Bytes, layout: Layout, start: int, count: int) -> Array:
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
