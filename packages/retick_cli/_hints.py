"""Commands that we suggest must work when pasted."""

import os
import shlex


def command_name() -> str:
    """Return what the user typed to start us: a checkout's `tools/retick` is not on the PATH."""
    return shlex.quote(os.environ.get("_RETICK_COMMAND", "retick"))
