"""Annoy's files state neither their width nor their metric, so they are only recognized."""

import numpy as np

from vecconv.core.source import Source
from vecconv.formats.ann.typed_by_name import SAMPLE_BYTES, words

NOT_READ = (
    "this is an Annoy index, which states neither its width nor its metric; load it with Annoy, "
    "and save get_item_vector(i) of each item with NumPy"
)


def is_annoy(source: Source) -> bool:
    """Its nodes are of one size, and that of an item starts with the integer 1."""
    ones = np.flatnonzero(words(source.peek(SAMPLE_BYTES)) == 1)[:3].tolist()
    if len(ones) < 3 or (step := ones[1] - ones[0]) < 5:
        return bool(ones) and source.filename.lower().endswith((".ann", ".annoy"))
    return ones[2] - ones[1] == step and not ones[0] % step and not (source.size or 0) % (4 * step)
