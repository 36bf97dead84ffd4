"""OpenCL C's math functions and constants, as far as rate snippets may use them."""

import math
from collections.abc import Callable

from retick_colony._rate_graph import RateGraph, Term
from retick_colony._rates import ExtraOp, Operation, RateOp
from retick_colony._vector import binary32

_LARGEST = binary32(3.4028234663852886e38)
_NAMED = {"M_PI": math.pi, "M_PI_2": math.pi / 2, "M_E": math.e, "M_LN2": math.log(2)}
_NAMED |= {"M_LN10": math.log(10), "M_SQRT2": math.sqrt(2)}

CONSTANTS = {
    **{name + suffix: binary32(value) for name, value in _NAMED.items() for suffix in ("", "_F")},
    "FLT_MAX": _LARGEST,
    "MAXFLOAT": _LARGEST,
    "FLT_MIN": 2.0**-126,
    "FLT_EPSILON": 2.0**-23,
    "INFINITY": math.inf,
}
# Given only integers, these give one.
KEEP_INTEGERS = ("abs", "min", "max", "clamp")


class Math:
    """A public method for each function that is more than one instruction."""

    def __init__(self, graph: RateGraph) -> None:
        self._graph = graph

        def one(operation: Operation) -> Callable[[Term], Term]:
            return lambda x: graph.apply(operation, x)

        def two(operation: Operation) -> Callable[[Term, Term], Term]:
            return lambda x, y: graph.apply(operation, x, y)

        self._add, self._sub = two(RateOp.ADD), two(RateOp.SUBTRACT)
        self._mul, self._div = two(RateOp.MULTIPLY), two(RateOp.DIVIDE)
        self._less, self._negate = two(RateOp.LESS), one(RateOp.NEGATE)
        self.exp, self.log = one(RateOp.EXPONENTIAL), one(RateOp.LOGARITHM)
        self.sin, self.cos, self.tan = one(ExtraOp.SINE), one(ExtraOp.COSINE), one(ExtraOp.TANGENT)
        self.atan2 = two(ExtraOp.ARCTANGENT)
        self.pow = self.powr = self.pown = two(RateOp.POWER)
        self.min = self.fmin = two(RateOp.MINIMUM)
        self.max = self.fmax = two(RateOp.MAXIMUM)
        self.abs = self.fabs = graph.absolute
        self.floor, self.ceil = graph.floor, graph.ceiling
        self.trunc, self.rint = graph.truncated, graph.nearest_even
        self.fma = self.mad

    def sqrt(self, x: Term) -> Term:
        return self.pow(x, 0.5)

    def rsqrt(self, x: Term) -> Term:
        return self._div(1.0, self.sqrt(x))

    def cbrt(self, x: Term) -> Term:
        return self._graph.with_sign(self.pow(self.abs(x), binary32(1 / 3)), x)

    def hypot(self, x: Term, y: Term) -> Term:
        return self.sqrt(self.mad(x, x, self._mul(y, y)))

    def exp2(self, x: Term) -> Term:
        return self.pow(2.0, x)

    def exp10(self, x: Term) -> Term:
        return self.pow(10.0, x)

    def log2(self, x: Term) -> Term:
        return self._div(self.log(x), CONSTANTS["M_LN2"])

    def log10(self, x: Term) -> Term:
        return self._div(self.log(x), CONSTANTS["M_LN10"])

    def log1p(self, x: Term) -> Term:
        # The quotient undoes the rounding of 1 + x.
        kept = self._sub(rounded := self._add(1.0, x), 1.0)
        return self._graph.select(kept, self._mul(self.log(rounded), self._div(x, kept)), x)

    def expm1(self, x: Term) -> Term:
        kept = self._sub(rounded := self.exp(x), 1.0)
        near = self._graph.select(kept, self._mul(kept, self._div(x, self.log(rounded))), x)
        return self._graph.select(self._less(self.abs(x), 1.0), near, kept)

    def sinh(self, x: Term) -> Term:
        return self._mul(0.5, self._sub(self.expm1(x), self.expm1(self._negate(x))))

    def cosh(self, x: Term) -> Term:
        return self._mul(0.5, self._add(self.exp(x), self.exp(self._negate(x))))

    def tanh(self, x: Term) -> Term:
        less = self.expm1(self._mul(-2.0, self.abs(x)))
        return self._graph.with_sign(self._div(self._negate(less), self._add(less, 2.0)), x)

    def atan(self, x: Term) -> Term:
        return self.atan2(x, 1.0)

    def asin(self, x: Term) -> Term:
        return self.atan2(x, self._other_side(x))

    def acos(self, x: Term) -> Term:
        return self.atan2(self._other_side(x), x)

    def round(self, x: Term) -> Term:
        whole = self.floor(size := self.abs(x))
        away = self._graph.negation(self._less(self._sub(size, whole), 0.5))
        return self._graph.with_sign(self._add(whole, away), x)

    def fmod(self, x: Term, y: Term) -> Term:
        return self._graph.with_sign(self._graph.apply(ExtraOp.MODULO, self.abs(x), self.abs(y)), x)

    def fdim(self, x: Term, y: Term) -> Term:
        return self.max(self._sub(x, y), 0.0)

    def sign(self, x: Term) -> Term:
        return self._sub(self._less(0.0, x), self._less(x, 0.0))

    def copysign(self, x: Term, y: Term) -> Term:
        return self._graph.with_sign(self.abs(x), y)

    def clamp(self, x: Term, low: Term, high: Term) -> Term:
        return self.min(self.max(x, low), high)

    def mad(self, x: Term, y: Term, z: Term) -> Term:
        return self._add(self._mul(x, y), z)

    def mix(self, x: Term, y: Term, share: Term) -> Term:
        return self.mad(self._sub(y, x), share, x)

    def step(self, edge: Term, x: Term) -> Term:
        return self._graph.negation(self._less(x, edge))

    def smoothstep(self, low: Term, high: Term, x: Term) -> Term:
        t = self.clamp(self._div(self._sub(x, low), self._sub(high, low)), 0.0, 1.0)
        return self._mul(self._mul(t, t), self.mad(-2.0, t, 3.0))

    def _other_side(self, x: Term) -> Term:
        return self.sqrt(self._mul(self._sub(1.0, x), self._add(1.0, x)))
