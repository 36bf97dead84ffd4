"""Runs a source as the page asks, on the caller's thread, and makes the frames that it wants."""

import math
import queue
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from retick import RetickError
from retick._arguments import whole
from retick._errors import printable
from retick_viewer._frames import Choice, Painter
from retick_viewer._plots import TICK_TIME, Plots
from retick_viewer._server import Server
from retick_viewer._sources import Source
from retick_viewer._subjects import subject_of
from retick_viewer._wire import Message

SPEEDS = (0.05, 0.25, 1.0, 4.0, 16.0, 0.0)  # times the tick rate; 0 is flat out

_SLICE = 0.02  # seconds of ticks between looks at the page's requests
_UNSHOWN = ("drawing", "enums")  # of the provenance
_FRAME_GAP = 1 / 60
_DRAWING_SHARE = 0.05  # of the time of a run that has none to spare


class Session:
    def __init__(
        self, source: Source, server: Server, choice: Choice, tell: Callable[[str], object]
    ) -> None:
        self._source, self._server, self._choice, self._tell = source, server, choice, tell
        self.playing, self.speed, self.closing = False, 1.0, False
        self._message = ""
        self._picked: int | None = None
        self._is_stale = True
        self._stride = 1
        self._due = self._next_frame = 0.0
        self._begin()
        choice.check(self._subjects[0].menu())

    def run(self) -> None:
        """Serve until `closing`."""
        self._due = time.monotonic()
        while not self.closing:
            for request in self._requests():
                self._attempt(self._obey, request)
            if self.playing:
                self._attempt(self._advance)
            if self._wants_frame() and time.monotonic() >= self._next_frame:
                self._publish()

    def _begin(self) -> None:
        self._subjects = [subject_of(engine) for engine in self._source.engines]
        self._painter, self._plots = Painter(), Plots()
        self._plots.add(self._source.tick, self._subjects[0].totals())
        self._next_sample = 0.0

    def _wants_frame(self) -> bool:
        return self._is_stale and self._server.is_wanted

    def _requests(self) -> list[dict[str, Any]]:
        wake = time.monotonic() + 0.1
        wake = min(wake, self._due) if self.playing else wake
        wake = min(wake, self._next_frame) if self._wants_frame() else wake
        found = []
        try:
            found.append(self._server.requests.get(timeout=max(0, wake - time.monotonic())))
            for _ in range(self._server.requests.qsize()):
                found.append(self._server.requests.get_nowait())
        except queue.Empty:
            pass
        asked = [request for request in found if request is not None]
        # Of the places that a drag along the timeline passed, only the last is worth reaching.
        follows = [request.get("do") for request in asked[1:]] + [None]
        return [
            r for r, then in zip(asked, follows, strict=False) if not r.get("do") == then == "seek"
        ]

    def _attempt(self, action: Callable[..., None], *arguments: object) -> None:
        try:
            action(*arguments)
        except RetickError as error:
            self.playing = False
            self._say(str(error))

    def _say(self, message: str) -> None:
        self._message, self._is_stale = message, True
        self._tell("\n".join(map(printable, message.split("\n"))))

    def _obey(self, request: dict[str, Any]) -> None:
        self._is_stale, self._message = True, ""
        match request:
            case {"do": "play"}:
                self.playing, self._due = self._source.can_run, time.monotonic()
            case {"do": "pause"}:
                self.playing = False
            case {"do": "step"}:
                self.playing = False
                self._step(1)
            case {"do": "reset"}:
                self.playing = False
                try:
                    self._source.reset()
                finally:
                    self._begin()
            case {"do": "speed", "value": int() | float() as speed} if speed in SPEEDS:
                self.speed, self._due = float(speed), time.monotonic()
            case {"do": "seek", "value": str(tick)}:
                self._source.seek(_number("tick", tick))
                self._plots.add(self._source.tick, self._subjects[0].totals())
            case {"do": "save"}:
                self._say(self._source.save())
            case {"do": "pick", "value": str() | None as identity}:
                self._picked = None if identity is None else _number("id", identity)
            case {"do": "colour" | "grid" | "axis" | "layer" as name, "value": value}:
                choice = self._choice if name == "colour" else replace(self._choice, layer=None)
                choice = replace(choice, **{name: value})
                choice.check(self._subjects[0].menu())
                self._choice = choice

    def _advance(self) -> None:
        now, ticks = time.monotonic(), self._stride
        if self.speed:
            period = 1 / (self.speed * self._source.engines[0].config.tick_rate_hz)
            if now < self._due:
                return
            ticks = min(ticks, math.floor((now - self._due) / period) + 1)
            # A run that cannot keep up goes as fast as it can, and never hurries later.
            self._due = max(self._due + ticks * period, now - 0.1)
        if self._step(ticks) < ticks:
            self.playing = False
            self._message = "the log ends here" if self._source.span else "the model has stopped"

    def _step(self, ticks: int) -> int:
        began, self._is_stale = time.monotonic(), True
        ran = self._source.step(ticks)
        ended = time.monotonic()
        if ran:
            each = max(ended - began, 1e-9) / ran
            self._stride = max(1, min(int(_SLICE / each), 4 * self._stride, 1 << 20))
            if ended >= self._next_sample or not self.playing:
                values = self._subjects[0].totals() | {TICK_TIME: 1000 * each}
                self._plots.add(self._source.tick, values)
                self._next_sample = ended + max(0.05, 100 * (time.monotonic() - ended))
        return ran

    def _publish(self) -> None:
        began, source, message = time.monotonic(), self._source, Message()
        marked, differences = source.differences()
        frames = [self._painter.frame(subject, self._choice) for subject in self._subjects]
        menu = self._subjects[0].menu()
        panes = [
            message.pane(frame, subject.identify(marked), self._picked)
            | {
                "name": name,
                "picked": None if self._picked is None else subject.describe(self._picked),
            }
            for name, subject, frame in zip(source.names, self._subjects, frames, strict=True)
        ]
        origin = source.engines[0]._origin
        head: dict[str, object] = {
            "tick": str(source.tick),
            "span": source.span and [str(tick) for tick in source.span],
            "canRun": source.can_run,
            "canSave": source.output is not None,
            "playing": self.playing,
            "speed": self.speed,
            "speeds": SPEEDS,
            "message": self._message or source.notice,
            "colours": list(menu.colours.items()),
            "grids": list(menu.grids.items()),
            "choice": asdict(frames[0].choice),
            "isPicking": self._picked is not None,
            "differences": differences,
            "plots": self._plots.as_json(),
            "provenance": {
                key: value[:200] for key, value in origin.items() if key not in _UNSHOWN
            },
            "panes": panes,
        }
        self._server.publish(message.finish(head))
        self._is_stale, ended = False, time.monotonic()
        is_behind = self.playing and (not self.speed or self._due < began - _SLICE)
        rest = (ended - began) * (1 / _DRAWING_SHARE - 1) if is_behind else 0
        self._next_frame = max(began + _FRAME_GAP, ended + rest)


def _number(name: str, text: str) -> int:
    """Ticks and ids travel as text, since a page's numbers stop being exact at 2^53."""
    return whole(name, int(text) if text.isascii() and text.isdigit() and len(text) < 21 else text)
