"""Convert, inspect and search embeddings in files and vector databases."""

from typing import TYPE_CHECKING

from vecconv.core.errors import VecconvError, VecconvWarning

if TYPE_CHECKING:
    from vecconv.analysis.comparison import diff
    from vecconv.analysis.evaluation import evaluate
    from vecconv.analysis.inspection import inspect
    from vecconv.analysis.map_fitting import fit
    from vecconv.analysis.probing import probe
    from vecconv.analysis.shrinking import shrink
    from vecconv.api.convert import convert
    from vecconv.api.load import batches, load
    from vecconv.api.open import open
    from vecconv.api.save import save
else:
    from vecconv._lazy import public_attribute as __getattr__  # noqa: F401
    from vecconv._lazy import public_names as __dir__  # noqa: F401

__version__ = "0.2.0"

__all__ = [
    "VecconvError",
    "VecconvWarning",
    "batches",
    "convert",
    "diff",
    "evaluate",
    "fit",
    "inspect",
    "load",
    "open",
    "probe",
    "save",
    "shrink",
]
