"""The zip that `torch.save` writes: a pickle, and a member for each storage."""

import zipfile
from typing import Any

from vecconv.core.errors import show
from vecconv.core.source import Source
from vecconv.formats.npz.entries import data_offset
from vecconv.formats.pickled.checksums import verify
from vecconv.formats.pickled.machine import Machine
from vecconv.formats.pickled.tensors import TensorCalls
from vecconv.formats.pickled.values import Blob, Budget
from vecconv.streams.compression import damage_named


def load_zip(source: Source, budget: Budget) -> Any:
    with damage_named(source, "zip"):
        archive = zipfile.ZipFile(file := source.open())
    members = {info.filename: info for info in archive.infolist()}
    pickles = [name for name in members if name.partition("/")[2] == "data.pkl"]
    if len(pickles) != 1:
        raise source.error("expected a zip from torch.save, with one data.pkl, but found another")
    folder = pickles[0].removesuffix("data.pkl")

    def member(name: str, size: int | None = None) -> Blob:
        if (info := members.get(folder + name)) is None:
            raise source.error(f"the member {show(folder + name)} is missing; the file is damaged")
        place = f"member {show(info.filename)}"
        if info.compress_type != zipfile.ZIP_STORED:
            remedy = "pack it again without compression, as by 'zip -0 -r'"
            raise source.error(f"it is compressed, which torch.save never does; {remedy}", place)
        with damage_named(source, "zip"):
            start = data_offset(file, info)
        if size not in (None, info.file_size) or start + info.file_size > (source.size or 0):
            expected = f"{info.file_size if size is None else size:,} bytes"
            raise source.error(f"expected {expected}, which it lacks; the file is damaged", place)
        # torch can be told to save without checksums, and then writes 0.
        return Blob(source, start, info.file_size, info.CRC or None)

    is_big = f"{folder}byteorder" in members and member("byteorder").read() == b"big"
    verify(pickle := member("data.pkl"))
    calls = TensorCalls(budget, lambda key, size: member(f"data/{key}", size), "<>"[is_big])
    return Machine(pickle, calls).load()
