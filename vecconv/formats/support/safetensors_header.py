"""The header of a safetensors file: a uint64 length, and that many bytes of JSON."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vecconv.core.errors import show
from vecconv.core.source import Source

MAX_HEADER_BYTES = 100_000_000  # the format's own limit
METADATA = "__metadata__"

# Each code's type and its size in bytes. Others (8-bit floats and so on) can be passed over.
TYPES = {
    "F64": ("float64", 8),
    "F32": ("float32", 4),
    "F16": ("float16", 2),
    "BF16": ("bfloat16", 2),
    "I64": ("int64", 8),
    "I32": ("int32", 4),
    "I16": ("int16", 2),
    "I8": ("int8", 1),
    "U32": ("uint32", 4),
    "U16": ("uint16", 2),
    "U8": ("uint8", 1),
}
_CODES = {name: (code, size) for code, (name, size) in TYPES.items()}


@dataclass(frozen=True)
class TensorEntry:
    type_name: str
    shape: tuple[int, ...]
    start: int
    end: int
    """Both count from the start of the file."""


@dataclass(frozen=True)
class SafetensorsHeader:
    tensors: dict[str, TensorEntry]
    metadata: dict[str, str]
    file_size: int
    """As the header has it."""


def read_header(source: Source) -> SafetensorsHeader:
    """Only peeks, so a stream can be asked more than once."""
    start, entries = _entries(source)
    metadata = entries.pop(METADATA, None) or {}
    if not isinstance(metadata, dict) or not all(isinstance(v, str) for v in metadata.values()):
        raise source.error(f"expected {METADATA} to map text to text", "header")
    tensors = {name: _tensor(source, name, entry, start) for name, entry in entries.items()}
    reached = start
    for name, tensor in sorted(tensors.items(), key=lambda item: (item[1].start, item[1].end)):
        if tensor.start != reached:
            raise source.error(
                f"expected the tensor {show(name)} to start at byte {reached:,}, found "
                f"{tensor.start:,}; tensors may neither overlap nor leave gaps",
                "header",
            )
        reached = tensor.end
    return SafetensorsHeader(tensors, metadata, reached)


def _entries(source: Source) -> tuple[int, dict[str, Any]]:
    length = int.from_bytes(source.peek(8), "little")
    if length > MAX_HEADER_BYTES:
        problem = f"expected a header length of at most {MAX_HEADER_BYTES:,}, found {length:,}"
        raise source.error(f"{problem}; this is not a safetensors file", "byte 0")
    head = source.peek(8 + length)
    if len(head) < 8 + length:
        problem = f"expected {8 + length:,} bytes, found {len(head):,}; the file is cut short"
        raise source.error(problem, "header")
    try:
        entries = json.loads(head[8:].decode(), object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise source.error(f"the JSON is damaged: {error}", "header") from None
    if not isinstance(entries, dict):
        raise source.error(f"expected a JSON object, found {show(head[8:])}", "header")
    return len(head), entries


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the name {show(name)} occurs more than once")
    return entries


def _tensor(source: Source, name: str, entry: Any, data_start: int) -> TensorEntry:
    match entry:
        case {"dtype": str(code), "shape": [*shape], "data_offsets": [start, end]} if all(
            type(number) is int and 0 <= number < 1 << 64 for number in (*shape, start, end)
        ) and (start <= end and len(shape) <= 64):
            type_name, size = TYPES.get(code, (show(code), None))
        case _:
            problem = f"expected a dtype, a shape and data_offsets for {show(name)}"
            raise source.error(f"{problem}, found {show(json.dumps(entry), 100)}", "header")
    if size is not None and math.prod(shape) * size != end - start:
        raise source.error(
            f"the tensor {show(name)} has {end - start:,} bytes, but its shape {tuple(shape)} "
            f"of {type_name} needs {math.prod(shape) * size:,}",
            "header",
        )
    return TensorEntry(type_name, tuple(shape), data_start + start, data_start + end)


def header_bytes(
    tensors: Mapping[str, tuple[str, tuple[int, ...]]], metadata: Mapping[str, str]
) -> bytes:
    """For tensors of the given types and shapes, whose data will follow in the given order."""
    entries: dict[str, Any] = {METADATA: dict(metadata)} if metadata else {}
    start = 0
    for name, (type_name, shape) in tensors.items():
        code, size = _CODES[type_name]
        end = start + math.prod(shape) * size
        entries[name], start = {"dtype": code, "shape": shape, "data_offsets": (start, end)}, end
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
