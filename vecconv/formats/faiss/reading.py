"""Reading an index. The library may crash on a damaged one, so it runs in a child process."""

import os
import shutil
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from importlib.util import find_spec
from typing import IO, Any

import numpy as np
import orjson

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import VecconvError, os_errors, show
from vecconv.core.extras import import_extra
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.faiss.flat import read_flat
from vecconv.formats.faiss.header import IndexHeader, index_header
from vecconv.formats.faiss.ids import ID_TYPE, keys_of, with_ids
from vecconv.formats.support.dense.layout import is_believable
from vecconv.formats.support.dense.rows import as_bytes
from vecconv.formats.support.scanning import check_dim

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_LONGEST_REPLY = 1 << 16


def read_index(source: Source, options: ReadOptions) -> Reading:
    if (header := index_header(source.peek(64))) is None:
        problem = f"expected the usual header of a FAISS index, found {source.peek(24)!r}"
        raise source.error(f"{problem}; it is damaged, or of a kind that is not read")
    check_dim(source, header.dim, "header (byte 4)")
    if flat := read_flat(source, header, options):
        return flat
    if "faiss" not in sys.modules and find_spec("faiss") is None:
        import_extra("faiss", "faiss", "an index that is not flat")
    # Once started, the generator ends its child when it is closed or dropped.
    stages = _from_child(source, header)
    return Reading(next(stages), stages, header.rows)


def _from_child(source: Source, header: IndexHeader) -> Generator[Any, None, None]:
    """The schema, and then the batches."""
    command = [sys.executable, "-P", "-m", "vecconv.formats.faiss.child", str(source.size)]
    environment = {**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with os_errors(source.name, "start a process to read the index"):
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
        )
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        # A child that stops early says why in its reply.
        with suppress(OSError), closing(child.stdin):
            shutil.copyfileobj(source.open(), child.stdin, 1 << 20)
        yield (schema := _schema(source, header, child.stdout.readline(_LONGEST_REPLY)))
        yield from _batches(source, schema, child.stdout)
    finally:
        child.kill()
        child.stdout.close()
        child.wait()


def _schema(source: Source, header: IndexHeader, reply: bytes) -> Schema:
    if not reply.endswith(b"\n"):
        raise _crashed(source)
    found = orjson.loads(reply)
    if "problem" in found:
        said = f" ({show(found['said'], 200)})" if found["said"] else ""
        raise source.error(found["problem"] + said)
    if found["loss"]:
        source.notes.warn(
            f"the index does not keep its vectors exactly ({found['loss']}), so the values are "
            "approximate"
        )
    dtype = np.dtype(np.uint8 if header.is_binary else np.float32)
    certain = is_believable(header.rows * header.dim * dtype.itemsize, source)
    bits = 8 * header.dim if header.is_binary else None
    schema = Schema(
        header.dim, dtype, False, header.rows, certain, metric=found["metric"], bits=bits
    )
    return with_ids(schema) if found["has_ids"] else schema


def _batches(source: Source, schema: Schema, pipe: IO[bytes]) -> Iterator[Batch]:
    def filled(block: Array) -> Array:
        if pipe.readinto(as_bytes(block)) < block.nbytes:  # type: ignore[attr-defined]
            raise _crashed(source)
        return block

    rows = schema.rows or 0
    ids = filled(np.empty(rows, ID_TYPE)) if schema.has_keys else None
    for start in range(0, rows, step := schema.batch_rows):
        block = filled(source.allocate((min(step, rows - start), schema.dim), schema.dtype))
        source.progress = (start + len(block)) / rows
        yield Batch(block, None if ids is None else keys_of(ids[start : start + step]))


def _crashed(source: Source) -> VecconvError:
    return source.error(
        "FAISS crashed on this index; it is damaged, too large for the memory, or of a kind that "
        "the installed version cannot decode"
    )
