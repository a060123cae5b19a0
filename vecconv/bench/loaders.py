"""The table of what is timed. A new loader or format is one more entry in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from vecconv.api.load import load
from vecconv.api.table import Table
from vecconv.bench import article, peers, row_peers
from vecconv.bench.agreement import disagreement
from vecconv.bench.subjects import Subject
from vecconv.formats.registry import all_formats


def _as_it_is(subject: Subject) -> Subject:
    return subject


@dataclass(frozen=True)
class Loader:
    """It is sent to another process, so its functions must be importable by name."""

    name: str
    role: Literal["article", "vecconv", "peer"]
    returns: str
    run: Callable[[Any], Any]
    """What is timed. It is given what `prepare` returns."""
    formats: tuple[str, ...] | None = None
    """None for all."""
    needs: tuple[str, ...] = ()
    """The facts of a Subject that must be true."""
    imports: tuple[str, ...] = ()
    """Modules to import before the clock starts. They must be installed."""
    prepare: Callable[[Subject], Any] = _as_it_is
    check: Callable[[Any, Subject], str | None] = disagreement
    files: tuple[Path, ...] = ()
    """What it reads, if that is not the subject's own file."""

    @property
    def installed(self) -> bool:
        return all(find_spec(module.partition(".")[0]) for module in self.imports)

    def applies_to(self, subject: Subject) -> bool:
        known = self.formats is None or subject.format in self.formats
        return known and all(getattr(subject, fact) for fact in self.needs)


def _with_registry(subject: Subject) -> Subject:
    all_formats()
    return subject


def _load(subject: Subject) -> Table:
    return load(subject.path)


def _load_dict(subject: Subject) -> dict[str, list[float]]:
    return load(subject.path).to_dict()


_MATRIX = "a float32 matrix, keys"
_LISTS = "a dict of lists"
_TEXT = ("word2vec", "glove", "tab-text", "matrix")
_HEADED = ("plain", "has_header")
_SPACED = ("plain", "spaced")

ours = partial(
    Loader, role="vecconv", imports=("concurrent.futures.thread",), prepare=_with_registry
)
_article = partial(Loader, "article", "article")
_FRAME = "a matrix, its own table"
_ON_ROWS: dict[str, Any] = {"needs": ("plain", "vector_name"), "check": row_peers.frame_differs}
_polars: Any = partial(Loader, "polars", "peer", _FRAME, imports=("polars",), **_ON_ROWS)

VECCONV = ours("vecconv", returns="a matrix, keys", run=_load)
TO_DICT = ours("to_dict", returns=_LISTS, run=_load_dict, needs=("has_keys",))

LOADERS = (
    VECCONV,
    TO_DICT,
    _article(
        _LISTS,
        article.load_text,
        ("tab-text",),
        (*_HEADED, "spaced"),
        check=partial(disagreement, tolerance=0.00051),  # it rounds to 3 decimals
    ),
    _article(_LISTS, article.load_line_json, ("jsonl",), _HEADED),
    _article(_LISTS, article.load_whole_json, ("json",), _HEADED),
    _article("a float64 matrix", article.load_matrix, ("matrix",), (*_HEADED, "spaced")),
    _article("a dict of tuples", article.load_packed, ("packed",), _HEADED),
    Loader(
        "gensim",
        "peer",
        _MATRIX,
        peers.load_gensim,
        ("word2vec", "glove"),
        _SPACED,
        ("gensim.models",),
    ),
    Loader(
        "gensim", "peer", _MATRIX, peers.load_gensim, ("word2vec-bin",), _HEADED, ("gensim.models",)
    ),
    Loader("polars", "peer", _MATRIX, peers.load_polars, _TEXT, _SPACED, ("polars",)),
    Loader(
        "pyarrow",
        "peer",
        _MATRIX,
        peers.load_pyarrow,
        _TEXT,
        _SPACED,
        ("pyarrow.compute", "pyarrow.csv"),
    ),
    Loader("orjson", "peer", _MATRIX, peers.load_orjson, ("jsonl", "json"), ("plain",)),
    _polars(row_peers.polars_records, ("records",), prepare=row_peers.with_json_schema),
    _polars(row_peers.polars_csv, ("csv",), prepare=row_peers.with_csv_schema),
    _polars(row_peers.polars_parquet, ("parquet",)),
    _polars(row_peers.polars_arrow, ("arrow",)),
    Loader(
        "pyarrow",
        "peer",
        _FRAME,
        row_peers.pyarrow_parquet,
        ("parquet",),
        imports=("pyarrow.parquet",),
        **_ON_ROWS,
    ),
)


def loaders_for(subject: Subject, *, with_peers: bool) -> list[Loader]:
    wanted = (loader for loader in LOADERS if with_peers or loader.role != "peer")
    return [loader for loader in wanted if loader.applies_to(subject) and loader.installed]


def missing_peers() -> list[str]:
    return sorted({loader.name for loader in LOADERS if not loader.installed})
