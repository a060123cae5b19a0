"""The FAISS library, and its indexes within indexes."""

import re
from collections.abc import Iterator
from typing import Any

from vecconv.core.extras import import_extra


def faiss() -> Any:
    return import_extra("faiss", "faiss", "an index that is not flat")


def said_by(error: Exception) -> str:
    """Its message, without the place in the library's source and the condition that failed."""
    text = " ".join(str(error).split())
    return re.sub(r"^Error in .*? at \S+:\d+: (Error: '.*?' failed: )?", "", text)


def is_a(index: Any, *classes: str) -> bool:
    """Whether it is of one of these classes, which older versions may lack."""
    return any(isinstance(index, getattr(faiss(), name, ())) for name in classes)


def concrete(index: Any) -> Any:
    """An index as its own class. The result does not keep the index alive."""
    library = faiss()
    cast = library.downcast_IndexBinary if is_a(index, "IndexBinary") else library.downcast_index
    return cast(index)


def inner_index(index: Any) -> Any:
    """The index that keeps the vectors for this one, or None if it keeps them itself."""
    if is_a(index, "IndexIDMap", "IndexBinaryIDMap", "IndexPreTransform"):
        return concrete(index.index)
    if is_a(index, "IndexRefine"):
        return concrete(index.refine_index)
    if is_a(index, "IndexHNSW", "IndexNSG", "IndexNNDescent", "IndexBinaryHNSW"):
        return None if index.storage is None else concrete(index.storage)
    return None


def layers(index: Any) -> Iterator[Any]:
    while index is not None:
        yield index
        index = inner_index(index)


def transforms(index: Any) -> list[Any]:
    if not is_a(index, "IndexPreTransform"):
        return []
    steps = map(index.chain.at, range(index.chain.size()))
    return list(map(faiss().downcast_VectorTransform, steps))


def loss_in(index: Any) -> str | None:
    """The names of the parts that change the vectors in more than their length, if any do."""
    *_, store = found = list(layers(index))
    parts = [t for one in found for t in transforms(one) if not is_a(t, "NormalizationTransform")]
    if not is_a(store, "IndexFlat", "IndexIVFFlat", "IndexBinary"):
        parts.append(store)
    return " and ".join(type(part).__name__ for part in parts) or None


def normalizes(index: Any) -> bool:
    steps = (step for one in layers(index) for step in transforms(one))
    return any(is_a(step, "NormalizationTransform") for step in steps)
