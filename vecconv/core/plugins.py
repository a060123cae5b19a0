"""The formats and stores that other packages add by entry point."""

import os
import sys
import warnings
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from typing import TypeVar

from vecconv.core.errors import VecconvWarning
from vecconv.core.format import Container

C = TypeVar("C", bound=Container)


def load_plugins(base: type[C], noun: str, taken: Collection[str]) -> dict[str, C]:
    if not _may_have_plugins():
        return {}
    from importlib.metadata import entry_points

    plugins: dict[str, C] = {}
    for entry in entry_points(group=f"vecconv.{noun}s"):
        # Someone else's broken package must not stop what works.
        try:
            plugin = loaded() if isinstance(loaded := entry.load(), type) else loaded
            if not isinstance(plugin, base):
                raise TypeError(f"it is not a vecconv.plugin.{base.__name__}")
            if plugin.name in plugins or plugin.name in taken:
                raise ValueError(f"the name {plugin.name} is taken")
            plugins[plugin.name] = plugin
        except Exception as error:
            message = f"the {noun} plugin {entry.value} was not loaded: {error}"
            warnings.warn(message, VecconvWarning, stacklevel=1)
    return plugins


@cache
def _may_have_plugins() -> bool:
    """Asking importlib.metadata takes longer than a small job, so a plain "no" is seen here."""
    if any(hasattr(one, "find_distributions") for one in sys.meta_path if one is not PathFinder):
        return True
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")
        except FileNotFoundError:
            continue
        except OSError:
            return True  # it may be a zip
        for name in (name for name in names if name.lower().endswith("-info")):
            path = os.path.join(folder, name, "entry_points.txt")
            with suppress(OSError), open(path, "rb", buffering=0) as file:
                if b"[vecconv." in file.read():
                    return True
    return False
