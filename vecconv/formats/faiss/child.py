"""The process in which FAISS reads an index. Its argument is the size of the index.

The index comes on stdin. Stdout gets a line of JSON, then any ids, then the vectors.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from vecconv.core.errors import VecconvError
from vecconv.core.limits import BATCH_BYTES
from vecconv.formats.faiss.contents import IndexContents, contents_of
from vecconv.formats.faiss.header import index_header
from vecconv.formats.faiss.ids import ID_TYPE
from vecconv.formats.faiss.library import faiss, said_by

_LISTS_IN_ANOTHER_FILE = b"ilod"
_SPARE_BYTES = 512 << 20


def main(size: int, output: BinaryIO) -> None:
    problem = "the index is cut short or damaged, or from a newer FAISS"
    with ExitStack() as limits:
        try:
            faiss()
            limits.enter_context(_limit("RLIMIT_CORE", 0))
            limits.enter_context(_limit("RLIMIT_AS", _address_space(8 * size + _SPARE_BYTES)))
            index = _read(size)
            problem = "FAISS cannot give back the vectors of this index"
            contents = contents_of(index)
            contents.rows(0, min(1, index.ntotal))
        except VecconvError as error:
            output.write(orjson.dumps({"problem": str(error), "said": ""}) + b"\n")
        except (RuntimeError, MemoryError, ValueError, IndexError) as error:
            output.write(orjson.dumps({"problem": problem, "said": said_by(error)}) + b"\n")
        else:
            _send(index, contents, output)


def _read(size: int) -> Any:
    library, stdin, refusals = faiss(), sys.stdin.buffer, []
    head = stdin.read(64)
    header = index_header(head)
    assert header is not None

    def read(count: int) -> bytes:
        nonlocal head
        data, head = head[:count], head[count:]
        data += stdin.read(count - len(data))
        # FAISS asks for the four bytes that name a part by themselves.
        if data == _LISTS_IN_ANOTHER_FILE:
            refusals.append(
                "this index keeps its vectors in another file (OnDiskInvertedLists), and a path "
                "inside an index is never followed; if you trust it, load it with FAISS, copy the "
                "lists into an ArrayInvertedLists, and write it again"
            )
        return b"" if refusals else data

    if limit_vectors := getattr(library, "set_deserialization_vector_byte_limit", None):
        limit_vectors(8 * size + _SPARE_BYTES // 8)
    # Tables that only a search needs, and that can be far larger than the file.
    tables = "IO_FLAG_PQ_SKIP_SDC_TABLE", "IO_FLAG_SKIP_PRECOMPUTE_TABLE"
    flags = sum(getattr(library, name, 0) for name in tables)
    read_index = library.read_index_binary if header.is_binary else library.read_index
    try:
        with _limit("RLIMIT_NOFILE", 0), _limit("RLIMIT_CPU", 30 + (size >> 20)):
            index = read_index(library.PyCallbackIOReader(read), flags)
    finally:
        if refusals:
            raise VecconvError(refusals[0])
    if head or stdin.read(1):
        raise VecconvError("the file goes on past the end of the index; it is damaged")
    if (index.ntotal, index.d) != (header.rows, header.dim * (8 if header.is_binary else 1)):
        raise VecconvError("the index is damaged: its counts of rows and values disagree")
    return index


def _send(index: Any, contents: IndexContents, output: BinaryIO) -> None:
    found = {"has_ids": contents.ids is not None, "loss": contents.loss, "metric": contents.metric}
    output.write(orjson.dumps(found) + b"\n")
    output.flush()
    if contents.ids is not None:
        output.write(contents.ids.astype(ID_TYPE, copy=False).data)
    for start in range(0, index.ntotal, step := max(1, BATCH_BYTES // (4 * index.d))):
        output.write(contents.rows(start, min(step, index.ntotal - start)).data)


def _address_space(more: int) -> int | None:
    """What the process has now and `more`, where the system tells."""
    with suppress(OSError):
        return (
            int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGESIZE") + more
        )
    return None


@contextmanager
def _limit(name: str, value: int | None) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32" and value is not None:
            import resource

            soft, hard = resource.getrlimit(kind := getattr(resource, name))
            if soft == resource.RLIM_INFINITY or value < soft:
                resource.setrlimit(kind, (value, hard))
                stack.callback(resource.setrlimit, kind, (soft, hard))
        yield


if __name__ == "__main__":
    with open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # what FAISS prints must not get among the vectors
        main(int(sys.argv[1]), replies)
