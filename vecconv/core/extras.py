"""Heavy libraries are optional, and imported on use."""

from importlib import import_module
from typing import Any

from vecconv.core.errors import VecconvError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        needs = f"{purpose} needs {module.partition('.')[0]} ({error})"
        raise VecconvError(f"{needs}; {how_to_install(extra)}") from None


def how_to_install(extra: str) -> str:
    from vecconv.core.installing import command_for_extra

    return f"to install the '{extra}' extra, run: {command_for_extra(extra)}"
