"""Save an engine as data, and load it again."""
