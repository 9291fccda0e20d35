"""Regularized linear models with a validated λ and a certified optimum.

>>> import shrinkwise as sw
>>> model = sw.fit(X, y, penalty="l1")  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shrinkwise.api.comparing import Assessment, Comparison, assess, compare
    from shrinkwise.api.fitting import fit, path
    from shrinkwise.api.model import Model
    from shrinkwise.api.model_file import load
    from shrinkwise.api.moments import Moments
    from shrinkwise.api.results import Path, Validation
    from shrinkwise.bases.specs import Legendre, Monomial, Orthonormal, Spline
    from shrinkwise.errors import ConvergenceWarning, ExtrapolationWarning, InputError
    from shrinkwise.problem.penalties import L0, L1, L2, ElasticNet, GroupL1, Smoothness, Symmetry
    from shrinkwise.tables.files import TableFile

__version__ = "0.1.0"

# Each name is imported on first use, so that `import shrinkwise` and `shrinkwise --help` stay instant.
_HOMES = {
    "api.comparing": ["Assessment", "Comparison", "assess", "compare"],
    "api.fitting": ["fit", "path"],
    "api.model": ["Model"],
    "api.model_file": ["load"],
    "api.moments": ["Moments"],
    "api.results": ["Path", "Validation"],
    "bases.specs": ["Legendre", "Monomial", "Orthonormal", "Spline"],
    "errors": ["ConvergenceWarning", "ExtrapolationWarning", "InputError"],
    "problem.penalties": ["L0", "L1", "L2", "ElasticNet", "GroupL1", "Smoothness", "Symmetry"],
    "tables.files": ["TableFile"],
}
_SUBMODULES = ["sklearn", "theory"]
__all__ = [
    "L0",
    "L1",
    "L2",
    "Assessment",
    "Comparison",
    "ConvergenceWarning",
    "ElasticNet",
    "ExtrapolationWarning",
    "GroupL1",
    "InputError",
    "Legendre",
    "Model",
    "Moments",
    "Monomial",
    "Orthonormal",
    "Path",
    "Smoothness",
    "Spline",
    "Symmetry",
    "TableFile",
    "Validation",
    "assess",
    "compare",
    "fit",
    "load",
    "path",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
