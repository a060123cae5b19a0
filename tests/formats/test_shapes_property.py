"""A table written in each shape, with random names and distracting columns: exact, or refused."""

import base64
import csv
import json
import random
from dataclasses import dataclass

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import any_warnings

KEY_NAMES = ["id", "ID", "_id", "doc_id", "key", "sku", "chunk_id"]
VECTOR_NAMES = ["embedding", "Embedding", "vector", "emb", "values", "text_vec", "features", "v"]
DISTRACTORS = {
    "text": lambda rng: f'some "text", {rng.random():.3f}',
    "lang": lambda rng: rng.choice(["en", "de"]),
    "page": lambda rng: rng.randrange(9),
    "score": lambda rng: round(rng.random(), 3),
    "input_ids": lambda rng: [rng.randrange(30_000) for _ in range(8)],
    "bbox": lambda rng: [round(rng.uniform(0, 600), 1) for _ in range(4)],
    "sort": lambda rng: [round(rng.random(), 3), rng.randrange(99)],
    "meta": lambda rng: {"source": "a.pdf", "span": [rng.randrange(9), 99]},
}


@dataclass
class Sample:
    rng: random.Random
    key: str
    vector: str
    ids: list
    matrix: np.ndarray
    others: dict

    def columns(self, wrap=list):
        vectors = [wrap(row) for row in self.matrix.tolist()]
        columns = [(self.key, self.ids), (self.vector, vectors), *self.others.items()]
        self.rng.shuffle(columns)
        return dict(columns)

    def records(self, wrap=list):
        columns = self.columns(wrap)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def nested(self, value):
        for name in self.rng.sample(["result", "store", "body", "data"], self.rng.randrange(3)):
            value = {"status": "ok", name: value}
        return json.dumps(value, indent=self.rng.choice([None, 2]))


def sample(seed):
    rng = random.Random(seed)
    rows, dim, key = rng.choice([2, 3, 20]), rng.choice([8, 16, 50]), rng.choice(KEY_NAMES)
    numbers = rng.sample(range(100, 10_000), rows)
    # Integers under an unusual name cannot be told from any other column.
    ids = numbers if key in KEY_NAMES[:4] and rng.random() < 0.4 else [f"d{n}-x" for n in numbers]
    matrix = np.random.default_rng(seed).standard_normal((rows, dim), np.float32)
    names = rng.sample(list(DISTRACTORS), rng.randrange(4))
    others = {name: [DISTRACTORS[name](rng) for _ in ids] for name in names}
    return Sample(rng, key, rng.choice(VECTOR_NAMES), ids, matrix, others)


def packed(dtype):
    return lambda row: base64.b64encode(np.array(row, dtype).tobytes()).decode()


WRAPPERS = {
    "plain": list,
    "in_a_list": lambda row: [row],
    "dense_struct": lambda row: {"type": 1, "size": None, "indices": None, "values": row},
    "elements": lambda row: {"list": [{"element": value} for value in row]},
    "base64": packed("<f4"),
    "big_endian": packed(">f4"),
    "float64": packed("<f8"),
}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)


def wide(s, record):
    values = record.pop(s.vector)
    return record | {f"{s.vector}_{place}": value for place, value in enumerate(values)}


def array_for_each_key(s, path):
    with h5py.File(path, "w", track_order=True) as file:
        for key, row in zip(s.ids, s.matrix, strict=True):
            file[str(key)] = row


def by_id(s, value):
    return s.nested({str(record.pop(s.key)): value(record) for record in s.records()})


def bulk(s):
    pairs = (({"index": {"_id": str(record.pop(s.key))}}, record) for record in s.records())
    return lines(line for pair in pairs for line in pair)


def joined_keys(s):
    mark, between = s.rng.choice([": ", ", ", "|,", ",;"])
    rows = zip(s.ids, s.matrix.tolist(), strict=True)
    return "".join(f"{key}{mark}{between.join(map(str, row))}\n" for key, row in rows)


TEXTS = {
    "array": lambda s: s.nested(s.records()),
    "id_to_vector": lambda s: by_id(s, lambda record: record[s.vector]),
    "id_to_record": lambda s: by_id(s, dict),
    "parallel_lists": lambda s: s.nested(s.columns()),
    "bulk": bulk,
    "joined_keys": joined_keys,
    "typed_array": lambda s: lines(s.records(lambda row: dict(enumerate(row)))),
    **{f"records_{n}": lambda s, w=w: lines(s.records(w)) for n, w in WRAPPERS.items()},
}
SHAPES = {
    **{name: lambda s, path, text=text: path.write_text(text(s)) for name, text in TEXTS.items()},
    **{
        f"parquet_{name}": lambda s, path, w=w: pq.write_table(pa.table(s.columns(w)), path)
        for name, w in WRAPPERS.items()
    },
    "csv_list": lambda s, path: write_csv(path, s.records()),
    "csv_base64": lambda s, path: write_csv(path, s.records(packed("<f4"))),
    "csv_wide": lambda s, path: write_csv(path, [wide(s, record) for record in s.records()]),
    "array_for_each_key": array_for_each_key,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_is_read_exactly_or_refused(tmp_path, shape):
    read, seeds = 0, range(40)
    for seed in seeds:
        made = sample(seed)
        SHAPES[shape](made, path := tmp_path / f"in{seed}")
        try:
            with any_warnings():
                table = vecconv.load(path)
        except vecconv.VecconvError:
            continue
        found = dict(zip(table.keys or (), table.vectors.tolist(), strict=False))
        wanted = dict(zip(map(str, made.ids), made.matrix.tolist(), strict=True))
        assert found == wanted, (seed, made.key, made.vector, list(made.others), table)
        read += 1
    # Bytes of another type need --bytes-as. Refusing everything else would be no reading at all.
    assert read == 0 if shape.endswith(("big_endian", "float64")) else read >= len(seeds) / 3
