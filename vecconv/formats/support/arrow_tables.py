"""Our batches as Arrow's. Every column must have its type by now, and integer keys theirs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import arrow_view, to_arrow
from vecconv.core.errors import VecconvError, show
from vecconv.formats.support.arrow_building import built
from vecconv.formats.support.arrow_tags import (
    KEYLESS_VECTORS,
    KEYS,
    ROLE_TAG,
    TEXT,
    VECTORS,
    WIDTH_TAG,
    role_tag,
)


def arrow_fields(schema: Schema, key_name: str, vector_name: str, fixed_size: bool) -> Any:
    pa = pyarrow()
    _require_unicode([key_name] * schema.has_keys, "the keys' name", "give another with --key-name")
    _require_unicode([vector_name], "the vectors' name", "give another with --vector-name")
    _require_unicode(schema.columns, "the column's name", "choose the others with --keep")
    for entry in schema.metadata.items():
        _require_unicode(entry, "the metadata", "give other text with --meta")
    key = pa.string()
    if schema.integer_keys:
        key = pa.from_numpy_dtype(schema.key_type or np.int64)
    lists = pa.list_(pa.from_numpy_dtype(schema.dtype), schema.dim if fixed_size else -1)
    names = [*[key_name] * schema.has_keys, vector_name, *schema.columns]
    role = role_tag(VECTORS if schema.has_keys else KEYLESS_VECTORS, names)
    vector = pa.field(vector_name, lists, metadata={WIDTH_TAG: str(schema.dim), ROLE_TAG: role})
    keys = pa.field(key_name, key, metadata={ROLE_TAG: role_tag(KEYS, names)})
    # A reader finds the usual text again by its name.
    text = schema.text_name if schema.text_name != "text" else None
    tags = {text: {ROLE_TAG: role_tag(TEXT, names)}} if text else {}
    others = [pa.field(n, schema.column_types[n], metadata=tags.get(n)) for n in schema.columns]
    fields = [keys] * schema.has_keys + [vector, *others]
    return pa.schema(fields, dict(schema.metadata) or None)


def _require_unicode(texts: Iterable[str], what: str, remedy: str) -> None:
    for text in texts:
        try:
            text.encode()
        except UnicodeError:
            problem = "has bytes or surrogates that UTF-8 cannot encode"
            raise VecconvError(f"{what} {show(text)} {problem}; {remedy}") from None


def arrow_table(batch: Batch, fields: Any) -> Any:
    """The batch as a table with these fields. The values are not copied."""
    pa, waiting = pyarrow(), list(fields)
    arrays = [] if batch.keys is None else [_key_array(batch.keys, waiting.pop(0).type)]
    values, dim = arrow_view(batch.vectors.reshape(-1)), batch.vectors.shape[1]
    if pa.types.is_fixed_size_list(waiting.pop(0).type):
        arrays.append(pa.FixedSizeListArray.from_arrays(values, dim))
    else:
        offsets = np.arange(len(batch) + 1, dtype=np.int32) * dim
        arrays.append(pa.ListArray.from_arrays(arrow_view(offsets), values))
    arrays += [to_arrow(batch.columns[field.name], field.type) for field in waiting]
    return pa.Table.from_arrays(arrays, schema=fields)


def _key_array(keys: list[str], kind: Any) -> Any:
    """As `pyarrow.array`, which would import pandas: that takes longer than most conversions."""
    pa = pyarrow()
    if pa.types.is_integer(kind):
        return arrow_view(np.array(list(map(int, keys)), str(kind)))
    return built(keys, kind)
