"""The article's five layouts and word2vec's two, beside its loaders and the fastest peers."""

from dataclasses import replace

from scripts.benchmarks.comparing import Bench, writer
from scripts.benchmarks.pages import ROOT
from vecconv.analysis.plots.output import check_plot
from vecconv.api.convert import convert
from vecconv.bench import article, datasets
from vecconv.bench.loaders import loaders_for
from vecconv.bench.machine import describe_machine, machine_text
from vecconv.bench.plot import write_plot
from vecconv.bench.subjects import examine

_NAMES = {
    "tab-text": "text",
    "jsonl": "line-JSON",
    "json": "whole-JSON",
    "matrix": "loadtxt-style text",
    "packed": "packed binary",
    "word2vec": "word2vec text",
    "word2vec-bin": "word2vec binary",
}


def measure(bench: Bench) -> None:
    dataset = datasets.seeded(bench.rows(article.ROWS), article.DIM)
    paths = list(datasets.generate(bench.folder, dataset))[: len(article.SUFFIXES)]
    for name in ("words.vec", "words.w2v"):
        convert(paths[0], bench.folder / name)
        paths.append(bench.folder / name)
    charted = []
    for subject in map(examine, paths):
        is_published, job = subject.format in article.SUFFIXES, f"load {_NAMES[subject.format]}"
        loaders = loaders_for(subject, with_peers=True)
        loaders = [loader for loader in loaders if is_published or loader.name != "to_dict"]
        cells = (row := bench.in_processes(subject, *loaders)).cells
        if is_published:
            charted.append(replace(row, cells=dict(cells)))
            bench.note("published", job, cells["vecconv"], cells["article"], "the article's loader")
        if "to_dict" in cells:
            bench.note("dicts", job, cells["to_dict"], cells["article"], "the article's loader")
        for cell in cells.values():
            if cell.loader.role == "peer":
                bench.note("peers", job, cells["vecconv"], cell)
        if subject.format == "tab-text":
            converting = writer("vecconv", convert, "out.vec")
            bench.compare("converting", "convert text to word2vec text", subject, converting)
        subject.path.unlink()
    if chart := bench.draws and check_plot(ROOT / "docs/load-times.png", overwrite=True):
        write_plot(chart, charted, machine_text(describe_machine()))
