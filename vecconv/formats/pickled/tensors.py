"""PyTorch's tensors, whose values lie in storages outside the pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from vecconv.core.batch import DType
from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.machine import Machine
from vecconv.formats.pickled.rebuild import Calls, Rebuilder
from vecconv.formats.pickled.values import Blob, Budget, Instance, Name, as_blob
from vecconv.numeric.dtypes import FLOATS, INTEGERS, dtype_named

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "Float": "float32",
    "Double": "float64",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    # Quantised tensors are not read, but the size of their storage shows where the next one is.
    "QInt8": "int8",
    "QUInt8": "uint8",
    "QInt32": "int32",
    "Untyped": "uint8",
}

Locate = Callable[[str, int], Blob]
"""Given a storage's key and size, where it is."""


@dataclass(eq=False, slots=True, repr=False)
class Storage:
    dtype: DType
    blob: Blob


class TensorCalls(Calls):
    """Without `locate`, only tensors that carry their storage with them are rebuilt."""

    def __init__(self, budget: Budget, locate: Locate | None = None, order: Any = "<") -> None:
        super().__init__(budget)
        self._locate, self._order = locate, order
        self._storages: dict[str, Storage] = {}
        own: dict[str, Rebuilder] = {
            "torch._utils._rebuild_tensor": self._tensor,
            "torch._utils._rebuild_tensor_v2": self._tensor,
            "torch._utils._rebuild_tensor_v3": self._retyped_tensor,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
            "torch._tensor._rebuild_from_type_v2": self._subclass,
        }
        self.rebuilders |= own
        if locate is None:
            self.rebuilders["torch.storage._load_from_bytes"] = self._inner_file

    def persistent(self, reference: Any) -> Any:
        match reference:
            case ("storage", Name(path), str(key), _, int(count), *view) if self._locate:
                name = path.rpartition(".")[2].removesuffix("Storage")
                if name not in _STORAGE_TYPES or view not in ([], [None]) or count < 0:
                    return Instance(path)
                dtype = dtype_named(_STORAGE_TYPES[name])
                if key not in self._storages:
                    self._storages[key] = Storage(dtype, self._locate(key, count * dtype.itemsize))
                return Storage(dtype, self._storages[key].blob)
        return super().persistent(reference)

    def item_size(self, key: str) -> int:
        return self._storages[key].dtype.itemsize

    def _tensor(self, storage: Any, start: Any, shape: Any, strides: Any, *rest: Any) -> Any:
        if not isinstance(storage, Storage):
            return storage
        if rest[2:] and rest[2] and any(rest[2].values()):
            return Instance("torch.Tensor, with its negation or conjugation yet to be applied")
        dtype = storage.dtype
        if self._order != "<" and dtype.name == "bfloat16":
            return Instance("torch.Tensor, of big-endian bfloat16")
        dtype = dtype if dtype.kind == "V" else dtype.newbyteorder(self._order)
        return Strided(dtype, data=storage.blob).viewed(start, shape, strides)

    def _retyped_tensor(self, storage: Any, *rest: Any) -> Any:
        name = rest[5].path.removeprefix("torch.")
        if name not in (*FLOATS, *INTEGERS, "uint64") or not isinstance(storage, Storage):
            return Instance(rest[5].path)
        return self._tensor(Storage(dtype_named(name), storage.blob), *rest[:5], *rest[6:])

    def _subclass(self, function: Any, _kind: Any, arguments: Any, _state: Any) -> Any:
        if function.path == "torch._tensor._rebuild_from_type_v2":
            raise ValueError("a tensor is wrapped in itself")
        return self.call(function, arguments)

    def _inner_file(self, content: Any) -> Any:
        return load_legacy(as_blob(content, self.budget.source), self.budget)


def load_legacy(file: Blob, budget: Budget) -> Any:
    """Five pickles, of which the fourth is the content and the last names the storages after it."""
    blobs: dict[str, Blob] = {}
    calls = TensorCalls(
        budget, lambda key, size: blobs.setdefault(key, Blob(file.source, -1, size))
    )
    machine = Machine(file, calls)
    if type(magic := machine.load()) is not int or magic != _LEGACY_MAGIC:
        raise machine.error("expected a file from torch.save, but its magic number is missing")
    _version, _system, content, keys = (machine.load() for _ in range(4))
    if type(keys) is not list or not all(isinstance(key, str) and key in blobs for key in keys):
        raise machine.error("it lists a storage that is of an unknown type, or that nothing uses")
    for key in keys:
        size = int.from_bytes(machine.take(8), "little") * calls.item_size(key)
        if size != blobs[key].size:
            raise machine.error(f"expected a storage of {blobs[key].size:,} bytes, found {size:,}")
        blobs[key].offset = machine.skip(size).offset
    if any(blob.offset < 0 for blob in blobs.values()):
        raise machine.error("a tensor's storage is missing; the file is damaged")
    return content


def module_tensors(value: Any) -> dict[Any, Any] | None:
    """The parameters, buffers and layers of a whole `nn.Module`, named as in its state dict."""
    if isinstance(value, Instance):
        match value.attributes:
            case {"_parameters": dict(own), "_buffers": dict(buffers), "_modules": dict(layers)}:
                return own | buffers | layers
    return None
