"""Copying a slice of an Arrow array so that it holds its own rows and nothing else.

IPC would write, for each slice, all that it shares with the array that it was cut from: the text of
views, the items of list views, the members of a dense union, and dictionaries.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow

_WHOLE_DICTIONARY_BYTES = 1 << 20


class Compacted:
    def __init__(self, array: Any) -> None:
        self._pa, self._shared_bytes = pyarrow(), 0
        self.has_dictionary = False
        self.array = self._copy(array)
        self.size: int = self.array.get_total_buffer_size() - self._shared_bytes
        """In bytes, without the dictionaries that were left whole for blocks to share."""

    def _copy(self, array: Any) -> Any:
        pa, kind = self._pa, array.type
        if hasattr(kind, "storage_type"):
            return pa.ExtensionArray.from_storage(kind, self._copy(array.storage))
        if pa.types.is_dictionary(kind):
            return self._dictionary(array)
        if pa.types.is_union(kind):
            return self._union(array)
        if (name := str(kind).partition("<")[0]) in ("list_view", "large_list_view"):
            return self._list_view(array)
        if name in ("string_view", "binary_view"):
            return array.cast(pa.type_for_alias("large_" + name.removesuffix("_view"))).cast(kind)
        array = pa.concat_arrays([array])  # which cuts the children to size, and has no offset
        if not kind.num_fields:
            return array
        if pa.types.is_struct(kind):
            children = [array.field(number) for number in range(kind.num_fields)]
        else:
            is_runs = pa.types.is_run_end_encoded(kind)
            children = [array.run_ends, array.values] if is_runs else [array.values]
        return self._built(array, array.buffers()[: kind.num_buffers], children)

    def _built(self, like: Any, buffers: list[Any], children: list[Any]) -> Any:
        copies = list(map(self._copy, children))
        return self._pa.Array.from_buffers(like.type, len(like), buffers, children=copies)

    def _dictionary(self, array: Any) -> Any:
        pa, kind, self.has_dictionary = self._pa, array.type, True
        indices, values = self._copy(array.indices), array.dictionary
        if (kept := self._kept_categories(array)) is None:
            values = Compacted(values).array
            self._shared_bytes += values.get_total_buffer_size()
        else:
            indices = pyarrow("compute").index_in(indices, kept).cast(kind.index_type)
            values = self._copy(take_rows(values, kept.to_pylist()))
        return pa.DictionaryArray.from_arrays(indices, values, ordered=kind.ordered)

    def _kept_categories(self, array: Any) -> Any:
        """Their indices, in order, or None for all."""
        # Categories that no row uses, and the order of them all, are worth keeping.
        is_small = array.dictionary.get_total_buffer_size() <= _WHOLE_DICTIONARY_BYTES
        return None if array.type.ordered or is_small else _used_indices(array)

    def _list_view(self, array: Any) -> Any:
        lengths = array.value_lengths()
        sizes = np.array([size or 0 for size in lengths.to_pylist()], str(lengths.type))
        offsets = np.cumsum(sizes, dtype=sizes.dtype) - sizes
        buffers = [array.is_valid().buffers()[1], *map(self._pa.py_buffer, (offsets, sizes))]
        return self._built(array, buffers, [array.flatten()])

    def _union(self, array: Any) -> Any:
        kind, to_buffer = array.type, self._pa.py_buffer

        def own(number: int, dtype: str) -> Any:
            items = np.frombuffer(array.buffers()[number] or b"", dtype, array.offset + len(array))
            return items[array.offset :].copy()

        codes, members = own(1, "i1"), [array.field(n) for n in range(kind.num_fields)]
        if kind.mode == "sparse":
            return self._built(array, [None, to_buffer(codes)], members)
        offsets = own(2, "i4")
        for number, code in enumerate(kind.type_codes):
            rows = np.flatnonzero(codes == code)
            members[number] = take_rows(members[number], offsets[rows])
            offsets[rows] = np.arange(len(rows))
        return self._built(array, [None, to_buffer(codes), to_buffer(offsets)], members)


class Pruned(Compacted):
    """Without the categories that no row uses.

    An ordered dictionary also keeps those in `used`, which gathers them by type. So once it has
    seen every batch of a column, they all get the same categories, and the order holds among them.
    """

    def __init__(self, array: Any, used: dict[Any, Any]) -> None:
        self._used = used
        super().__init__(array)

    def _kept_categories(self, array: Any) -> Any:
        pa, compute, kind, own = self._pa, pyarrow("compute"), array.type, _used_indices(array)
        if kind.ordered:
            values = array.dictionary
            if str(values.type) in ("string_view", "binary_view"):
                values = values.cast(pa.large_binary())
            with suppress(pa.ArrowNotImplementedError):  # nested values, which have no hash
                seen = pa.concat_arrays([self._used.get(kind, values[:0]), values.take(own)])
                self._used[kind] = seen.unique()
                return compute.indices_nonzero(compute.is_in(values, seen)).cast(kind.index_type)
        return own


def dictionaries_in(kind: Any) -> Iterator[Any]:
    """The dictionary types within an Arrow type, at any depth."""
    kind = getattr(kind, "storage_type", kind)
    if pyarrow().types.is_dictionary(kind):
        yield kind
        yield from dictionaries_in(kind.value_type)
    for number in range(kind.num_fields):
        yield from dictionaries_in(kind.field(number).type)


def _used_indices(array: Any) -> Any:
    return array.indices.unique().drop_null().sort()


def take_rows(array: Any, rows: Any) -> Any:
    pa, rows = pyarrow(), np.ascontiguousarray(rows, np.int64)
    try:  # `pyarrow.array` would import pandas
        return array.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))
    except pa.ArrowNotImplementedError:  # views and run-end encoding; any type can be sliced
        runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
        return pa.concat_arrays([array.slice(int(r[0]) if len(r) else 0, len(r)) for r in runs])
