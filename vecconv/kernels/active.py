"""The kernel in use."""

import os
from importlib import import_module

from vecconv.kernels.interface import Kernel

_NATIVE_LEVELS = ("plain", "avx2", "avx512")

kernel: Kernel
"""Call it as `active.kernel.f(...)`, so that `select` takes effect everywhere."""

name: str


def select(wanted: str | None = None) -> str:
    """Switch to `portable` or a native level, or to the best below it that this machine has."""
    global kernel, name
    try:
        native = None if wanted == "portable" else import_module("vecconv.kernels._native")
    except ImportError:
        native = None
    if native is None:
        kernel, name = import_module("vecconv.kernels.portable"), "portable"
    else:
        level = _NATIVE_LEVELS.index(wanted) if wanted in _NATIVE_LEVELS else len(_NATIVE_LEVELS)
        kernel, name = native, _NATIVE_LEVELS[native.use_level(level)]
    return name


def describe() -> str:
    return name if name == "portable" else f"native ({name})"


select(os.environ.get("VECCONV_KERNEL"))
