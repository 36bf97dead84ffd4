"""The type of what `side_by_side` returns and `ratios.add` takes."""

from retick_budget import Samples

__all__ = ["Samples"]
