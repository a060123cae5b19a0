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
from tests.docs.sample_tables import (
    IDS,
    LANGS,
    OTHER_WORD_VECTORS,
    QUERIES,
    QUESTIONS,
    TEXTS,
    TOPICS,
    VECTORS,
    WORD_VECTORS,
    WORDS,
)
from tests.formats.test_fasttext import model as fasttext_model

COLUMNS = {"text": TEXTS, "lang": LANGS}
RECORDS = [
    {"id": key, "embedding": vector, "text": text, "lang": lang}
    for key, vector, text, lang in zip(IDS, VECTORS.tolist(), TEXTS, LANGS, strict=True)
]


def table(vectors=VECTORS, keys=IDS, **options):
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
    texts = ["Invoices are sent every Monday.", *TEXTS[1:38], "Returns by post are free."]
    columns = {"text": texts, "lang": [*LANGS[:38], "en"]}
    table(VECTORS[:39], [*IDS[:38], "returns-11"], columns=columns)(path)


def model_folder(path):
    path.mkdir()
    table(WORD_VECTORS, None, vector_name="word_embeddings.weight")(path / "model.safetensors")
    lines(*WORDS)(path / "vocab.txt")


def shards(path):
    table(columns=COLUMNS, format="parquet", shard_rows=10)(f"{path}/")


def matrix_with_texts(path):
    path.mkdir()
    np.save(path / "embeddings.npy", VECTORS)
    lines(json.dumps(IDS))(path / "ids.json")
    lines(json.dumps(TEXTS))(path / "texts.json")


def two_collections(path):
    table(columns=COLUMNS, collection_name="docs")(path)
    table(WORD_VECTORS, WORDS, collection_name="words")(path)


def files_to_time(path):
    path.mkdir()
    SAMPLES["in.vec"](path / "in.vec")


def glove_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        for dim in (50, 300):
            archive.writestr(f"glove.6B.{dim}d.txt", f"king{' 0.5' * dim}\n")


def from_the_clone(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).parents[2] / path, path)


SAMPLES = {
    "vectors.txt": table(WORD_VECTORS, WORDS),
    "in.vec": table(WORD_VECTORS, WORDS),
    "other.vec": table(OTHER_WORD_VECTORS, WORDS),
    "queries.fvecs": table(QUERIES, None),
    "docs.parquet": table(columns=COLUMNS),
    "chunks.jsonl": lines(*map(json.dumps, RECORDS)),
    "embeddings.pkl": lambda path: path.write_bytes(
        pickle.dumps(dict(zip(WORDS, WORD_VECTORS, strict=True)))
    ),
    "cc.en.300.bin": lambda path: path.write_bytes(fasttext_model()),
    "bert-base-uncased": model_folder,
    "glove.6B.zip": glove_zip,
    "chroma_db": chroma,
    "langchain_db": langchain_chroma,
    "edited.parquet": edited,
    "shards": shards,
    "export": matrix_with_texts,
    "shop.duckdb": two_collections,
    "my-folder": files_to_time,
    "topics.csv": lines("id,topic", *sorted(map(",".join, zip(IDS, TOPICS, strict=True)))),
    "words.txt": lines("<pad>", "woman", "King", "unheard"),
    "questions.jsonl": lines(
        *(json.dumps({"id": n, "text": text}) for n, text in enumerate(QUESTIONS))
    ),
    "qrels.tsv": lines(*(f"{n}\t{key}\t1" for n, key in enumerate(QUESTIONS.values()))),
    "wordsim.tsv": lines(
        "king\tqueen\t9", "cat\tdog\t8", "sea\tlake\t7", "sea\tship\t6", "oak\tpiano\t1"
    ),
    "analogies.txt": lines(": family", "man king woman queen", "boy girl son daughter"),
    "bench_data/words.vec": from_the_clone,
}


def make_named_in(example):
    for path in map(Path, re.findall(r"[\w./-]+", example)):
        if path.as_posix() in SAMPLES and not path.exists():
            SAMPLES[path.as_posix()](path)
