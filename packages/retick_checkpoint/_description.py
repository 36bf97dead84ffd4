"""What a checkpoint or a log says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from retick import Config
from retick._core import text
from retick._errors import printable
from retick._ffi import ffi, lib
from retick._files import FilePath, Source
from retick._reflect import MATHS


@dataclass(frozen=True, kw_only=True)
class Description:
    """The facts of a file. `provenance` is text from anyone: escape it before showing it."""

    kind: Literal["checkpoint", "log"]
    size: int
    versions: Mapping[str, int]
    """Of the format, the program's encoding, the arithmetic and the hash."""
    provenance: Mapping[str, str]
    config: Config
    program_digest: int
    host_systems: int
    tick: int
    """Of the state, or of a log's first; so too are `hash`, `entities` and `stopped`."""
    hash: int
    entities: int
    stopped: bool
    last_tick: int
    last_hash: int
    keyframes: int
    commands: int
    """Inputs count too."""
    failed: bool
    """Whether the log ends with the inputs of a tick that failed."""
    complete: bool
    """False for a log that is cut or damaged: `damage` says what lies after `valid_size` bytes."""
    valid_size: int
    damage: str


def describe(path: FilePath, *, memory_limit: int | None = None) -> Description:
    """Read a checkpoint or a log through, checking every checksum. It builds no engine."""
    found = ffi.new("rtk_description **")
    Source(path=path, memory_limit=memory_limit).read(lib.rtk_file_describe, found)
    return taken(found[0])


def taken(struct: Any) -> Description:
    """Convert an `rtk_description`, and destroy it."""
    try:
        return converted(struct)
    finally:
        lib.rtk_description_destroy(struct)


def converted(struct: Any) -> Description:
    notes = (struct.provenance.notes[n] for n in range(struct.provenance.count))
    parts = ("format", "program", "arithmetic", "hash")
    return Description(
        kind="log" if struct.is_log else "checkpoint",
        size=struct.file_size,
        versions={part: getattr(struct, f"{part}_version") for part in parts},
        provenance={text(note.key): text(note.value) for note in notes},
        config=Config(
            tick_rate_hz=struct.identity.tick_rate_hz,
            entity_budget=struct.entity_budget,
            churn_per_frame_budget=struct.churn_budget,
            seed=struct.identity.seed,
            deterministic=struct.deterministic,
            math=MATHS[struct.identity.math],
        ),
        program_digest=struct.program_digest,
        host_systems=struct.callback_count,
        tick=struct.tick,
        hash=struct.hash,
        entities=struct.entity_count,
        stopped=struct.stopped,
        last_tick=struct.last_tick,
        last_hash=struct.last_hash,
        keyframes=struct.keyframe_count,
        commands=struct.command_count,
        failed=struct.tick_failed,
        complete=struct.complete,
        valid_size=struct.valid_size,
        damage=printable(text(struct.damage)),
    )
