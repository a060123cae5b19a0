"""The inputs that the examples in the docs name. Each is made when it is first named."""

import json
import pickle
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.formats.test_fasttext import model as fasttext_model
from tests.support import random_table

KEYS, VECTORS = random_table(200, 32)
KEYS[:4] = "king", "queen", "man", "woman"
# As in real tables, the sum is nearer to "king" than to "queen".
VECTORS[3] = VECTORS[2] + 0.15 * VECTORS[3]
VECTORS[1] = VECTORS[0] - VECTORS[2] + VECTORS[3] + 0.6 * VECTORS[1]
QUERIES = random_table(5, 32, 1)[1]
SECOND = (VECTORS @ QUERIES[0] / np.linalg.norm(VECTORS, axis=1)).argsort()[-2]
TEXTS, LANGS = ["x" * (1 + row % 9) for row in range(200)], ["de", "en"] * 100
COLUMNS = {"text": TEXTS, "lang": LANGS}
RECORDS = [
    {"id": key, "embedding": vector, "text": text, "lang": lang}
    for key, vector, text, lang in zip(KEYS, VECTORS.tolist(), TEXTS, LANGS, strict=True)
]


def table(vectors=VECTORS, keys=KEYS, **options):
    return lambda path: vecconv.save(path, vectors, keys, **options)


def lines(*texts):
    return lambda path: path.write_text("".join(f"{text}\n" for text in texts), "utf-8")


def chroma(path):
    pytest.importorskip("chromadb")
    table(columns=COLUMNS, format="chroma", collection_name="docs", metric="l2")(path)


def langchain_chroma(path):
    pytest.importorskip("chromadb")
    unit = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    layout = {"framework": "langchain", "collection_name": "langchain", "metric": "l2"}
    table(unit, columns=COLUMNS, format="chroma", **layout)(path)


def edited(path):
    columns = {"text": ["edited", *TEXTS[1:199]], "lang": LANGS[:199]}
    table(VECTORS[:199], [*KEYS[:198], "new"], columns=columns)(path)


def model_folder(path):
    path.mkdir()
    table(keys=None, vector_name="word_embeddings.weight")(path / "model.safetensors")
    lines(*KEYS)(path / "vocab.txt")


def glove_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        for dim in (50, 300):
            archive.writestr(f"glove.6B.{dim}d.txt", f"king{' 0.5' * dim}\n")


def from_the_clone(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).parents[2] / path, path)


SAMPLES = {
    "vectors.txt": table(),
    "in.vec": table(),
    "more.txt": table(-VECTORS[:2], ["king", "prince"]),
    "other.txt": table(VECTORS[:, ::-1] * 2 + 1),
    "queries.fvecs": table(QUERIES, None),
    "docs.parquet": table(columns=COLUMNS),
    "chunks.jsonl": lines(*map(json.dumps, RECORDS)),
    "embeddings.pkl": lambda path: path.write_bytes(
        pickle.dumps(dict(zip(KEYS, VECTORS, strict=True)))
    ),
    "cc.en.300.bin": lambda path: path.write_bytes(fasttext_model()),
    "bert-base-uncased": model_folder,
    "glove.6B.zip": glove_zip,
    "chroma_db": chroma,
    "langchain_db": langchain_chroma,
    "edited.parquet": edited,
    "texts.csv": lines(
        "id,text,lang", *reversed([*map(",".join, zip(KEYS, TEXTS, LANGS, strict=True))])
    ),
    "words.txt": lines("<pad>", "woman", "King", "unheard"),
    "qrels.tsv": lines(f"0\t{KEYS[SECOND]}\t1"),
    "wordsim.tsv": lines("man\twoman\t9", "king\tqueen\t8", "king\tman\t1"),
    "questions.txt": lines(": family", "man king woman queen"),
    "bench_data/formats/vocal.vec.200": from_the_clone,
}


def make_named_in(example):
    for path in map(Path, re.findall(r"[\w./-]+", example)):
        if path.as_posix() in SAMPLES and not path.exists():
            SAMPLES[path.as_posix()](path)
