"""See where each tick goes: read the engine's profiler, and write reports and traces."""

from retick_profiler._profile import Frame, Memory, Profile, Row
from retick_profiler._profiler import Profiler
from retick_profiler._report import ProfileReport
from retick_profiler._stats import Stats
from retick_profiler._trace import Trace

__all__ = ["Frame", "Memory", "Profile", "ProfileReport", "Profiler", "Row", "Stats", "Trace"]
