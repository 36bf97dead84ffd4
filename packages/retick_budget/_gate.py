"""Judges results against their targets and a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from retick_budget._results import Result, Suite
from retick_budget._samples import BAND
from retick_profiler._stats import figure

FAILING = ("FAIL", "NO_SAMPLES", "NO_ENTRY")


@dataclass(frozen=True)
class Verdict:
    """PASS, FAIL or SKIPPED; NO_ENTRY if the baseline lacks it, NO_SAMPLES if the run does.

    INFO is for a figure with nothing to be judged against.
    """

    name: str
    result: str
    after: Result | None
    before: Result | None
    reason: str = ""


def judge(suite: Suite, baseline: Suite | None, *, partial: bool = False) -> list[Verdict]:
    """One verdict for each result of either. A `partial` run may lack some of the baseline's."""
    old = {result.name: result for result in baseline.results} if baseline else {}
    verdicts = [_judge(new, old.pop(new.name, None), baseline is not None) for new in suite.results]
    for name, before in () if partial else old.items():
        if suite.skipped:
            verdicts.append(Verdict(name, "SKIPPED", None, before, "; ".join(suite.skipped)))
        else:
            reason = "it is in the baseline, but was not measured; if it is gone, give --update"
            verdicts.append(Verdict(name, "NO_SAMPLES", None, before, reason))
    return verdicts


def without_baseline(verdicts: list[Verdict], *, has_others: bool) -> list[Verdict]:
    """Fail a suite that nothing holds, if it is meant as a gate.

    It is one if it has only counts, or if the file `has_others`, as after a model is renamed.
    """
    is_gate = has_others or all(each.after and each.after.kind == "count" for each in verdicts)
    if not is_gate or any(each.result != "INFO" for each in verdicts):
        return verdicts
    return [replace(each, result="NO_ENTRY") for each in verdicts]


def changed_workloads(verdicts: Sequence[Verdict]) -> list[tuple[str, str]]:
    """What ran now and what ran for the baseline, wherever they are not the same."""
    pairs = ((v.after.workload, v.before.workload) for v in verdicts if v.after and v.before)
    return [(now, then) for now, then in dict.fromkeys(pairs) if now != then]


def _judge(after: Result, before: Result | None, has_baseline: bool) -> Verdict:
    def verdict(result: str, reason: str = "") -> Verdict:
        return Verdict(after.name, result, after, before, reason)

    if has_baseline and (before is None or before.kind != after.kind):
        return verdict("NO_ENTRY", "the baseline has no such entry; add it with --update")
    # A target that someone has written into the baseline holds too.
    for limits in filter(None, (after, before if before and after.kind != "comparison" else None)):
        if replace(limits, value=after.value).misses_target:
            return verdict("FAIL", f"{figure(after.value)} misses its target, {target_of(limits)}")
    if before is None or (after.kind in ("time", "comparison") and not target_of(after)):
        return verdict("PASS" if target_of(before or after) else "INFO")
    if before.compiler != after.compiler:
        return verdict("SKIPPED", f"the baseline is of {before.compiler}, and not {after.compiler}")
    if _is_beyond_band(after, before):
        change = f"from {figure(before.value)} to {figure(after.value)} {after.unit}".strip()
        return verdict("FAIL", f"it went {change}, which is beyond the {BAND:.0%} band")
    return verdict("PASS")


def _is_beyond_band(after: Result, before: Result) -> bool:
    if after.kind == "count":
        return after.value > (1 + BAND) * before.value
    if after.low is None or after.high is None:
        return False
    if after.kind == "ratio" or after.at_most is not None:
        return after.low > (1 + BAND) * before.value
    return after.at_least is not None and after.high * (1 + BAND) < before.value


def target_of(result: Result) -> str:
    limits = ("<=", result.at_most), (">=", result.at_least)
    return ", ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)


def updated(baseline: Mapping[str, Suite], suite: Suite, *, partial: bool) -> dict[str, Suite]:
    """The baseline with a suite's new results. What could not be measured here is kept."""
    old = {r.name: r for r in baseline[suite.name].results} if suite.name in baseline else {}
    results = []
    for result in suite.results:
        before = old.pop(result.name, None)
        if before and result.kind != "comparison":
            result = replace(result, at_most=before.at_most, at_least=before.at_least)
        results.append(result)
    results += old.values() if partial or suite.skipped else ()
    return {**baseline, suite.name: replace(suite, results=results)} if results else dict(baseline)
