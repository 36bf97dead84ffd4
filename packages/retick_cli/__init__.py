"""The `retick` command."""
