"""A model's own copy of Python's and NumPy's global random generators."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def _listed(state: Any) -> Any:
    """NumPy takes a Mersenne Twister's words back several times faster as a list."""
    if isinstance(state, tuple):
        return state[0], state[1].tolist(), *state[2:]
    if state["bit_generator"] == "MT19937":
        state["state"]["key"] = state["state"]["key"].tolist()
    return state


class Streams:
    """CellModeller's models draw from the globals, which are swapped in only while they run.

    `jitter` is apart, so that a model's own draws do not depend on how its cells divide.
    """

    def __init__(self, seed: int, python: random.Random) -> None:
        self.python = python
        self.jitter = random.Random(f"jitter {seed}")
        words = seed if seed < 2**32 else [seed & 0xFFFFFFFF, seed >> 32]
        self.numpy: Any = _listed(np.random.RandomState(words).get_state())
        self._seeded = self.numpy
        self._is_active = False

    @property
    def has_used_numpy(self) -> bool:
        return bool(self.numpy != self._seeded)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Run a model's code on these streams. If it fails, they stay as they were."""
        if self._is_active:
            yield
            return
        hosts = random.getstate(), _listed(np.random.get_state(legacy=False))
        jitter = self.jitter.getstate()
        try:
            self._is_active = True
            random.setstate(self.python.getstate())
            np.random.set_state(self.numpy)
            yield
            self.python.setstate(random.getstate())
            self.numpy = _listed(np.random.get_state())
        except BaseException:
            self.jitter.setstate(jitter)
            raise
        finally:
            self._is_active = False
            random.setstate(hosts[0])
            np.random.set_state(hosts[1])
