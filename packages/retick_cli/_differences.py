"""Words and JSON for a comparison, which `diff` and `replay --model` share."""

import dataclasses
import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from retick_replay import Diff, Difference


def as_json(report: object) -> str:
    """JSON has no word for NaN or infinity, so those become strings."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [strict(each) for each in value]
        if isinstance(value, bytes):
            return value.hex()
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(strict(report))


def details(found: "Diff") -> dict[str, object]:
    return {
        "differing_items": sum(found.counts.values()),
        "items": [dataclasses.asdict(each) for each in found.differences],
        "counts": found.counts,
        "notes": found.notes,
    }


def sentence(difference: "Difference", a: str, b: str) -> str:
    """One difference between the sides that are called `a` and `b`."""
    if difference.a is None or difference.b is None:
        text = f"{difference.place}: only in {a if difference.b is None else b}"
    else:
        text = f"{difference.place}: {difference.a} in {a}, {difference.b} in {b}"
    causes = [f"set by {difference.command}"] if difference.command else []
    causes += [f"last written by system '{difference.system}'"] if difference.system else []
    return "; ".join([text, *causes])


def closing_lines(found: "Diff") -> Iterator[str]:
    if sum(found.counts.values()) > len(found.differences):
        yield "in all: " + ", ".join(f"{name} x {count}" for name, count in found.counts.items())
    for note in found.notes:
        yield f"note: {note}"
