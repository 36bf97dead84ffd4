"""Says how today's code departs from a recording."""

from dataclasses import replace

import retick_checkpoint
from retick import Engine
from retick._files import FilePath
from retick_replay._blame import Witness
from retick_replay._diff import Diff, diff_states, diff_tick, program_changes, seek_all, step_all
from retick_replay._identity import explain_mismatch
from retick_replay._player import Player


def starts_as_built(player: Player) -> bool:
    """Whether the log's first state is one that a model's `build` may be expected to give."""
    first = f"{player.description.hash:016x}"
    return not player.first_tick and player.description.provenance.get("built_hash", first) == first


def diff_start(player: Player, engine: Engine, limit: int) -> Diff | None:
    """How a newly built engine differs from the log's first state, if the log can belong to it."""
    recorded = player.engine
    if explain_mismatch(recorded, engine) or recorded.state_hash() == engine.state_hash():
        return None
    return diff_states(recorded, engine, limit, ["the model's build() gives another first state"])


def diff_departure(path: FilePath, engine: Engine, limit: int, memory_limit: int | None) -> Diff:
    """How the tick that `engine` has just run differs from the log's. A is the log."""
    data = retick_checkpoint.dumps(engine)
    with (
        Player(path, backend="interp", memory_limit=memory_limit) as player,
        # A copy from a file has its systems in the order that they run.
        retick_checkpoint.loads(data, backend="interp", memory_limit=2**64 - 1) as today,
    ):
        sides = {"the log": player}
        notes = program_changes(player.engine, today, "the log", "the model")
        notes += seek_all(sides, engine.tick - 1)
        witness = Witness(player.engine)
        notes += step_all(sides)
        found = diff_tick(witness, today, None, limit)
        return replace(found, result="divergent", notes=(*notes, *found.notes))
