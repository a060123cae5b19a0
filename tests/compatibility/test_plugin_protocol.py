"""A plugin that carries columns, written only with what docs/contributing.md shows."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table
from vecconv.formats.registry import plugin_formats
from vecconv.plugin import Batch, Fit, Format, Reading, Schema

COLUMNS = {"text": ["a", None, "c"], "page": [1, 2, 3], "tags": [["x"], [], None]}


class Rows(Format):
    name = "rows"
    description = "a line of JSON for the header, and one for each row"
    suffixes = (".rows",)
    holds_columns = holds_metadata = True

    def needs_row_count(self, options):
        return True

    def sniff(self, source, options):
        return Fit.CERTAIN if source.peek(5) == b"ROWS " else Fit.NO

    def read(self, source, options):
        lines = source.open()
        _, dim, names, metadata = json.loads(lines.readline()[5:])
        schema = Schema(dim, np.dtype("f4"), has_keys=True, columns=tuple(names), metadata=metadata)

        def batches():
            while some := [json.loads(line) for line in lines.readlines(40)]:
                keys, values, *cells = map(list, zip(*some, strict=True))
                block = np.array(values, schema.dtype)
                # A column may be a list or an array.
                cells = [np.array(c) if type(c[0]) is int else c for c in cells]
                yield Batch(block, keys, dict(zip(names, cells, strict=True)))

        return Reading(schema, batches())

    def write(self, sink, schema, batches, options):
        header = [schema.rows, schema.dim, schema.columns, dict(schema.metadata)]
        sink.stream.write(b"ROWS " + json.dumps(header).encode() + b"\n")
        for batch in batches:
            for row, key in enumerate(batch.keys):
                cells = [batch.columns[name][row] for name in schema.columns]
                line = json.dumps([key, batch.vectors[row].tolist(), *cells], default=int)
                sink.stream.write(line.encode() + b"\n")


@pytest.fixture
def rows(monkeypatch, tmp_path):
    monkeypatch.setitem(plugin_formats(), "rows", Rows())
    table = pa.table({"id": KEYS, "embedding": list(VALUES), **COLUMNS}, metadata={"model": "m"})
    pq.write_table(table, tmp_path / "in.parquet")
    vecconv.convert(tmp_path / "in.parquet", tmp_path / "a.rows", verify=True)
    return tmp_path / "a.rows"


def columns_of(path, **options):
    batches = list(vecconv.batches(path, **options))
    return {name: [v for b in batches for v in b.columns[name]] for name in batches[0].columns}


def test_it_is_detected_and_read(rows):
    assert_table(vecconv.load(rows))
    assert (columns_of(rows), vecconv.load(rows).metadata) == (COLUMNS, {"model": "m"})


def test_its_columns_pass_through_steps_and_other_formats(rows, tmp_path):
    vecconv.convert(rows, tmp_path / "out.parquet", select=KEYS[::-1], normalize=True)
    backwards = {name: values[::-1] for name, values in COLUMNS.items()}
    assert pq.read_table(tmp_path / "out.parquet", columns=list(COLUMNS)).to_pydict() == backwards
    vecconv.convert(rows, tmp_path / "out.jsonl", duplicates="last")
    assert vecconv.load(tmp_path / "out.jsonl").metadata == {"model": "m"}
    vecconv.convert(tmp_path / "out.jsonl", tmp_path / "b.rows", keep="tags,page")
    assert columns_of(tmp_path / "b.rows") == {name: COLUMNS[name] for name in ("tags", "page")}
