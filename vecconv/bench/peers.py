"""Other libraries, each used the fastest way found to get keys and a C-contiguous float32 matrix.

They are told the width and whether there is a header, which vecconv has to find out on the clock.
"""

import struct
from collections.abc import Iterable, Sequence

import numpy as np
import orjson

from vecconv.bench.subjects import Subject
from vecconv.core.batch import Array

Keyed = tuple[Sequence[str] | None, Array]


def load_gensim(subject: Subject) -> Keyed:
    from gensim.models import KeyedVectors

    model = KeyedVectors.load_word2vec_format(
        str(subject.path), binary=subject.format == "word2vec-bin", no_header=not subject.has_header
    )
    return model.index_to_key, model.vectors


def _columns(subject: Subject) -> tuple[list[str], list[str], list[str]]:
    """The key column, the values and the blank column after them, with lines split on spaces.

    A CSV reader takes one separator, so `key TAB value` arrives as one field, to be split later.
    """
    values = [f"v{column}" for column in range(subject.format == "tab-text", subject.dim or 0)]
    with subject.path.open("rb") as file:
        first_row = [file.readline() for _ in range(1 + subject.has_header)][-1]
    # fastText ends each row with a space.
    blank = ["blank"] if first_row.rstrip(b"\r\n").endswith(b" ") else []
    return [] if subject.format == "matrix" else ["key"], values, blank


def load_polars(subject: Subject) -> Keyed:
    import polars as pl

    text, values, blank = _columns(subject)
    frame = pl.read_csv(
        subject.path,
        has_header=False,
        skip_lines=int(subject.has_header),
        separator=" ",
        quote_char=None,
        schema=dict.fromkeys(text, pl.String) | dict.fromkeys(values + blank, pl.Float32),
        glob=False,
    )
    if subject.format == "tab-text":
        parts = frame["key"].str.split_exact("\t", 1).struct.unnest()
        frame = frame.with_columns(key=parts[:, 0], v0=parts[:, 1].cast(pl.Float32))
        values = ["v0", *values]
    return frame["key"].to_list() if text else None, frame[values].to_numpy(order="c")


def load_pyarrow(subject: Subject) -> Keyed:
    import pyarrow as pa
    from pyarrow import compute, csv

    text, values, blank = _columns(subject)
    table = csv.read_csv(
        subject.path,
        # The default block of 1 MB holds too few wide rows to pay for its columns.
        csv.ReadOptions(
            column_names=text + values + blank,
            skip_rows=int(subject.has_header),
            block_size=16 << 20,
        ),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(text, pa.string()) | dict.fromkeys(values, pa.float32()),
            null_values=[],
        ),
    )
    keys = table["key"] if text else None
    table = table.select(values)
    if subject.format == "tab-text":
        parts = compute.split_pattern(keys, "\t")
        keys = compute.list_element(parts, 0)
        table = table.add_column(0, "v0", compute.list_element(parts, 1).cast(pa.float32()))
    matrix, start = np.empty(table.shape, np.float32), 0
    for batch in table.to_batches():
        matrix[start : start + len(batch)] = batch.to_tensor(row_major=True).to_numpy()
        start += len(batch)
    return None if keys is None else keys.to_pylist(), matrix


def load_orjson(subject: Subject) -> Keyed:
    # `struct` turns a list into float32 faster than NumPy does.
    pack = struct.Struct(f"{subject.dim}f").pack
    keys, matrix = [], bytearray()
    with subject.path.open("rb", buffering=1 << 20) as file:
        if subject.has_header:
            file.readline()
        documents: Iterable[bytes] = file if subject.format == "jsonl" else [file.read()]
        for document in documents:
            for key, values in orjson.loads(document).items():
                keys.append(key)
                matrix += pack(*values)
    return keys, np.frombuffer(matrix, np.float32).reshape(len(keys), -1)
