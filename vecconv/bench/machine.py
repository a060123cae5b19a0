"""What a reader needs to know about where the figures came from, and nothing that names a host."""

import os
import platform
import re
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import vecconv
from vecconv.core.options import ReadOptions
from vecconv.kernels import active

_LIBRARIES = ("numpy", "orjson", "gensim", "polars", "pyarrow")


def describe_machine() -> dict[str, Any]:
    cpu, memory = platform.processor(), None
    if sys.platform == "linux":
        model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
        cpu = model[1] if model else cpu
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "cpu": cpu or platform.machine(),
        "cores": ReadOptions().workers,
        "memory_bytes": memory,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "vecconv": vecconv.__version__,
        "kernel": active.describe(),
        "libraries": {name: version(name) for name in _LIBRARIES if find_spec(name)},
    }


def machine_text(machine: dict[str, Any]) -> str:
    return (
        "{cpu}, cores: {cores}, {system}, Python {python}, vecconv {vecconv}, {kernel} kernel"
    ).format_map(machine)
