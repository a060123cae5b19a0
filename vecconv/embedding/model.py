"""A model, by the name that a command gives or that a table records."""

import os
import re
from abc import ABC, abstractmethod
from functools import lru_cache
from threading import Lock

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.location import PathOrUrl

SERVICE = "openai:"
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_LOADING = Lock()


class TextRefused(VecconvError):
    """The model does not take one of these texts, or not so many at once."""


class Model(ABC):
    name: str
    """What a table records."""
    version: str
    """With the name, it tells these vectors from any others."""
    dim: int | None = None
    """None if only its first answer tells."""
    metric = "cosine"
    document_prompt = query_prompt = ""

    @abstractmethod
    def embed(self, texts: list[str], prompt: str, *, are_queries: bool = False) -> Array:
        """A float32 row for each text."""

    def too_long(self, texts: list[str], prompt: str) -> list[bool]:
        """Whether the model reads only the start of each text."""
        return [False] * len(texts)


def open_model(given: PathOrUrl) -> Model:
    """The name is the user's own. For one from a table, see `recorded_model`."""
    if (name := os.fspath(given)).startswith(SERVICE):
        from vecconv.embedding.service import ServiceModel

        return ServiceModel(name)
    if os.path.isdir(folder := os.path.abspath(os.path.expanduser(name))) and name:
        files = (os.path.join(at, file) for at, _, own in os.walk(folder) for file in own)
        changed = max(map(os.path.getmtime, filter(os.path.exists, files)), default=0)
        with _LOADING:
            return _local_model(folder, changed)
    if not HUB_NAME.fullmatch(name):
        raise UsageError(
            f"--embed takes a Hugging Face name, a folder or openai:NAME, not {show(name, 200)}"
        )
    return recorded_model(name)


def recorded_model(name: str) -> Model:
    """Only ever a name on Hugging Face, even if a folder here is called the same."""
    if not HUB_NAME.fullmatch(name):
        raise VecconvError(
            f"its model is {show(name, 200)}; a service or a folder is used only if --embed "
            "names it"
        )
    with _LOADING:
        return _local_model(name if "/" in name else f"sentence-transformers/{name}", None)


@lru_cache(maxsize=1)
def _local_model(name: str, folder_changed: float | None) -> Model:
    """Kept, so that a worker loads it once for all its shards."""
    from vecconv.embedding.local import LocalModel

    return LocalModel(name, is_folder=folder_changed is not None)


def is_same_model(one: str, other: str) -> bool:
    """A name may lack its owner or its service. That of a folder ends in @ and a digest."""
    (a, _, a_digest), (b, _, b_digest) = (
        name.removeprefix(SERVICE).partition("@") for name in (one, other)
    )
    if a_digest and b_digest:
        return a_digest == b_digest
    return a == b or a.rpartition("/")[2] == b or a == b.rpartition("/")[2]
