"""The vectors and the ids of a loaded index.

An index's own `reconstruct_n` goes by id, so it gives zeros or aborts where the ids are not the
rows' numbers. Here, each layer is taken off in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError
from vecconv.formats.faiss.header import DOT, L2, metric_named
from vecconv.formats.faiss.library import faiss, inner_index, is_a, loss_in, normalizes, transforms

Rows = Callable[[int, int], Array]
"""Called with the first row and a count."""


@dataclass(frozen=True)
class IndexContents:
    rows: Rows
    ids: Array | None
    loss: str | None
    metric: str | None


def contents_of(index: Any) -> IndexContents:
    is_cosine = normalizes(index) and index.metric_type in (DOT, L2)
    metric = "cosine" if is_cosine else metric_named(index.metric_type)
    is_binary = is_a(index, "IndexBinary")
    return IndexContents(*_rows_and_ids(index), loss_in(index), None if is_binary else metric)


def _rows_and_ids(index: Any) -> tuple[Rows, Array | None]:
    if is_a(index, "IndexLSH", "IndexIVFSpectralHash"):
        raise VecconvError(f"an {type(index).__name__} keeps hashes of the vectors, and no vectors")
    if is_a(index, "IndexIVF", "IndexBinaryIVF"):
        return _from_inverted_lists(index)
    if (inner := inner_index(index)) is None:
        if is_a(index, "IndexFlatCodes"):
            _require(index.codes.size() == index.ntotal * index.code_size)
        return lambda start, count: index.reconstruct_n(start, count), None
    steps = transforms(index)
    # Once it is loaded, FAISS takes this for a rotation, and reverses it wrongly.
    if any(getattr(step, "eigen_power", 0) for step in steps):
        raise VecconvError(
            "the index whitens its vectors (PCAW or PCAWR), which FAISS cannot reverse; convert "
            "the table that it was built from"
        )
    widths = [index.d, *(width for step in steps for width in (step.d_in, step.d_out)), inner.d]
    _require(inner.ntotal == index.ntotal and widths[::2] == widths[1::2])
    rows, ids = _rows_and_ids(inner)
    if is_a(index, "IndexIDMap", "IndexBinaryIDMap"):
        mapped = faiss().vector_to_array(index.id_map)
        _require(len(mapped) == index.ntotal)
        if ids is not None and not _are_row_numbers(ids):
            raise VecconvError(
                "its inverted lists do not match the IDMap around them, as after remove_ids, "
                "which FAISS does not support there; its own searches give wrong ids too, so "
                "build it again, without IDMap"
            )
        return rows, mapped

    def untransformed(start: int, count: int) -> Array:
        block = rows(start, count)
        for step in reversed(steps):
            block = step.reverse_transform(block)
        return block

    return untransformed, ids


def _from_inverted_lists(index: Any) -> tuple[Rows, Array | None]:
    """The rows in the order of their ids, as the order in which they were added is not kept."""
    library, lists = faiss(), index.invlists
    if lists is None or is_a(index, "IndexIVFFlatDedup"):
        raise VecconvError(f"this {type(index).__name__} does not hold a vector for each id")
    if getattr(index, "fine_quantizer", True) is None:  # FAISS forgets it on loading fast scan
        index.fine_quantizer = getattr(index, "pq", None) or getattr(index, "aq", None)
    sizes = [lists.list_size(number) for number in range(lists.nlist)]
    _require(sum(sizes) == index.ntotal and lists.nlist == index.nlist)
    listed = (library.rev_swig_ptr(lists.get_ids(n), size) for n, size in enumerate(sizes) if size)
    ids = np.concatenate([np.empty(0, np.int64), *listed])
    order, starts = np.argsort(ids, kind="stable"), np.cumsum([0, *sizes])
    is_binary = is_a(index, "IndexBinary")
    dim, dtype = (index.code_size, np.uint8) if is_binary else (index.d, np.float32)

    def rows(start: int, count: int) -> Array:
        block, places = np.empty((count, dim), dtype), order[start : start + count]
        numbers = starts.searchsorted(places, "right") - 1
        offsets = places - starts[numbers]
        for row, number, offset in zip(block, numbers.tolist(), offsets.tolist(), strict=True):
            index.reconstruct_from_offset(number, offset, library.swig_ptr(row))
        return block

    # Ids that FAISS counted out itself need no hash table.
    were_given = index.direct_map.type == library.DirectMap.Hashtable
    ids = ids[order]
    return rows, None if _are_row_numbers(ids) and not were_given else ids


def _are_row_numbers(ids: Array) -> bool:
    return np.array_equal(ids, np.arange(len(ids)))


def _require(is_consistent: bool) -> None:
    if not is_consistent:
        raise VecconvError("the index is damaged: its parts disagree on their rows or their width")
