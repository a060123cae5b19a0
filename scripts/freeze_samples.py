"""Write the samples that every later version must read: tests/compatibility/frozen/VERSION.tar.xz.

Run it once for each release, with that release installed, pg_dump on the PATH, and
VECCONV_TEST_POSTGRES naming a server with pgvector. An archive is never written again.

The archive has `given/`, the inputs as pyarrow and json wrote them; the outputs; and
`samples.json`, which lists each output with what its own release knew of it on reading.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import uuid
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa

import vecconv

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT))  # last, so that the installed vecconv is not hidden

from tests.columns import ARROW_ONLY, PLAIN, TYPED  # noqa: E402

KEYS = ["oak", "élm", "山"]
VECTORS = np.random.default_rng(0).standard_normal((3, 12), dtype=np.float32)
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
RESERVED_NAMES = ["rowid", "distance", "k", "vecconv_json", "#tag", "chroma:x", "two words"]
JSON_COLUMNS = {
    "text": ["one", "two words", None],
    "mixed": [1, "1", [True, {"a": None}]],
    "nested": [{"page": 1, "tags": ["a"]}, {}, None],
    "huge": [2**70, -1, None],
    "fraction": [0.1 + 0.2, 1.0715660391465826e-75, None],
    "empty": [[], "", None],
}
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "typed": ("typed.arrow", {"key": "doc_id", "vector": "vec"}),
    "json": ("json.jsonl", {}),
    "keyless": ("keyless.arrow", {}),
    "bits": ("plain.arrow", {"binarize": True}),
    "int8": ("plain.arrow", {"dtype": "int8"}),
    "float16": ("plain.arrow", {"dtype": "float16"}),
    "plain": ("plain.arrow", {}),
}
# A vec0 table holds 16 columns at most.
SLICES = {f"typed{n}": slice(16 * n, 16 * (n + 1)) for n in range(3)}
CASES |= dict.fromkeys(SLICES, CASES["typed"])
_WITH_COLUMNS = ["typed", "json", "keyless", "bits", "int8", "float16"]
_TABLES = ("typed", "json", "keyless", "bits")
FILES = {
    **dict.fromkeys(["vecl", "parquet", "arrow"], _WITH_COLUMNS),
    **dict.fromkeys(["safetensors", "npz", "npy"], ("plain", "bits", "int8", "float16")),
}
STORES = {
    **dict.fromkeys(["lance", "postgres"], (*_TABLES, "float16")),
    "duckdb": _TABLES,
    "sqlite": (*SLICES, *_TABLES[1:]),
    **dict.fromkeys(["chroma", "qdrant"], ("typed", "json", "keyless")),
}
COLUMNS_NOT_HELD = {
    **dict.fromkeys(STORES, ("union", "far_timestamp")),
    **dict.fromkeys(["chroma", "qdrant"], ("union", "far_timestamp", "interval")),
    "duckdb": ("union", "far_timestamp", "interval", "tensor"),
    "parquet": tuple(ARROW_ONLY),
}
METRICS = {"typed": "l2", "typed0": "l2", "json": "cosine", "keyless": "dot"}


def write_given(folder: Path) -> None:
    vectors = pa.FixedSizeListArray.from_arrays(VECTORS.ravel(), VECTORS.shape[1])
    columns = {f"a_{name}": cells for name, cells in (PLAIN | TYPED | ARROW_ONLY).items()}
    columns["a_infinite"] = pa.array([float("inf"), None, -0.0])
    columns |= {name: pa.array([1, 2, 3]) for name in RESERVED_NAMES}
    tables = {
        "typed": {"doc_id": KEYS, "vec": vectors, **columns},
        "plain": {"id": KEYS, "embedding": vectors},
        "keyless": {"embedding": vectors, "page": [1.5, 2.5, 3.5]},
    }
    folder.mkdir()
    for name, fields in tables.items():
        table = pa.table(fields, metadata={"model": "tiny-é", "licence": "CC0"})
        with pa.ipc.new_file(folder / f"{name}.arrow", table.schema) as file:
            file.write_table(table)
    with open(folder / "json.jsonl", "w") as lines:
        for row, key in enumerate([7, 0, 2**40]):
            cells = {name: column[row] for name, column in JSON_COLUMNS.items()}
            print(json.dumps({"id": key, "embedding": VECTORS[row].tolist(), **cells}), file=lines)


def freeze(kind: str, case: str, target: str, url: str | None = None) -> dict[str, Any]:
    given, options = CASES[case]
    options, collection = dict(options), case if kind in STORES else None
    if collection:
        options["collection_name"] = case
        if case in METRICS and (kind, METRICS[case]) != ("sqlite", "dot"):
            options["metric"] = METRICS[case]
        elif kind in ("sqlite", "chroma", "qdrant") and not options.get("binarize"):
            options["metric"] = "cosine"
    if given == "typed.arrow":
        lacking = COLUMNS_NOT_HELD.get(kind, ())
        names = pa.ipc.open_file(f"given/{given}").schema.names[2:][SLICES.get(case, slice(None))]
        if kind not in ("vecl", "chroma", "qdrant"):
            options["keep_names"] = True
        options["keep"] = [name for name in names if name.removeprefix("a_") not in lacking]
    print(kind, case)
    vecconv.convert(f"given/{given}", url or target, target_format=kind, **options)
    table = vecconv.load(url or target, collection=collection)
    schema = table._schema
    facts = ("key_name", "vector_name", "integer_keys", "metric", "bits")
    return {
        **{"kind": kind, "case": case, "given": given, "path": target, "collection": collection},
        "options": {n: options[n] for n in (*CASES[case][1], "keep") if n in options},
        "facts": {name: getattr(schema, name) for name in facts},
        "metadata": dict(schema.metadata),
        "columns": {name: str(schema.column_types.get(name)) for name in schema.columns},
        # JSON's cells that the target could hold only by giving their column one type.
        "retyped": {n: list(table.columns[n]) for n in schema.column_types if case == "json"},
    }


@contextmanager
def new_database() -> Iterator[str]:
    server, name = os.environ["VECCONV_TEST_POSTGRES"], f"frozen_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{server.rpartition('/')[0]}/{name}"
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def write_samples() -> Iterator[dict[str, Any]]:
    for kind, cases in FILES.items():
        for case in cases:
            if (kind, case) not in [("npy", "int8"), ("npz", "int8")]:
                yield freeze(kind, case, f"{case}.{kind}")
    for kind, cases in STORES.items():
        if kind != "postgres":
            path = "lancedb" if kind == "lance" else f"store.{kind}"
            yield from (freeze(kind, case, path) for case in cases)
    with new_database() as url:
        yield from (freeze("postgres", case, "postgres.sql", url) for case in STORES["postgres"])
        flags = ["--no-owner", "--no-privileges", "--inserts"]
        dump = subprocess.check_output(["pg_dump", *flags, url]).decode()
    # Without psql's own commands, any client can load it.
    lines = [line for line in dump.split("\n") if not line.startswith(("\\", "--", "SET trans"))]
    Path("postgres.sql").write_text("\n".join(lines), "utf-8")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    warnings.simplefilter("ignore", vecconv.VecconvWarning)
    archive = ROOT / f"tests/compatibility/frozen/{vecconv.__version__}.tar.xz"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_given(Path("given"))
        Path("samples.json").write_text(json.dumps(list(write_samples()), indent=1))
        with tarfile.open(archive, "x:xz") as frozen:
            frozen.add(".", filter=anonymous)


if __name__ == "__main__":
    main()
