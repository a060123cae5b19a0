"""A map between spaces as a safetensors file. docs/byte-layouts.md is the specification."""

import hashlib
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import show
from vecconv.core.source import Source
from vecconv.formats.support.safetensors_header import SafetensorsHeader, header_bytes, read_header
from vecconv.numeric.dtypes import little_endian_bytes
from vecconv.numeric.space_map import SpaceMap
from vecconv.streams.inputs import seekable

VERSION = "1"
_VERSION_ENTRY, _METHOD_ENTRY, _CHECKSUM_ENTRY = "vecconv.map", "vecconv.method", "vecconv.sha256"
_AFFINE = {"centre": ("S",), "weight": ("S", "T"), "bias": ("T",)}
_NETWORK = {"hidden_weight": ("S", "H"), "hidden_bias": ("H",), "output_weight": ("H", "T")}
_NOT_A_MAP = "this is not a map; 'vecconv fit' writes one"
_DAMAGED = "the map is damaged; copy it or fit it again"


class Spaces(NamedTuple):
    """What the tables on a map's two sides stated. Each is an entry of the file's metadata."""

    source_model: str | None = None
    target_model: str | None = None
    target_metric: str | None = None


def write_map(stream: BinaryIO, space_map: SpaceMap, method: str, spaces: Spaces) -> None:
    tensors = space_map.astype(np.float32).tensors()
    checksum = _checksum(tensors.values())
    metadata = {_VERSION_ENTRY: VERSION, _METHOD_ENTRY: method, _CHECKSUM_ENTRY: checksum}
    metadata |= {f"vecconv.{name}": text for name, text in spaces._asdict().items() if text}
    stream.write(header_bytes({n: ("float32", t.shape) for n, t in tensors.items()}, metadata))
    for tensor in tensors.values():
        stream.write(little_endian_bytes(tensor))


def map_step(space_map: SpaceMap) -> str:
    """How a table records that its rows went through this map."""
    return f"map {_checksum(space_map.astype(np.float32).tensors().values())[:12]}"


def read_map(opened: Source) -> tuple[SpaceMap, Spaces]:
    if opened.peek(9)[8:] != b"{":
        found = f"found {show(opened.peek(160))}" if opened.peek(1) else "found nothing"
        raise opened.error(f"expected a safetensors file, {found}; {_NOT_A_MAP}")
    with seekable(opened) as source:
        header = read_header(source)
        _check_version(source, header)
        names = _checked_names(source, header)
        if source.size != header.file_size:
            sizes = f"expected {header.file_size:,} bytes, found {source.size:,}"
            raise source.error(f"{sizes}; {_DAMAGED}")
        tensors = {}
        for name in names:
            stored = header.tensors[name]
            data = source.read(stored.start, stored.end - stored.start)
            tensors[name] = np.frombuffer(data, "<f4").astype(np.float32).reshape(stored.shape)
    promised = header.metadata.get(_CHECKSUM_ENTRY)
    if promised is not None and promised != _checksum(tensors.values()):
        raise source.error(f"the values do not match their checksum; {_DAMAGED}")
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise source.error(f"the tensor {show(name)} has NaN or infinity; {_DAMAGED}")
    spaces = Spaces(*(header.metadata.get(f"vecconv.{name}") for name in Spaces._fields))
    return SpaceMap(**tensors), spaces


def _check_version(source: Source, header: SafetensorsHeader) -> None:
    version = header.metadata.get(_VERSION_ENTRY)
    if version is None:
        raise source.error(f"its metadata has no {show(_VERSION_ENTRY)}, so {_NOT_A_MAP}")
    if version != VERSION:
        raise source.error(
            f"the map has version {show(version)}, and this vecconv reads {VERSION}; upgrade it"
        )


def _checked_names(source: Source, header: SafetensorsHeader) -> list[str]:
    """In the order of the checksum, whatever their order in the file."""
    layout = _AFFINE | _NETWORK if header.tensors.keys() & _NETWORK else _AFFINE
    if header.tensors.keys() != layout.keys():
        found = show(", ".join(header.tensors), 200)
        raise source.error(f"expected the tensors {', '.join(layout)}, found {found}; {_DAMAGED}")
    sizes: dict[str, int] = {}
    for name, axes in layout.items():
        tensor = header.tensors[name]
        sizes = dict(zip(axes, filter(None, tensor.shape), strict=False)) | sizes
        wanted = tuple(sizes.get(axis, axis) for axis in axes)
        if (tensor.type_name, tensor.shape) != ("float32", wanted):
            raise source.error(
                f"expected {show(name)} to be float32 of shape {wanted}, found "
                f"{tensor.type_name} of shape {tensor.shape}; {_DAMAGED}"
            )
    return list(layout)


def _checksum(tensors: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(little_endian_bytes(tensor))
    return digest.hexdigest()
