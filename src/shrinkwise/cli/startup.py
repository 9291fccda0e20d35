"""Imports that libraries would make, and that no command needs. On a small table they cost more than the fit."""

import sys
from contextlib import suppress
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import Any


class _Conversion:
    """Reads text, flags and plain numbers. Anything else, and each mistake, goes to Typer's own conversion."""

    def __init__(self, usual: Any) -> None:
        self.usual = usual

    def __call__(self) -> "_Conversion":
        return self

    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        kind = param.type_descriptor
        if value is None or isinstance(value, int | float):
            return value
        if kind.item_type is str:
            return list(value) if kind.is_variadic else value
        if kind.annotation in (int, float) and not kind.is_ranged:
            with suppress(ValueError):
                return kind.annotation(value)
        return self.usual().coerce(value, param=param, ctx=ctx)


class QuickValues:
    """For a command or a group. Typer imports Pydantic to convert any value, even text."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if (usual := getattr(parameter, "get_runtime_param", None)) and not isinstance(usual, _Conversion):
                parameter.get_runtime_param = _Conversion(usual)
        return parameters


def defer_numpy_tools() -> None:
    """SciPy copies each attribute of NumPy, which loads these. They now load when they are used."""
    import numpy

    for name in ("f2py", "testing"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
