"""polars and pyarrow on rows with columns. Each gives its own table, and the vectors as a matrix.

They are told the schema, and leave keys and columns in Arrow, which spares them Python's objects.
"""

from typing import Any, NamedTuple

import numpy as np

from vecconv.api.load import load
from vecconv.bench.agreement import disagreement
from vecconv.bench.subjects import Subject
from vecconv.core.batch import Array

_SAMPLED_ROWS = 1000

Framed = tuple[Any, Array]


class TypedSubject(NamedTuple):
    subject: Subject
    schema: dict[str, Any]
    nested: dict[str, Any]
    """In CSV: the types of the columns that hold JSON."""


def with_json_schema(subject: Subject) -> TypedSubject:
    import polars as pl

    found = pl.scan_ndjson(subject.path, infer_schema_length=_SAMPLED_ROWS).collect_schema()
    return TypedSubject(subject, {**found, str(subject.vector_name): pl.List(pl.Float32)}, {})


def with_csv_schema(subject: Subject) -> TypedSubject:
    import polars as pl

    head = pl.read_csv(subject.path, n_rows=_SAMPLED_ROWS, infer_schema_length=_SAMPLED_ROWS)
    nested: dict[str, Any] = {str(subject.vector_name): pl.List(pl.Float32)}
    for name, cells in load(subject.path, limit=_SAMPLED_ROWS).columns.items():
        if name in head.columns and any(isinstance(cell, list | dict) for cell in cells):
            nested[name] = pl.Series(list(cells)).dtype
    keys = {subject.key_name: pl.String} if subject.key_name else {}
    return TypedSubject(subject, {**head.schema, **keys}, nested)


def polars_records(told: TypedSubject) -> Framed:
    import polars as pl

    return _with_matrix(pl.read_ndjson(told.subject.path, schema=told.schema), told.subject)


def polars_csv(told: TypedSubject) -> Framed:
    import polars as pl

    decoded = [pl.col(name).str.json_decode(kind) for name, kind in told.nested.items()]
    frame = pl.scan_csv(told.subject.path, schema=told.schema).with_columns(decoded)
    return _with_matrix(frame.collect(engine="streaming"), told.subject)


def polars_parquet(subject: Subject) -> Framed:
    import polars as pl

    return _with_matrix(pl.read_parquet(subject.path), subject)


def polars_arrow(subject: Subject) -> Framed:
    import polars as pl

    # Given a path, polars would only map the file.
    content = subject.path.read_bytes()
    read = pl.read_ipc if content.startswith(b"ARROW1") else pl.read_ipc_stream
    return _with_matrix(read(content), subject)


def pyarrow_parquet(subject: Subject) -> Framed:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(subject.path).read()
    values = [chunk.flatten().to_numpy() for chunk in table[subject.vector_name].chunks]
    matrix = values[0] if len(values) == 1 else np.concatenate(values)
    return table, matrix.reshape(len(table), -1)


def _with_matrix(frame: Any, subject: Subject) -> Framed:
    vectors = frame[subject.vector_name]
    is_fixed = hasattr(vectors.dtype, "size")
    return frame, (vectors if is_fixed else vectors.list.to_array(subject.dim)).to_numpy()


def frame_differs(result: Framed, subject: Subject) -> str | None:
    frame, matrix = result
    if not subject.key_name:
        return disagreement((None, matrix), subject)
    keys = frame[subject.key_name]
    keys = keys.to_pylist() if hasattr(keys, "to_pylist") else keys.to_list()
    return disagreement((list(map(str, keys)), matrix), subject)
