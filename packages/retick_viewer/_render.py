"""From an engine or a file to a picture."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from retick import Engine, RetickError
from retick._arguments import whole
from retick._files import FilePath, path_bytes
from retick._log import emit
from retick._writing import write_whole
from retick_colony import Simulation, SimulationController, native_simulation
from retick_replay import Player
from retick_runner._cell_colours import follow_model
from retick_runner._stored import chosen_ticks, open_stored, visit
from retick_viewer._frames import Choice, Frame, Painter
from retick_viewer._shapes import Menu
from retick_viewer._subjects import subject_of

KINDS = ("png", "svg", "gif")

_USUAL_FRAMES = 100
_MOST_FRAMES = 2000  # a GIF is put together in memory
_FRAME_RATE = 20


def render(
    source: Engine | Simulation | SimulationController | FilePath,
    output: FilePath,
    *,
    tick: int | None = None,
    start: int | None = None,
    every: int | None = None,
    colour: str | None = None,
    grid: str | None = None,
    axis: str = "z",
    layer: int | None = None,
    width: int = 800,
    **options: Any,
) -> range:
    """Draw an engine, a colony, a checkpoint or a log as the PNG, SVG or GIF that `output` names.

    A log is drawn at `tick`, by default its last; a GIF shows each `every`-th from `start` to
    that. `options` are those of `retick_checkpoint.load`. Returns the ticks that were drawn.
    """
    from retick_viewer import _pictures

    target = os.fsdecode(path_bytes(output))
    if (kind := os.path.splitext(target)[1][1:].lower()) not in KINDS:
        raise RetickError(f"{target} is not named as a picture; end it in .png, .svg or .gif")
    if kind != "gif" and (start, every) != (None, None):
        raise RetickError(f"a {kind.upper()} shows one tick; for a range, end the name in .gif")
    width = whole("width", width, 200, 8000)
    choice = Choice(colour, grid, axis, layer)
    with ExitStack() as stack:
        opened: Engine | Player
        if isinstance(source, Simulation | SimulationController):
            follow_model(source)
            source = native_simulation(source).engine
        if isinstance(source, Engine):
            opened, name = source, source._origin.get("model", "the world")
        else:
            opened, name = open_stored(source, stack, **options), os.path.basename(source)
        ticks = chosen_ticks(opened, name, start, None if tick is None else whole("tick", tick))
        engine = opened.engine if isinstance(opened, Player) else opened
        subject, painter = subject_of(engine), Painter()
        title = engine._origin.get("model", name)

        def frames(ticks: range) -> Iterator[tuple[Frame, str]]:
            for each in visit(opened, ticks):
                yield painter.frame(subject, choice), f"{title}, tick {each.tick}"

        [(frame, heading)] = frames(ticks[-1:])
        _check(choice, frame, subject.menu(), name)
        if not frame.bodies and frame.sheet is None and (count := engine.world.count()):
            fix = 'in the model, call engine.draw(T, position="field") or position=("x", "y")'
            emit("warn", "render", "nothing_drawn", f"no entity has a place; {fix}", entities=count)
        if kind == "gif":
            ticks = _thinned(ticks, every)
            # A first pass finds the box and the range of colours that all frames will share.
            boxes = np.array([(each.low, each.high) for each, _ in frames(ticks)])
            box = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
            data = _pictures.film(frames(ticks), box, width, _FRAME_RATE)
        else:
            ticks, data = ticks[-1:], _pictures.still(frame, heading, kind, width)
    write_whole(target, [data])
    return ticks


def _check(choice: Choice, frame: Frame, menu: Menu, name: str) -> None:
    choice.check(menu)
    if choice.layer is not None and choice.layer >= (
        layers := frame.sheet.layers if frame.sheet else 0
    ):
        raise RetickError(
            f"layer is {choice.layer}, but {name} has {layers} along {choice.axis}; count from 0"
        )


def _thinned(ticks: range, every: int | None) -> range:
    if every is None:
        # It ends on the last tick, which is the one that people look for.
        return ticks[:: -max(1, math.ceil((len(ticks) - 1) / _USUAL_FRAMES))][::-1]
    if len(shown := ticks[:: whole("every", every, 1)]) > _MOST_FRAMES:
        raise RetickError(
            f"that is {len(shown):,} frames, and a GIF takes {_MOST_FRAMES:,}; draw every "
            f"{math.ceil(len(ticks) / _MOST_FRAMES)} ticks, or fewer of them"
        )
    return shown
