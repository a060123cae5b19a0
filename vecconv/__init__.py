"""Convert, inspect and benchmark embedding files: fast, and exactly or not at all."""

from importlib import import_module
from typing import TYPE_CHECKING

from vecconv.core.errors import VecconvError, VecconvWarning

if TYPE_CHECKING:
    from vecconv.analysis.comparison import diff
    from vecconv.analysis.inspection import inspect
    from vecconv.analysis.map_fitting import fit
    from vecconv.analysis.probing import probe
    from vecconv.pipeline.conversion import convert
    from vecconv.pipeline.loading import batches, load
    from vecconv.pipeline.opening import open
    from vecconv.pipeline.saving import save

__version__ = "0.1.0"

__all__ = [
    "VecconvError",
    "VecconvWarning",
    "batches",
    "convert",
    "diff",
    "fit",
    "inspect",
    "load",
    "open",
    "probe",
    "save",
]

_HOMES = {
    "batches": "pipeline.loading",
    "convert": "pipeline.conversion",
    "diff": "analysis.comparison",
    "fit": "analysis.map_fitting",
    "inspect": "analysis.inspection",
    "load": "pipeline.loading",
    "open": "pipeline.opening",
    "probe": "analysis.probing",
    "save": "pipeline.saving",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in ("learn", "plugin"):
            return import_module(f"vecconv.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'vecconv' has no attribute {name!r}")
        return getattr(import_module(f"vecconv.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
