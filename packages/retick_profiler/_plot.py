"""A timeline as a picture: the rows' times, stacked, tick by tick."""

import io
import os

import numpy as np

from retick import RetickError
from retick._errors import printable
from retick._writing import write_whole
from retick_profiler._timeline import Timeline

FORMATS = ("png", "svg", "pdf")
_MOST_ROWS = 9
_MOST_TICKS = 1200


def picture_format(path: str) -> str:
    ending = os.path.splitext(path)[1].lower().removeprefix(".")
    if ending not in FORMATS:
        raise RetickError(f"cannot plot to {path!r}; end the name in .png, .svg or .pdf")
    return ending


def plot(timeline: Timeline, path: str, title: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    totals, summary = timeline.by_tick(), list(timeline.summary().items())
    # Of each group of ticks the slowest is drawn, so that no spike is averaged away.
    groups = np.array_split(np.arange(timeline.ticks), min(timeline.ticks, _MOST_TICKS))
    shown = [group[totals[group].argmax()] for group in groups]
    edges = timeline.first_tick + np.array([*(group[0] for group in groups), timeline.ticks])
    layers = [(row.name, timeline.by_tick(number)[shown]) for number, row in summary[:_MOST_ROWS]]
    if len(summary) > _MOST_ROWS:
        layers.append(("the rest", totals[shown] - np.sum([each for _, each in layers], axis=0)))
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(10, 4.5), layout="constrained")
        axes, floor, bands = figure.subplots(), np.zeros(len(shown)), []
        for _, times in layers:
            bands.append(axes.stairs(floor + times, edges, baseline=floor, fill=True))
            floor = floor + times
        axes.set(title=printable(title), xlabel="tick", ylabel="ms", xlim=edges[[0, -1]])
        axes.set_ylim(bottom=0)
        names = [printable(name) for name, _ in layers]
        figure.legend(bands[::-1], names[::-1], loc="outside right upper", frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format=picture_format(path), dpi=130)
    write_whole(path, [picture.getvalue()])
