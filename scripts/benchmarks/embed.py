"""`--embed` from file to file, beside `encode` on the whole list. Both are CPU time."""

import json
import time
from importlib.util import find_spec

import numpy as np

import vecconv
from scripts.benchmarks.comparing import Bench, Timing, timed_cell
from vecconv.embedding.model import open_model

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = ["the", "quick", "table", "holds", "vectors", "of", "many", "embedded", "paragraphs"]


def measure(bench: Bench) -> None:
    if not find_spec("sentence_transformers"):
        return
    from sentence_transformers import SentenceTransformer

    random = np.random.default_rng(0)
    lengths = random.lognormal(3.5, 0.7, bench.rows(1000)).astype(int) + 5
    texts = [" ".join(random.choice(WORDS, length)) for length in lengths]
    source, target = bench.folder / "texts.jsonl", bench.folder / "out.vecl"
    source.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (model := SentenceTransformer(MODEL)).encode(texts[:32])
    open_model(MODEL).embed(texts[:32], "")
    jobs = {
        "vecconv": lambda: vecconv.convert(source, target, embed=MODEL, overwrite=True),
        "`encode`": lambda: model.encode(texts),
    }
    cells = {name: timed_cell(name) for name in jobs}
    for name, job in [*jobs.items()] * bench.runs:
        started = time.process_time()
        job()
        cells[name].samples.append(Timing(time.process_time() - started, None))
    bench.note("embed", f"{len(texts):,} texts, CPU time", *cells.values())
