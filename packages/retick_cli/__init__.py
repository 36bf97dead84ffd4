"""The `retick` command."""

from retick_cli._main import main

__all__ = ["main"]
