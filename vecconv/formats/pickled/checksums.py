"""The CRC-32 that a zip has for each of PyTorch's storages."""

from collections.abc import Iterable, Iterator

from zlib_ng.zlib_ng import crc32

from vecconv.core.batch import Batch
from vecconv.core.limits import BATCH_BYTES
from vecconv.formats.pickled.values import Blob
from vecconv.formats.support.dense.rows import as_bytes


def verify(blob: Blob) -> None:
    """Reads it whole, once."""
    if blob.checksum is None:
        return
    found, buffer = 0, memoryview(bytearray(min(blob.size, BATCH_BYTES // 4)))
    for start in range(0, blob.size, len(buffer) or 1):
        blob.read_into(start, piece := buffer[: blob.size - start])
        found = crc32(piece, found)
    _compare(blob, found)


def verified(blob: Blob, batches: Iterable[Batch]) -> Iterator[Batch]:
    """For batches that are its very bytes, which spares reading them twice."""
    found = size = 0
    for batch in batches:
        if blob.checksum is not None:
            found, size = crc32(as_bytes(batch.vectors), found), size + batch.vectors.nbytes
            if size == blob.size:
                _compare(blob, found)
        yield batch


def _compare(blob: Blob, found: int) -> None:
    if found != blob.checksum:
        problem = f"expected the CRC-32 {blob.checksum:08x}, found {found:08x}; the file is damaged"
        raise blob.source.error(problem, f"byte {blob.offset}")
    blob.checksum = None
