"""A `random.Random` stream as JSON, with the Gaussian that it may be holding back."""

import random
from typing import Any

from retick._arguments import shown
from retick_checkpoint._json_rules import (
    array,
    check_at,
    closed,
    f64,
    integer,
    nullable,
    one_of,
    u32,
)
from retick_checkpoint._json_text import Fault
from retick_colony._errors import ControllerStateError

_KIND = "python-random-mt19937"
_WORDS = 624


def _check_words(state: Any) -> None:
    array(u32, _WORDS + 1)(state)
    check_at(_WORDS, integer(0, _WORDS), state[_WORDS])


random_state_rule = closed(
    {
        "kind": one_of(_KIND),
        "version": one_of(1),
        "state_version": one_of(3),
        "state": _check_words,
        "gauss_next": nullable(f64),
    }
)


def checked_stream(stream: object) -> random.Random:
    if not isinstance(stream, random.Random) or isinstance(stream, random.SystemRandom):
        raise ControllerStateError(
            f"rng is {shown(stream)}; give a random.Random of the model's own, such as context.rng"
        )
    return stream


def capture_random_state(stream: random.Random) -> dict[str, Any]:
    """Everything that decides the stream's next draws."""
    version, words, gauss_next = checked_stream(stream).getstate()
    return {
        "kind": _KIND,
        "version": 1,
        "state_version": version,
        "state": list(words),
        "gauss_next": gauss_next,
    }


def restore_random_state(value: Any) -> random.Random:
    """A new stream that goes on from what `capture_random_state` gave."""
    try:
        random_state_rule(value)
    except Fault as fault:
        raise ControllerStateError(f"the random state is invalid at {fault}") from None
    stream, gauss_next = random.Random(0), value["gauss_next"]
    stream.setstate((3, tuple(value["state"]), None if gauss_next is None else float(gauss_next)))
    return stream
