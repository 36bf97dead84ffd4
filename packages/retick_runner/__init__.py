"""Load models and run them."""

from retick_runner._models import load
from retick_runner._resume import resume

__all__ = ["load", "resume"]
