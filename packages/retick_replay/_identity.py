"""Whether a log can belong to an engine."""

from dataclasses import dataclass, replace

from retick import Engine
from retick._ffi import ffi, lib

# Each part: its name in a sentence, its name in a row, and how its value is written.
_PARTS = {
    "seed": ("seed", "seed", "016x"),
    "tick_rate_hz": ("tick rate", "tick_rate_hz", "d"),
    "schema": ("schema", "component_schema_hash", "016x"),
    "math": ("math", "math_backend_id", "d"),
    "config": ("config", "config_hash", "016x"),
}
SETTINGS = (
    *("seed", "tick_rate_hz", "math"),
    *("entity_budget", "churn_per_frame_budget", "deterministic"),
)


@dataclass(frozen=True)
class _Identity:
    seed: int
    tick_rate_hz: int
    schema: int
    math: int
    config: int


def _identify(engine: Engine) -> _Identity:
    found = ffi.new("rtk_identity *")
    with engine._core as pointer:
        engine._core.check(lib.rtk_engine_identify(pointer, found))
    return _Identity(**{part: getattr(found, part) for part in _PARTS})


def explain_mismatch(recorded: Engine, other: Engine, *, schema: bool = True) -> str | None:
    """Name each part in which `other` differs from a log's engine, with a row for every part."""
    ours, theirs = _identify(recorded), _identify(other)
    if not schema:
        theirs = replace(theirs, schema=ours.schema)
    if ours == theirs:
        return None
    differing, rows = [], []
    for part, (name, label, form) in _PARTS.items():
        left, right = getattr(ours, part), getattr(theirs, part)
        differing += [name] * (left != right)
        verdict = "DIFFERS" if left != right else "match"
        rows.append(f"  {label:20} {verdict}  log={left:{form}}  config={right:{form}}")
    for name in SETTINGS:
        left, right = getattr(recorded.config, name), getattr(other.config, name)
        if left != right:
            rows.append(f"  {name} is {left} in the log, and {right} here")
    if ours.schema != theirs.schema and ours.math == theirs.math:
        rows += (f"  {line}" for line in schema_changes(recorded, other, "in the log", "here"))
    head = f"replay identity mismatch in {', '.join(differing)}; use what it was recorded with"
    return "\n".join([head, *rows])


def schema_changes(left: Engine, right: Engine, here: str, there: str) -> list[str]:
    """A sentence for each type that two engines do not have alike."""
    ours, theirs = _outlines(left), _outlines(right)
    changes = []
    for name in sorted(ours.keys() | theirs.keys()):
        first, second = (side.get(name, ("absent", ())) for side in (ours, theirs))
        if first[0] != second[0]:
            changes.append(f"{name} is {first[0]} {here}, and {second[0]} {there}")
        elif first != second:
            changes.append(f"{name} has other defaults {here} than {there}")
    return changes


def _outlines(engine: Engine) -> dict[str, tuple[str, tuple[bytes, ...]]]:
    outlines = {}
    for name, stored in engine._program.types.items():
        sides = engine._program.grids.get(name, ((), 0))[0]
        kind = " ".join(filter(None, ["x".join(map(str, sides)), stored.kind.name.lower()]))
        fields = ", ".join(f"{field.name}: {field.title}" for field in stored.fields)
        outlines[name] = (f"{kind} ({fields})", tuple(field.initial for field in stored.fields))
    return outlines
