"""Load models and run them."""

from retick_runner._models import load, start
from retick_runner._reload import Reloader
from retick_runner._resume import resume, start_from
from retick_runner._runs import Run

__all__ = ["Reloader", "Run", "load", "resume", "start", "start_from"]
