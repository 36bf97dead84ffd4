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


class ControllerPlanError(RetickError, ValueError):
    """A step's plan that is not valid. None of it has been applied."""


class ControllerStateError(RetickError, ValueError):
    """A controller's settings or saved state that are not valid."""


class BatchError(RetickError, RuntimeError):
    """A model that cannot be built, resumed or run."""


class LegacyCompatibilityError(RetickError, RuntimeError):
    """A CellModeller model, or its saved state, that cannot be run."""
