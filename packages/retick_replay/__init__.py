"""Record runs, play them again, and compare them."""

from retick_replay._compare import Difference
from retick_replay._diff import Diff, diff
from retick_replay._player import MismatchError, Player
from retick_replay._recorder import Recorder
from retick_replay._recover import recover

__all__ = ["Diff", "Difference", "MismatchError", "Player", "Recorder", "diff", "recover"]
