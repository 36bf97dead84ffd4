"""The budget report of a run: its last frames, its ticks and its systems against their budgets."""

from dataclasses import asdict
from typing import Any
from weakref import WeakSet

from retick import Engine, RetickError, _log
from retick._arguments import whole
from retick._errors import printable
from retick._ffi import lib
from retick._files import FilePath, path_bytes
from retick_budget._budgets import (
    ALLOCATION_BUDGET,
    TICK_BUDGETS,
    Check,
    Context,
    budgets_path,
    load_budgets,
)
from retick_profiler import Frame, Profile, Profiler, Row, Stats
from retick_profiler._profile import system_fields

_PREFIX = "retick-budget-report"
_CONTEXT = Context("headless")

_reporting: WeakSet[Engine] = WeakSet()


class BudgetReport:
    """An observer that judges a run when its engine shuts down. It never fails the run itself.

    `budgets` is a file, by default that of `retick run`. `frames` is how many of the last frames
    are judged, up to 32.
    """

    def __init__(self, budgets: FilePath | None = None, *, frames: int = 32) -> None:
        self._frames = whole("frames", frames, 1, lib.RTK_KEPT_FRAMES)
        self.path = budgets_path(budgets)
        if not path_bytes(self.path):
            message = "the path of the budgets is empty; give the name of a file"
            _log.emit("warn", "budget", "report_path_invalid", message)
            raise RetickError(message)
        try:
            self._budgets = load_budgets(self.path)
        except RetickError as error:
            message = "the budgets could not be loaded"
            _log.emit(
                "error", "budget", "report_load_failed", message, path=self.path, error=error.code
            )
            raise
        self._profile: Profile | None = None

    def on_attach(self, engine: Engine) -> None:
        if engine in _reporting:
            message = "this engine has a budget report already; attach only one"
            _log.emit("warn", "budget", "report_already_started", message)
            raise RetickError(message)
        _reporting.add(engine)
        profiler = Profiler(engine)
        profiler.log_overruns()
        counts = {"last_frames": self._frames, "systems": len(profiler.read().systems)}
        message = "the run will be judged at its end"
        _log.emit("info", "budget", "report_started", message, budgets=self.path, **counts)

    def on_finish(self, engine: Engine) -> None:
        self._profile = Profiler(engine).read()

    @property
    def passed(self) -> bool:
        """Whether every frame, budget and system passed."""
        return not self.failures

    @property
    def failures(self) -> list[str]:
        """A sentence for each budget and system that did not pass, and one for the frames."""
        found = []
        for name, check in self._checks().items():
            if check is None:
                found.append(f"{self.path} has no budget {name!r}; add it")
            elif check.result != "PASS":
                found.append(f"{name}: {check.reason}")
        for row in self._finished.systems:
            if row.is_over_budget:
                found.append(
                    f"system {row.name!r} took {row.window.p99:g} ms at p99, over its budget of "
                    f"{row.budget_ms:g} ms"
                )
            elif not row.runs:
                found.append(f"system {row.name!r} never ran")
        if failed := [str(frame.index) for frame in self._shown if _of_frame(frame) == "FAIL"]:
            found.append(f"memory was allocated or a system overran in frame {', '.join(failed)}")
        return found

    def __str__(self) -> str:
        profile, shown = self._finished, self._shown
        lines = ["version=1", _CONTEXT, f"frames: n={len(shown)} total={profile.frame_count}"]
        lines += (
            f"frame={frame.index} ticks={frame.ticks} tick_after={frame.tick_after} "
            f"frame_ms={frame.frame_ms:g} sim_allocs={frame.sim_allocs} "
            f"overrun_warns={frame.warns} critical_errors={frame.errors} result={_of_frame(frame)}"
            for frame in shown
        )
        blocks = [
            str(check or f"budget={name} result=NO_ENTRY") for name, check in self._checks().items()
        ]
        systems = [
            f"{system_fields(row)} measured_p99_ms={row.window.p99:g} result={_of_system(row)} "
            f"warns={row.warns} errors={row.errors} window: {row.window._brief}"
            for row in profile.systems
        ]
        over = [
            f"over_budget: id={row.id} name={printable(row.name)} p99_ms={row.window.p99:g} "
            f"budget_ms={row.budget_ms:g}"
            for row in profile.systems
            if row.is_over_budget
        ]
        ending = [*systems, *(over or ["over_budget: none"]), f"overall={self._overall}"]
        head, tail = ([f"{_PREFIX} {line}" for line in part] for part in (lines, ending))
        return "\n".join([*head, *blocks, *tail])

    def to_json(self) -> dict[str, Any]:
        systems = self._finished.systems
        return {
            "version": 1,
            "frames": [{**asdict(frame), "result": _of_frame(frame)} for frame in self._shown],
            "budgets": [
                check.to_json() if check else {"name": name, "result": "NO_ENTRY"}
                for name, check in self._checks().items()
            ],
            "systems": [{"name": row.name, "result": _of_system(row)} for row in systems],
            "over_budget": [row.name for row in systems if row.is_over_budget],
            "overall": self._overall,
        }

    @property
    def _overall(self) -> str:
        return "PASS" if self.passed else "FAIL"

    @property
    def _finished(self) -> Profile:
        if self._profile is None:
            raise RetickError("the report is not made yet; attach it, and read it after shutdown")
        return self._profile

    @property
    def _shown(self) -> tuple[Frame, ...]:
        return self._finished.last_frames[-self._frames :]

    def _checks(self) -> dict[str, Check | None]:
        measured = dict.fromkeys(TICK_BUDGETS, self._finished.tick_ms)
        measured[ALLOCATION_BUDGET] = Stats.of([frame.sim_allocs for frame in self._shown])
        return {
            name: self._budgets[name].check(stats, _CONTEXT) if name in self._budgets else None
            for name, stats in measured.items()
        }


def _of_frame(frame: Frame) -> str:
    return "FAIL" if frame.sim_allocs or frame.warns or frame.errors else "PASS"


def _of_system(row: Row) -> str:
    return "NO_SAMPLES" if not row.runs else "FAIL" if row.is_over_budget else "PASS"
