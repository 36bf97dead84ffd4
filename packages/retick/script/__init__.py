"""The script compiler: Python functions to plans, in the passes parse, check and lower."""

from retick.script._compile import compile_system
from retick.script._plan import Plan

__all__ = ["Plan", "compile_system"]
