"""A move for each framework, beside one with `--framework none`, from Parquet.

Plain rows get the framework's layout, and the framework's own rows keep it. The yardstick for
those is a file with the same cells under names that show no framework, as it has as many bytes.
PostgreSQL is measured if VECCONV_TEST_POSTGRES names a server.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import orjson

import vecconv
from scripts.benchmarks.comparing import Bench
from scripts.benchmarks.database_clients import NAME, SERVER
from scripts.benchmarks.databases import sample_rows


def _node(key: str, page: int) -> str:
    """With the fields of LlamaIndex's `TextNode`, after a splitter has linked it."""
    metadata = {"page": page}
    link = {"node_id": key, "node_type": "1", "metadata": metadata, "hash": "0" * 64}
    node = {"id_": key, "embedding": None, "metadata": metadata}
    node |= {"excluded_embed_metadata_keys": [], "excluded_llm_metadata_keys": []}
    node |= {"relationships": dict.fromkeys("123", link | {"class_name": "RelatedNodeInfo"})}
    node |= {"metadata_template": "{key}: {value}", "metadata_separator": "\n", "text": ""}
    node |= {"mimetype": "text/plain", "start_char_idx": 0, "end_char_idx": 200}
    node |= {"text_template": "{metadata_str}\n\n{content}", "class_name": "TextNode"}
    return orjson.dumps(node).decode()


def _write_sources(folder: Path, count: int) -> None:
    rows = sample_rows(count)
    unit = rows.vectors / np.linalg.norm(rows.vectors, axis=1, keepdims=True)
    nodes = list(map(_node, rows.keys, rows.columns["page"].to_pylist()))
    files = {"plain": {}, "nodes": {"_node_content": nodes}, "unmarked": {"node": nodes}}
    for name, more in files.items():
        columns = rows.columns | more
        vecconv.save(folder / f"{name}.parquet", unit, rows.keys, columns=columns, overwrite=True)


@contextmanager
def _database() -> Iterator[str]:
    """One of its own, as the frameworks' tables have fixed names."""
    import psycopg

    with psycopg.connect(SERVER, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {NAME}_frameworks")
        try:
            yield urlsplit(SERVER)._replace(path=f"/{NAME}_frameworks").geturl()
        finally:
            connection.execute(f"DROP DATABASE {NAME}_frameworks")


def _move(folder: Path, store: str, url: str | None, source: str, framework: str) -> None:
    target = url or Path(tempfile.mkdtemp(dir=folder)) / "out"
    options = {"target_format": store, "collection_name": f"{source}_{framework}"}
    vecconv.convert(
        folder / f"{source}.parquet", target, framework=framework, overwrite=True, **options
    )


def _measure(bench: Bench, store: str, url: str | None = None) -> None:
    folder, rows = Path(tempfile.mkdtemp(dir=bench.folder)), bench.rows(10_000)
    move = partial(_move, folder, store, url)
    jobs = {
        "plain": partial(move, "plain", "none"),
        "unmarked": partial(move, "unmarked", "none"),
        "plain rows for LangChain": partial(move, "plain", "langchain"),
        "plain rows for LlamaIndex": partial(move, "plain", "llamaindex"),
        "nodes for LlamaIndex": partial(move, "nodes", "llamaindex"),
    }
    _write_sources(folder, 10)
    bench.in_turns(jobs, 1)  # so that none pays for the imports
    _write_sources(folder, rows)
    cells = bench.in_turns(jobs, bench.runs)
    plain, unmarked = cells.pop("plain"), cells.pop("unmarked")
    for (job, mine), peer in zip(cells.items(), (plain, plain, unmarked), strict=True):
        bench.note("frameworks", f"{rows:,} {job} in `{store}`", mine, peer, "`--framework none`")


def measure(bench: Bench) -> None:
    _measure(bench, "qdrant")
    _measure(bench, "lance")
    if SERVER:
        with _database() as url:
            _measure(bench, "postgres", url)
