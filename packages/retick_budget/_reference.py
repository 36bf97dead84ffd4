"""A fixed piece of work that shares no code with the engine, to measure the machine by.

Stored ratios are to this work, so changing it means changing `NAME` and every baseline.
"""

import numpy as np

NAME = "reference 1"
_LENGTH = 4096


class Reference:
    """About equal parts of vector arithmetic, gathering, branching code and a dependent chain."""

    def __init__(self) -> None:
        self._order = np.arange(_LENGTH) * 1237 % _LENGTH
        # One block, since the distances between the arrays decide how they share the cache.
        block = np.ones(4 * (_LENGTH + 272) + 16, np.float32)
        start = -block.ctypes.data % 64 // 4
        rows = block[start:][: 4 * (_LENGTH + 272)].reshape(4, -1)[:, :_LENGTH]
        self._left, self._right, self._out = rows[:3]
        self._whole = rows[3].view(np.int32)

    def __call__(self) -> None:
        left, right, out, whole = self._left, self._right, self._out, self._whole
        for _ in range(60):
            np.multiply(left, right, out=out)
            np.add(out, left, out=out)
            np.add(whole, whole, out=whole)
        for _ in range(30):
            left.take(self._order, out=out, mode="wrap")
        state = 0
        for turn in range(2500):
            state = (state * 3 + turn) & 255
        for _ in range(10):
            np.cumsum(left, out=out)
