"""Writes random, well-typed expressions."""

import itertools
from typing import NamedTuple

INTEGERS = ("i32", "u32", "i64", "u64")
NUMBERS = (*INTEGERS, "fx", "f32", "f64")
VECTORS = ("vec2", "vec3")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
EXTREMES = {
    "i32": (-(2**31), 2**31 - 1, 65536),
    "u32": (2**31, 2**32 - 1, 65536),
    "i64": (-(2**63), 2**63 - 1, 2**32),
    "u64": (2**63, 2**64 - 1, 2**32),
    "fx": (-32768.0, 32767.5, 2**-16),
    "f32": (3e38, 1e-40, -0.0),
    "f64": (1e308, 1e-310, -0.0),
}


def type_name(kind):
    if isinstance(kind, tuple):
        return f"Annotated[rt.Array[{type_name(kind[0])}], {kind[1]}]"
    return {"bool": "bool", "entity": "rt.Entity"}.get(kind, f"rt.{kind}")


class Place(NamedTuple):
    """A local or a field. An array's kind is (element, length)."""

    text: str
    kind: object
    writable: bool = False

    @property
    def element(self):
        return self.kind[0] if isinstance(self.kind, tuple) else self.kind


class Expressions:
    """`model` has the declarations, `places` what is in scope, and `has` the parameters."""

    def __init__(self, model):
        self.model, self.random, self.real = model, model.random, model.real
        self.has, self.can_pass, self.places = set(), set(), []
        # Set where a script should mostly keep to what compiled code can run as vector lanes.
        self.in_lanes = False
        self.names = (f"v{number}" for number in itertools.count())

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, p):
        return self.random.random() < p

    def any_kind(self):
        return self.pick(*NUMBERS, "bool", "i32", self.real, self.real, *VECTORS)

    def is_rash(self):
        """Whether to leave out a guard, so that the tick may fail."""
        return self.chance(self.model.rashness)

    def literal(self, kind):
        if kind == "bool":
            return self.pick("True", "False")
        if self.chance(0.08):
            return f"({self.pick(*EXTREMES[kind])!r})"
        if kind in INTEGERS:
            signed = ("(-1)", "(-2)", "(-7)") if kind[0] == "i" else ()
            return self.pick(
                *map(str, (0, 1, 2, 3, 4, 5, 8, 31, 100)), "COUNT", "Mood.WILD", *signed
            )
        plain = (0.0, 1.0, 2.0, 0.5, 0.1, 3.7, 10.25, 2, 1)
        return self.pick(*map(str, plain), "(-1.0)", "(-0.3)", "GAIN", "TUNING.drag")

    def constant(self, kind):
        if kind in VECTORS:
            return f"rt.{kind}({', '.join(self.literal(self.real) for _ in range(int(kind[3])))})"
        if kind == "entity":
            return "rt.Entity(0)"
        return self.literal(kind) if kind == "bool" else f"rt.{kind}({self.literal(kind)})"

    def index(self, length, depth=1, literal=0.25):
        if self.chance(literal):
            return str(self.random.randrange(length))
        value = self.value(self.pick("i32", "i32", *INTEGERS), depth)
        if self.is_rash():
            return self.pick(f"{value} % {length + 1}", f"min({value}, {length - 1})", value)
        return self.pick(f"{value} % {length}", f"rt.clamp({value}, 0, {length - 1})")

    def access(self, place, depth=1):
        if isinstance(place.kind, tuple):
            return f"{place.text}[{self.index(place.kind[1], depth)}]"
        return place.text

    def leaf(self, kind, depth):
        places = [each for each in self.places if depth >= 0 or each.kind == each.element]
        places = [each for each in places if not self.in_lanes or each.kind == each.element]
        same = [each for each in places if each.element == kind]
        if same and (kind == "entity" or self.chance(0.85)):
            return self.access(self.pick(*same, *same[-3:]), depth - 1)
        if kind in VECTORS:
            lanes = (self.value(self.real, depth - 1) for _ in range(int(kind[3])))
            return f"rt.{kind}({', '.join(lanes)})"
        others = [each for each in places if each.element in (*NUMBERS, *VECTORS)]
        if kind == "entity" or not others or self.chance(0.1):
            return self.constant(kind)
        other = self.pick(*others)
        text = self.access(other, depth - 1)
        text += f".{self.pick(*'xyz'[: int(other.element[3])])}" if other.element in VECTORS else ""
        return f"({text} > 1)" if kind == "bool" else f"{type_name(kind)}({text})"

    def operand(self, kind, depth):
        """A value, or a literal that takes its type from beside it."""
        if kind in NUMBERS and self.chance(0.35):
            return self.literal(kind)
        return self.value(kind, depth)

    def pair(self, kind, depth):
        both = [self.value(kind, depth), self.operand(kind, depth)]
        if kind in ("fx", "f32") and self.chance(0.1):
            both = [self.value(kind, depth), self.value(self.pick("i32", "u32", "i64"), depth)]
        return both[:: self.pick(1, 1, -1)]

    def value(self, kind, depth):
        if depth <= 0 or self.chance(0.12):
            return self.leaf(kind, depth)
        depth -= 1
        if self.chance(0.08):
            first, second = self.value(kind, depth), self.value(kind, depth)
            return f"({first} if {self.value('bool', depth)} else {second})"
        if self.chance(0.03 if self.in_lanes else 0.15) and (text := self.call(kind, depth)):
            return text
        if self.chance(0.15) and (text := self.from_parameter(kind, depth)):
            return text
        if self.chance(0.1) and not self.in_lanes and (text := self.idiom(kind, depth)):
            return text
        if kind == "entity":
            return self.leaf(kind, depth)
        if kind in NUMBERS:
            return self.number(kind, depth)
        return self.condition(depth) if kind == "bool" else self.vector(kind, depth)

    def call(self, kind, depth):
        usable = [
            function
            for function in self.model.functions
            if function.result == kind and function.needs <= self.can_pass
        ]
        if not usable:
            return None
        function = self.pick(*usable)
        values = [*sorted(function.needs), *(self.operand(k, depth) for k in function.operands)]
        return f"{function.name}({', '.join(values)})"

    def idiom(self, kind, depth):
        """Python's less usual expressions."""
        if kind in VECTORS:
            return None
        match self.random.randrange(5):
            case 0:
                names = [p.text for p in self.places if p.writable and p.kind == kind]
                if names := list(filter(str.isidentifier, names)):
                    return f"({self.pick(*names)} := {self.value(kind, depth)})"
            case 1:
                word = self.pick("and", "or")
                return f"({self.value(kind, depth)} {word} {self.value(kind, depth)})"
            case 2 if kind == "bool":
                options = self.pick("PRIMES", "range(2, 6)", f"(1, {self.value('i32', depth)})")
                return f"({self.value('i32', depth)} {self.pick('in', 'not in')} {options})"
            case 3 if kind == "bool":
                return f"{self.pick('any', 'all')}({self.comprehension(kind, depth)})"
            case 3 if kind in NUMBERS:
                return f"sum(({self.comprehension(kind, depth)}), {self.constant(kind)})"
            case 4 if kind == self.real:
                return f"{self.value('vec3', depth)}[{self.index(3, depth)}]"
        return None

    def comprehension(self, kind, depth, length=None):
        name, outer = next(self.names), self.places
        self.places = [*outer, Place(name, "i32")]
        text = f"{self.value(kind, depth)} for {name} in range({length or self.pick(1, 3, 11)})"
        text += f" if {self.value('bool', 1)}" if not length and self.chance(0.4) else ""
        self.places = outer
        return text

    def condition(self, depth):
        kind = self.pick(*NUMBERS, "i32", self.real)
        match self.random.randrange(12):
            case 0 | 1 | 2:
                terms = [self.value("bool", depth) for _ in range(self.pick(2, 2, 3))]
                return f"({self.pick(' and ', ' or ').join(terms)})"
            case 3:
                return f"(not {self.value(self.pick('bool', 'bool', kind), depth)})"
            case 4:
                sign = self.pick("&", "|", "^", "==", "!=")
                return f"({self.value('bool', depth)} {sign} {self.value('bool', depth)})"
            case 5:
                low, high = self.operand(kind, depth), self.operand(kind, depth)
                return f"({low} {self.pick(*COMPARISONS)} {self.value(kind, depth)} < {high})"
            case 6:
                kind = self.pick("entity", "entity", "vec2")
                sign = self.pick("==", "!=")
                return f"({self.value(kind, depth)} {sign} {self.value(kind, depth)})"
        a, b = self.pair(kind, depth)
        return f"({a} {self.pick(*COMPARISONS)} {b})"

    def number(self, kind, depth):
        def one():
            return self.value(kind, depth)

        match self.random.randrange(12):
            case 0:
                source = self.value(self.pick(*NUMBERS, "bool"), depth)
                return f"rt.{'real' if kind == self.real else kind}({source})"
            case 1:
                return self.pick("(-{})", "abs({})", "(~{})" if kind in INTEGERS else "{}").format(
                    one()
                )
            case 2:
                return f"{self.pick('min', 'max')}({', '.join(self.pair(kind, depth))})"
            case 3:
                return f"rt.clamp({one()}, {self.operand(kind, 0)}, {self.operand(kind, 0)})"
            case 4 | 5 | 6:
                return self.special(kind, depth)
        signs = ["+", "-", "*"] * 2
        signs += ["&", "|", "^", "<<", ">>"] if kind in INTEGERS else ["/", "/"]
        signs += ["//", "%"] if kind != "f64" and not self.in_lanes else []
        if self.in_lanes and kind in ("i32", "u32", "fx", "f32") and self.chance(0.2):
            return f"({one()} % {self.literal(kind)})"
        a, b = self.pair(kind, depth)
        return f"({a} {self.pick(*signs)} {b})"

    def special(self, kind, depth):
        """What only some types have."""
        one, vector = self.value(kind, depth), self.pick(*VECTORS)
        if kind == "f64":
            return f"rt.sqrt(abs({one}))"
        choices = ["({0} ** 2)" if self.in_lanes else "({0} ** {1})"]
        if kind in ("fx", "f32"):
            names = ("sqrt", "sin", "cos", "tan", "exp", "log", "floor", "ceil", "round")
            choices = [f"rt.{name}({{0}})" for name in names]
            choices += ["rt.atan2({0}, {1})", "rt.pow(abs({0}), {1})", "rt.lerp({0}, {1}, 0.25)"]
        if kind == "i32":
            choices += [f"rt.raw({self.value('fx', depth)})"]
            choices += [f"PRIMES[{self.index(5, depth, 0)}]" + " * {0}"]
            choices += [f"MAZE[{self.index(2, depth, 0)}, {self.index(3, depth, 0)}]"]
        if kind == "fx":
            choices += [f"rt.from_raw({self.value('i32', depth)})"]
        if kind == self.real:
            a, b = self.value(vector, depth), self.value(vector, depth)
            choices += [f"rt.dot({a}, {b})", f"rt.length({a})", f"rt.distance({a}, {b})"]
            choices += [f"{a}.y", f"rt.cross({a}, {b})" if vector == "vec2" else f"{b}.z"]
            choices += [f"{self.value('i32', depth)} / {self.operand('i32', depth)}"]
            choices += [f"WEIGHTS[{self.index(4, depth, 0)}]" + " * {0}"]
        return f"({self.pick(*choices).format(one, self.operand(kind, depth))})"

    def vector(self, kind, depth):
        a, b, scale = self.value(kind, depth), self.value(kind, depth), self.operand(self.real, 1)
        return self.pick(
            *(f"({a} {sign} {b})" for sign in "+-*"),
            *(f"({a} {sign} {scale})" for sign in "*/%"),
            f"({scale} * {a})",
            f"({a} {self.pick('*', '/')} {self.value('i32', depth)})",
            self.pick("(-{})", "abs({})", "rt.floor({})", "rt.normalize({})").format(a),
            f"rt.lerp({a}, {b}, {scale})",
            f"rt.clamp({a}, -2.0, {b})",
            f"rt.cross({a}, {b})" if kind == "vec3" else f"rt.normalize({a})",
        )

    def point(self):
        kind = self.model.position
        if "body" in self.has and self.chance(0.8):
            return self.pick(
                "body.position", "body.position", f"body.position + {self.constant(kind)}"
            )
        return self.value(kind, 1)

    def site(self):
        """Coordinates in the grid, or beyond it if its edges allow."""
        setup = self.model.setup
        if setup.edges == "error":
            return ", ".join(self.index(side, 0) for side in setup.shape)
        if "site" in self.has and self.chance(0.7):
            axes = "xyz"[: len(setup.shape)]
            return ", ".join(f"site.{axis} + {self.pick(-1, 0, 1)}" for axis in axes)
        return ", ".join(self.value("i32", 0) for _ in setup.shape)

    def site_point(self):
        setup = self.model.setup
        kind = f"vec{len(setup.shape)}"
        if setup.edges == "error" and not self.is_rash():
            lanes = (f"rt.real({self.index(side, 0)}) + 0.5" for side in setup.shape)
            return f"rt.{kind}({', '.join(lanes)})"
        return self.value(kind, 1)

    def field_of(self, name, kind, owner, depth):
        places = [p for p in self.model.places(name, owner) if p.element == kind]
        return self.access(self.pick(*places), depth) if places else None

    def from_parameter(self, kind, depth):
        name = self.pick("rng", "rng", "bodies", "extras", "grid", "near")
        if name not in self.has:
            return None
        if name == "rng":
            return self.draw(kind, depth)
        if name == "near":
            fits = kind == self.model.position
            return f"near.offset({self.point()}, {self.value(kind, depth)})" if fits else None
        if name == "grid":
            if kind == "bool" and self.chance(0.5):
                coordinates = (self.value("i32", 0) for _ in self.model.setup.shape)
                return f"grid.contains({', '.join(coordinates)})"
            site = self.pick(f"grid[{self.site()}]", f"grid.sample({self.site_point()})")
            return self.field_of("Cell", kind, site, 0)
        entity = self.leaf("entity", -1)
        if kind == "bool" and self.chance(0.5):
            return f"({entity} {self.pick('in', 'not in')} {name})"
        owner = "Body" if name == "bodies" else "Extra"
        field = self.field_of(owner, kind, f"{name}[{entity}]", 0)
        if field is None or self.is_rash():
            return field
        return f"({field} if {entity} in {name} else {self.value(kind, 0)})"

    def draw(self, kind, depth):
        if kind == "bool":
            return f"rng.chance({self.pick('0.5', '0.3', self.value(self.real, depth))})"
        if kind in INTEGERS:
            return f"rng.integers({self.operand(kind, depth)}, {self.value(kind, depth)})"
        if kind == self.real:
            bounds = ", ".join(self.pick(("-2.0", "5"), [self.value(kind, depth) for _ in "ab"]))
            return self.pick("rng.uniform()", f"rng.uniform({bounds})", "rng.normal()")
        return None
