"""Prove that a model is bit-identical across builds, and name the cause when it is not."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retick_detcheck._cells import Cell
    from retick_detcheck._check import check
    from retick_detcheck._results import CellResult, Finding, Result, Value

__all__ = ["Cell", "CellResult", "Finding", "Result", "Value", "check"]

if not TYPE_CHECKING:
    # Each cell's process imports this package, and would start slower with all of it.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"Cell": "_cells", "check": "_check"}.get(name, "_results")
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
