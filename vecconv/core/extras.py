"""Heavy libraries are optional, and imported on use."""

from importlib import import_module
from typing import Any

from vecconv.core.errors import VecconvError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise VecconvError(
            f"{purpose} needs {module.partition('.')[0]} ({error}); install vecconv with its "
            f"'{extra}' extra, as in: pip install '.[{extra}]'"
        ) from None
