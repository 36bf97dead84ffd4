"""Writes a Markdown page, and its chart, from the results that a baseline holds."""

import fnmatch
import io
import os
import textwrap
from collections.abc import Iterator, Mapping

from retick import RetickError
from retick._toml import read_toml
from retick._writing import write_whole
from retick_budget._formats import FIGURES, figures, markdown
from retick_budget._gate import target_of
from retick_budget._results import Result, Suite
from retick_budget._suites import BUILT_IN
from retick_profiler._stats import figure

_METHOD = """## Method

- **Comparisons** run Retick and a peer in one process. After a round of warming up, each round runs
  every contender once, so a busy moment slows them alike. The value is the median of the rounds'
  A / B. A peer that computes other results than Retick does fails its benchmark.
- **Ticks** of a scene are run many times from one state. Each short slice counts with its fastest
  time, and so does a fixed reference of NumPy and Python work that runs between the slices.
- **Counts** repeat, instructions to within 0.1%, and are all that CI gates on.
- An **interval** holds the median with 95% confidence, from the order of the rounds alone. Fewer
  than six rounds give none.

Times hold for the machine below only; ratios carry over to others roughly."""

_MET, _MISSED, _INK = "#2a6fb0", "#c2410c", "#333333"


def read_causes(path: str) -> dict[str, str]:
    """The stated cause of each shortfall, by a pattern for the result's name."""
    if not os.path.exists(path):
        return {}
    causes = read_toml(path)
    for name, cause in causes.items():
        if not isinstance(cause, str) or not cause.strip():
            raise RetickError(
                f'{path}: {name!r} has no text; write "NAME" = "its cause"', code="malformed_input"
            )
    return {name: " ".join(cause.split()) for name, cause in causes.items()}


def write_page(
    path: str, suites: Mapping[str, Suite], causes: Mapping[str, str], command: str, preface: str
) -> list[str]:
    """Write the page, and its chart beside it. Returns the shortfalls that have no stated cause."""
    ordered = sorted(suites.values(), key=lambda suite: (suite.name in BUILT_IN, suite.name))
    targeted = [r for suite in ordered for r in suite.results if target_of(r)]
    missed = {r.name: (r, _cause(r.name, causes)) for r in targeted if r.misses_target}
    parts = [
        "# Performance",
        "This command measured the figures and wrote this page. With `--suite NAME` in place of "
        f"`--suite all`,\nit measures one suite again and keeps the rest.\n\n    {command}",
        *filter(None, [preface]),
    ]
    if targeted:
        chart = f"{os.path.splitext(path)[0]}.svg"
        write_whole(chart, [_chart(targeted)])
        parts.append(f"{len(targeted) - len(missed)} of {len(targeted)} targets are met.")
        parts.append(f"![The margin of each result over its target]({os.path.basename(chart)})")
    if missed:
        parts.append("## Shortfalls")
        items = (
            f"- **{name}** is {figure(result.value)}, for a target of {target_of(result)}. "
            f"{cause or 'Its cause has not been established.'}"
            for name, (result, cause) in missed.items()
        )
        parts.append("\n".join(textwrap.fill(item, 100, subsequent_indent="  ") for item in items))
    parts += [_METHOD, "## Hardware", _hardware(ordered)]
    parts += (part for suite in ordered for part in _section(suite))
    write_whole(path, ["\n\n".join(parts).encode(), b"\n"])
    return [name for name, (_, cause) in missed.items() if not cause]


def _cause(name: str, causes: Mapping[str, str]) -> str:
    matching = (cause for key, cause in causes.items() if fnmatch.fnmatchcase(name, key))
    return causes.get(name) or next(matching, "")


def _hardware(suites: list[Suite]) -> str:
    groups: dict[tuple[str, ...], list[str]] = {}
    for suite in suites:
        each = suite.machine
        label = (
            each.processor if each.label == each.processor else f"{each.label}: {each.processor}"
        )
        groups.setdefault((label, each.system, each.build, each.date), []).append(suite.name)
    rows = [
        [*key, "all" if len(groups) == 1 else ", ".join(names)] for key, names in groups.items()
    ]
    return markdown(["Processor", "System", "Build", "Date", "Suites"], rows, left=5)


def _section(suite: Suite) -> Iterator[str]:
    yield f"## Suite `{suite.name}`"
    if suite.description:
        yield suite.description
    quotients = {result.name.partition(" / ")[0] for result in suite.results if result.top}
    rows = [
        [
            r.name,
            *figures(r),
            target_of(r),
            target_of(r) and ("MISSED" if r.misses_target else "met"),
        ]
        for r in suite.results
        # A time that is the top of a ratio shows in that row.
        if r.kind != "time" or r.name not in quotients
    ]
    yield markdown([*FIGURES, "Target", "Result"], rows)
    if suite.skipped:
        yield textwrap.fill(f"Not measured in this run: {'; '.join(suite.skipped)}.", 100)


def _margin(result: Result, value: float) -> float:
    """How many times better than its target a value is, within the chart's range."""
    top, bottom = (value, result.at_least) if result.at_least else (result.at_most or 0.0, value)
    return min(max(top / bottom if bottom else 100.0, 0.01), 100.0)


def _chart(results: list[Result]) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    style = {"svg.fonttype": "none", "svg.hashsalt": "retick", "font.size": 8, "text.color": _INK}
    with rc_context({**style, "text.parse_math": False}):  # type: ignore[dict-item]
        chart = Figure(figsize=(9, 1 + 0.17 * len(results)), layout="constrained")
        axes = chart.subplots()
        for place, result in enumerate(results):
            colour, margin = (
                _MISSED if result.misses_target else _MET,
                _margin(result, result.value),
            )
            axes.barh(place, margin - 1, 0.6, 1, color=colour)
            if result.low is not None and result.high is not None:
                ends = [_margin(result, end) for end in (result.low, result.high)]
                axes.plot(ends, [place, place], color=_INK, linewidth=0.8)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.axvline(1, color=_INK, linewidth=0.8)
        axes.set_yticks(range(len(results)), [result.name for result in results])
        axes.set_ylim(len(results) - 0.5, -0.5)
        axes.set_xlabel("times better than the target, with the 95% interval (left of 1: missed)")
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
        picture = io.BytesIO()
        chart.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    return picture.getvalue()
