"""The kernel in use."""

import os
from importlib import import_module

from vecconv.kernels.interface import Kernel

kernel: Kernel
"""Call it as `active.kernel.f(...)`, so that `select` takes effect everywhere."""

name: str


def select(wanted: str | None = None) -> str:
    """Switch to `portable` or a native path, or to the best below it that this machine has."""
    global kernel, name
    try:
        native = None if wanted == "portable" else import_module("vecconv.kernels._native")
    except ImportError:
        native = None
    if native is None:
        kernel, name = import_module("vecconv.kernels.portable"), "portable"
    else:
        kernel, name = native, native.use_processor(wanted or "")
    return name


def describe() -> str:
    return name if name == "portable" else f"native ({name})"


select(os.environ.get("VECCONV_KERNEL"))
