"""Retick measured beside its peers. Run with `tools/test -e bench`."""
