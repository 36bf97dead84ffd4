"""Hold a simulation to its budgets: budget files, benchmarks and baselines."""

from retick_budget._frames import BudgetReport
from retick_budget._results import Ratios
from retick_budget._samples import Samples, interleave

__all__ = ["BudgetReport", "Ratios", "Samples", "interleave"]
