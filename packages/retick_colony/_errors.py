"""The colony's errors. Each is a `RetickError`, and also the built-in one that models expect."""

from retick import RetickError


class ColonyValueError(RetickError, ValueError):
    """A bad value: out of range, an unstable dt, a non-finite rate, a cell too short to divide."""


class ColonyTypeError(RetickError, TypeError):
    """A value of the wrong type."""


class ColonyIndexError(RetickError, IndexError):
    """An unknown cell, or a point outside the signal grid."""


class ColonyRuntimeError(RetickError, RuntimeError):
    """A call out of order, or a solver that failed."""
