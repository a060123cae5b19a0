"""The published comparison: its shape, its files, its seconds and its five loaders.

The loaders are written from the article's description, with nothing added that would slow them.
"""

import json
import struct

import numpy as np

from vecconv.bench.subjects import Subject
from vecconv.core.batch import Array

# python读取大词向量文件 (Reading large word-vector files in Python, 2020)
URL = "https://ancii.com/aeazgujn7"

ROWS, DIM = 100_000, 768
DECIMALS = 3

# As the article gives them; it names neither hardware nor versions.
PUBLISHED_SECONDS = {"tab-text": 63, "jsonl": 19, "json": 15, "matrix": 49, "packed": 9}

SUFFIXES = {
    "tab-text": "",
    "jsonl": ".json",
    "json": ".json2",
    "matrix": ".onlyvec",
    "packed": ".bin2",
}


def file_name(format: str, rows: int) -> str:
    return f"vocal.vec.{rows}{SUFFIXES.get(format, '.' + format)}"


def load_text(subject: Subject) -> dict[str, list[float]]:
    table = {}
    with subject.path.open(encoding="utf-8", newline="\n") as file:
        for line in file:
            key, tab, values = line.partition("\t")
            if tab:
                table[key] = [round(float(value), 3) for value in values.split()]
    return table


def load_line_json(subject: Subject) -> dict[str, list[float]]:
    table: dict[str, list[float]] = {}
    with subject.path.open(encoding="utf-8", newline="\n") as file:
        file.readline()
        for line in file:
            table.update(json.loads(line))
    return table


def load_whole_json(subject: Subject) -> dict[str, list[float]]:
    with subject.path.open(encoding="utf-8", newline="\n") as file:
        file.readline()
        table: dict[str, list[float]] = json.loads(file.read())
    return table


def load_matrix(subject: Subject) -> Array:
    return np.loadtxt(subject.path, dtype=float, skiprows=1, ndmin=2)


def load_packed(subject: Subject) -> dict[str, tuple[float, ...]]:
    table = {}
    with subject.path.open("rb") as file:
        rows, dim = struct.unpack("<ii", file.read(8))
        row = struct.Struct(f"<{dim}f")
        for _ in range(rows):
            key = file.read(int.from_bytes(file.read(4), "little")).decode()
            table[key] = row.unpack(file.read(row.size))
    return table
