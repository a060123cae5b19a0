"""The public functions are imported on use, so that the command starts quickly."""

from importlib import import_module

_HOMES = {
    "batches": "api.load",
    "convert": "api.convert",
    "diff": "analysis.comparison",
    "evaluate": "analysis.evaluation",
    "fit": "analysis.map_fitting",
    "inspect": "analysis.inspection",
    "load": "api.load",
    "open": "api.open",
    "probe": "analysis.probing",
    "save": "api.save",
    "shrink": "analysis.shrinking",
}


def public_attribute(name: str) -> object:
    if name in ("learn", "plugin"):
        return import_module(f"vecconv.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'vecconv' has no attribute {name!r}")
    return getattr(import_module(f"vecconv.{_HOMES[name]}"), name)


def public_names() -> list[str]:
    return [*import_module("vecconv").__all__, "__version__"]
