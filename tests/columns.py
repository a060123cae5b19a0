"""A column of each kind, and the small table that carries one."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tests.support import KEYS, VALUES

EMBEDDING = pa.array(VALUES.tolist(), pa.list_(pa.float32()))
_NANOSECONDS = pa.timestamp("ns")

# JSON holds these values as they are.
PLAIN = {
    "string": pa.array(['a,"b"\n', None, "007"]),
    "large_string": pa.array(["山", "", None], pa.large_string()),
    "string_view": pa.array(["longer than twelve bytes", None, "b"], pa.string_view()),
    "bool": pa.array([True, None, False]),
    "int8": pa.array([1, None, -3], pa.int8()),
    "uint64": pa.array([2**64 - 1, None, 0], pa.uint64()),
    "float16": pa.array(np.float16([0.5, 1.5, -2])),
    "float64": pa.array([0.1, None, 1e300]),
    "null": pa.nulls(3),
    "dictionary": pa.array(["x", None, "y"]).dictionary_encode(),
    "list": pa.array([["a"], None, []]),
    "fixed_size_list": pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int16(), 2)),
    "list_view": pa.array([["a"], None, []], pa.list_view(pa.string())),
    "struct": pa.array([{"page": 1, "tags": ["a"]}, None, {"page": None, "tags": []}]),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(12).reshape(3, 2, 2)),
}
TYPED = {
    "binary": pa.array([b"\xff\0", None, b""]),
    "decimal": pa.array([Decimal("1.10"), None, Decimal("-2.25")]),
    "uuid": pa.array([b"a" * 16, None, b"b" * 16], pa.uuid()),
    "date": pa.array([date(2024, 2, 29), None, date(1, 1, 1)]),
    "time": pa.array([time(1, 2, 3, 4), None, time()]),
    "timestamp": pa.array([datetime(2024, 2, 29, 1, 2, 3, 4), None, datetime(1999, 1, 1)]),
    "zoned": pa.array([1, None, 2], pa.timestamp("ms", "Europe/Paris")),
    "nanoseconds": pa.array([1, None, 2**62], _NANOSECONDS),
    "nested_nanoseconds": pa.array(
        [[{"at": 1}], None, []], pa.list_(pa.struct({"at": _NANOSECONDS}))
    ),
    "far_timestamp": pa.array([2**60, None, 0], pa.timestamp("ms")),
    "duration": pa.array([timedelta(seconds=1.5), None, timedelta(days=-2)]),
    "duration_ns": pa.array([1, None, 2**62], pa.duration("ns")),
    "map": pa.array([[("a", 1)], None, []], pa.map_(pa.string(), _NANOSECONDS)),
}
# Parquet has no such types.
ARROW_ONLY = {
    "run_end": pc.run_end_encode(pa.array([7, 7, 8])),
    "union": pa.UnionArray.from_sparse(
        pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3], _NANOSECONDS), pa.array(list("abc"))]
    ),
    "interval": pa.array([(1, 2, 3), None, (4, 5, 6)], pa.month_day_nano_interval()),
}
EVERY_TYPE = PLAIN | TYPED | ARROW_ONLY


def table_with(**columns):
    return pa.table({"id": KEYS, "embedding": EMBEDDING, **columns})
