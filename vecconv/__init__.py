"""Convert, inspect and benchmark embedding files: fast, and exactly or not at all."""

from importlib import import_module
from typing import TYPE_CHECKING

from vecconv.core.errors import VecconvError, VecconvWarning

if TYPE_CHECKING:
    from vecconv.analysis.comparison import diff
    from vecconv.analysis.inspection import inspect
    from vecconv.analysis.map_fitting import fit
    from vecconv.analysis.probing import probe
    from vecconv.api.convert import convert
    from vecconv.api.load import batches, load
    from vecconv.api.open import open
    from vecconv.api.save import save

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
    "batches": "api.load",
    "convert": "api.convert",
    "diff": "analysis.comparison",
    "fit": "analysis.map_fitting",
    "inspect": "analysis.inspection",
    "load": "api.load",
    "open": "api.open",
    "probe": "analysis.probing",
    "save": "api.save",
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
