"""Load models and run them."""

from retick_runner._models import load

__all__ = ["load"]
