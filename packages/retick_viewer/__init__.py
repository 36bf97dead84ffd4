"""Pictures of a run. The browser page is the command `retick view`."""

from retick_viewer._render import render

__all__ = ["render"]
