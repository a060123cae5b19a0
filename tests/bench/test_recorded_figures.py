"""The runner of the recorded figures, and the pages that it writes."""

import json
import subprocess
import sys

from scripts.benchmarks import pages
from scripts.benchmarks.rows import write_documents
from vecconv.bench.loaders import loaders_for


def test_a_section_is_measured_and_recorded(tmp_path):
    flags = ["--scale", "0.001", "--runs", "1", "--results", tmp_path / "results.json"]
    command = [sys.executable, "-m", "scripts.benchmarks", "store", "search", *flags]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pages.ROOT)
    assert done.returncode == 0, done.stderr
    lines = json.loads((tmp_path / "results.json").read_text())["store"]["tables"]["store"]["lines"]
    assert [line["vecconv"]["status"] for line in lines] == ["ok"] * 5
    assert "| 20 queries by cosine | `faiss.IndexFlatIP` |" in done.stdout


def test_the_pages_say_what_the_results_file_does():
    for page, text in pages.written(json.loads(pages.RESULTS.read_text("utf-8"))).items():
        assert page.read_text("utf-8") == text, "run: python -m scripts.benchmarks --pages"


def test_the_headline_has_the_fastest_peer_and_the_worst_loss(monkeypatch):
    def line(job, peer, *seconds):
        theirs = {"seconds": seconds, "peak_bytes": 1, "status": "ok"}
        return {"job": job, "peer": peer, "theirs": theirs, "vecconv": theirs | {"seconds": [1]}}

    monkeypatch.setattr(pages, "_HEADLINES", {"load": "load it"})
    lines = [line("load", "once lucky", 1, 5, 5), line("load", "steady", 2, 2, 2)]
    lines += [line("save", "a", 0.5), line("diff", "b", 0.8)]
    assert pages._headline({"rows": {"lines": lines}})[2:] == [
        "| load it | steady | 2.00 s | 1.00 s | 2.00x |",
        "| save | a | 500 ms | 1.00 s | 0.50x |",
    ]


def test_the_peers_of_rows_with_columns_agree_with_vecconv(tmp_path):
    timed = []
    for suffix in ("jsonl", "csv", "parquet"):
        subject = write_documents(tmp_path / f"rows.{suffix}", 30, dim=8)
        for loader in loaders_for(subject, with_peers=True):
            if loader.role == "peer":
                frame, matrix = result = loader.run(loader.prepare(subject))
                assert loader.check(result, subject) is None
                assert loader.check((frame, -matrix), subject).startswith("other values")
                assert "page" in str(frame.schema)
                timed.append((suffix, loader.name))
    assert timed == [
        ("jsonl", "polars"),
        ("csv", "polars"),
        ("parquet", "polars"),
        ("parquet", "pyarrow"),
    ]
