"""Record runs, play them again, and compare them."""

from retick_replay._compare import Difference
from retick_replay._diff import Diff, diff
from retick_replay._player import MismatchError, Player
from retick_replay._recorder import Recorder
from retick_replay._recover import recover
from retick_replay._rollback import DesyncError, RollbackSession

__all__ = [
    "DesyncError",
    "Diff",
    "Difference",
    "MismatchError",
    "Player",
    "Recorder",
    "RollbackSession",
    "diff",
    "recover",
]
