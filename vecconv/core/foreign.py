"""Other libraries' objects, recognised without importing those libraries."""

from typing import Any

from vecconv.core.errors import UsageError, listed

_LIBRARIES = "pandas", "polars", "pyarrow", "datasets"


def library_of(thing: Any) -> str:
    libraries = (kind.__module__.partition(".")[0] for kind in type(thing).__mro__)
    return next((name for name in libraries if name in _LIBRARIES), "")


def without_dataset(thing: Any) -> Any:
    """A Hugging Face `Dataset` as an Arrow table: of its rows, after any `select` or `filter`."""
    if library_of(thing) != "datasets" or not hasattr(thing, "with_format"):
        return thing
    if isinstance(thing, dict):
        raise UsageError(f"this has the splits {listed(map(str, thing))}; pass one of them")
    if not hasattr(thing, "num_rows"):
        raise UsageError("a streamed data set is not in memory; pass its files, or a Dataset")
    if thing.format["type"] == "custom":
        raise UsageError("this Dataset's transform is not stored; apply it with map() first")
    return thing.with_format("arrow")[:]


def without_tensor(thing: Any) -> Any:
    """PyTorch's as an array. NumPy refuses a layer's weights, one on a GPU, and bfloat16."""
    if not hasattr(type(thing), "requires_grad_"):
        return thing
    tensor = thing.detach().cpu().to_dense()
    if str(tensor.dtype) != "torch.bfloat16":
        return tensor.numpy()
    from ml_dtypes import bfloat16

    return tensor.float().numpy().astype(bfloat16)
