"""The answer of an embedding API: a list of embeddings by `index`, inside facts of the request."""

from typing import Any

from vecconv.core.errors import show

ENVELOPE = frozenset({"id", "object", "created", "model", "usage", "data.object", "data.index"})
"""These are no columns unless --keep names them."""


def in_index_order(items: list[Any]) -> list[Any]:
    """That of the inputs. A ValueError says what is wrong with their indexes."""
    indexes = [item.get("index") if type(item) is dict else None for item in items]
    if all(index is None for index in indexes):
        return items
    if {index for index in indexes if type(index) is int} != set(range(len(items))):
        raise ValueError(f"expected the indexes 0 to {len(items) - 1}, found {show(str(indexes))}")
    return sorted(items, key=lambda item: item["index"])
