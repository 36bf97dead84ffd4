"""A message for the page: a length, that much JSON, and then the arrays that the JSON points to."""

import json
import struct
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick_viewer._frames import Frame
from retick_viewer._shapes import Ids

_ALIGNMENT = 8
_MARKED, _PICKED = 1, 2


class Message:
    def __init__(self) -> None:
        self._parts: list[Any] = []
        self._size = 0

    def pane(self, frame: Frame, marked: Ids, picked: int | None) -> dict[str, object]:
        """Add a frame's arrays, and return its JSON."""
        groups = []
        for bodies, colours in zip(frame.bodies, frame.colours, strict=True):
            geometry = np.column_stack([bodies.centre, bodies.axis, bodies.radius])
            flags = _MARKED * np.isin(bodies.ids, marked) + _PICKED * (bodies.ids == (picked or 0))
            groups.append(
                {
                    "shape": int(bodies.shape),
                    "count": len(bodies.ids),
                    "ids": self._add(bodies.ids, "<u8"),
                    "geometry": self._add(geometry, "<f4"),
                    "colours": self._add(np.column_stack([colours, flags.astype("u1")]), "u1"),
                }
            )
        pane: dict[str, object] = {
            "groups": groups,
            "walls": {"count": len(frame.walls), "points": self._add(frame.walls, "<f4")},
            "low": frame.low.tolist(),
            "high": frame.high.tolist(),
        }
        if sheet := frame.sheet:
            pane["sheet"] = {
                "height": sheet.image.shape[0],
                "width": sheet.image.shape[1],
                "image": self._add(sheet.image, "u1"),
                "layers": sheet.layers,
                **{name: getattr(sheet, name).tolist() for name in ("corner", "across", "up")},
            }
        return pane | {"legends": [asdict(legend) for legend in frame.legends]}

    def finish(self, head: dict[str, object]) -> bytes:
        text = json.dumps(head, allow_nan=False).encode()
        text += b" " * (-(len(text) + 4) % _ALIGNMENT)
        return b"".join([struct.pack("<I", len(text)), text, *self._parts])

    def _add(self, array: NDArray[Any], dtype: str) -> int:
        packed = np.ascontiguousarray(array, dtype).reshape(-1)
        offset, padding = self._size, -packed.nbytes % _ALIGNMENT
        self._parts += [packed.data, bytes(padding)]
        self._size += packed.nbytes + padding
        return offset
