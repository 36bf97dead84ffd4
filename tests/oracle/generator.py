"""Writes a random model: its types, constants, functions and systems."""

import contextlib
from typing import NamedTuple

from tests.oracle.evaluator import Setup
from tests.oracle.expressions import INTEGERS, NUMBERS, VECTORS, Expressions, Place, type_name

HEADER = """\
import copy
import enum
from typing import Annotated
from typing import NamedTuple
import numpy as np
import retick as rt
class Tuning(NamedTuple):
    drag: float
    turns: int
TUNING = Tuning(0.75, 3)
class Mood(enum.IntEnum):
    CALM = 0
    WILD = 6
COUNT = 7
GAIN = 1.5
PRIMES = (2, 3, 5, 7, 11)
WEIGHTS = (0.1, -2.5, 1.0, 8.0)
MAZE = np.array([[4, -1, 0], [2147483647, 9, -6]], dtype=np.int32)
"""
ROLES = {
    "Body": "component",
    "Extra": "component",
    "Tag": "component",
    "Store": "resource",
    "Sums": "resource",
    "Cell": "resource",
    "Order": "input",
    "Note": "event",
}
SHARED = {
    "tick": "rt.Tick",
    "rng": "rt.Random",
    "order": "Order",
    "orders": "rt.Inputs[Order]",
    "near": "rt.Neighbours[Body]",
    "commands": "rt.Commands",
    "emit": "rt.Emit[Note]",
    "notes": "rt.Events[Note]",
    "total": "rt.Total[Sums]",
    "sums": "Sums",
}
# Sequential systems may write these.
GUARDED = {
    "store": "{}Store{}",
    "bodies": "rt.Lookup[{}Body{}]",
    "extras": "rt.Lookup[{}Extra{}]",
    "grid": "rt.Grid[{}Cell{}]",
}
IN_LANES = ("body", "extra", "site", "me", "tick", "rng", "order", "store", "total", "commands")
RECORDS = {
    "body": "Body",
    "extra": "Extra",
    "site": "Cell",
    "store": "Store",
    "order": "Order",
    "sums": "Sums",
}


class Function(NamedTuple):
    name: str
    needs: set
    operands: list
    result: str


def random_setup(random, math, rows):
    dimensions = random.choice((2, 2, 3))
    wraps = random.choice([(0,), (0, 16), (16, 10.5, 3)])
    return Setup(
        math=math,
        seed=random.getrandbits(random.choice((3, 63))),
        rows=rows,
        tick_rate_hz=random.choice((30, 60, 64)),
        radius=random.choice((0.7, 2.0, 5.0)),
        wrap=tuple(random.choice(wraps) for _ in range(dimensions)),
        shape=random.choice([(1, 1), (5, 3), (4, 3, 2), (19, 14) if rows > 200 else (2, 8)]),
        edges=random.choice(("wrap", "clamp", "error")),
    )


class Model:
    """`rashness` is the chance that an index, a lookup or a check is left free to fail.

    With `in_lanes`, every system is of the sort that compiled code runs as vector lanes.
    """

    def __init__(self, random, setup, systems, rashness=0.0, in_lanes=False):
        self.random, self.setup, self.rashness = random, setup, 0.0
        self.real = "fx" if setup.math == "fpx16_16" else "f32"
        self.position = f"vec{len(setup.wrap)}"
        self.functions, self.fields, self.in_lanes = [], {}, in_lanes
        lines = HEADER.splitlines()
        for name in ROLES:
            lines += self.declare(name)
        for number in range(4):
            lines += Script(self).function(f"helper{number}")
        for number in range(systems):
            self.rashness = rashness * (number >= systems // 2)
            lines += Script(self).system(f"system{number}")
        self.source = "\n".join(lines) + "\n"

    def declare(self, name):
        writer = Expressions(self)
        kinds = [writer.any_kind() for _ in range(5 if name == "Body" else 2)]
        kinds += ["i32", self.real, (writer.any_kind(), writer.pick(1, 2, 3, 5))]
        fields = {f"f{number}": kind for number, kind in enumerate(kinds)}
        if name == "Sums":
            kinds = [*kinds, self.real, (writer.pick(*NUMBERS), 4)]
            fields = {
                f"{writer.pick('add', 'add', 'min', 'max')}_{number}": kind
                for number, kind in enumerate(kinds)
                if Place("", kind).element != "bool"
            }
        elif name != "Cell":
            fields |= {"link": "entity"} | ({"position": self.position} if name == "Body" else {})
        self.fields[name] = fields = {} if name == "Tag" else fields
        lines = [f"@rt.{ROLES[name]}", f"class {name}:"]
        for field, kind in fields.items():
            default = writer.constant(Place("", kind).element)
            default = f"rt.Array([{default}] * {kind[1]})" if isinstance(kind, tuple) else default
            lines.append(f"    {field}: {type_name(kind)} = {default}")
        return lines + ["    pass"] * (not fields)

    def places(self, name, owner, writable=False):
        return [
            # Wild positions would leave few neighbours.
            Place(f"{owner}.{field}", kind, writable and field != "position")
            for field, kind in self.fields[name].items()
        ]


class Script(Expressions):
    """Writes one function or system."""

    def __init__(self, model):
        super().__init__(model)
        self.lines, self.level, self.loops = [], 1, 0
        self.result, self.mutable, self.crowded = None, set(), False
        self.totalled = []

    def say(self, text):
        self.lines.append("    " * self.level + text)

    @contextlib.contextmanager
    def scope(self, opening, *places, loop=False):
        self.say(opening)
        outer = self.places
        self.places = [*outer, *places]
        self.level, self.loops = self.level + 1, self.loops + loop
        yield
        self.level, self.loops = self.level - 1, self.loops - loop
        self.places = outer

    def function(self, name):
        self.result = self.pick(self.any_kind(), "i32", "bool", self.real)
        kinds = [self.any_kind() for _ in range(self.pick(1, 2, 3))]
        self.places = [Place(next(self.names), kind, True) for kind in kinds]
        hints = [f"{place.text}: {type_name(place.kind)}" for place in self.places]
        if self.chance(0.3):
            self.has.add("rng")
            hints.insert(0, "rng: rt.Random")
        if self.chance(0.35):
            self.has.add("body")
            hints.insert(0, "body: rt.Mut[Body]")
            # The evaluator's vectors are objects, which a call amid an expression must not change.
            fields = self.model.places("Body", "body", True)
            self.places += [p._replace(writable=p.element not in VECTORS) for p in fields]
        self.can_pass = self.has
        self.level = 2
        self.block(self.pick(0, 1, 2), keep=True)
        self.say(f"return {self.value(self.result, 2)}")
        self.model.functions.append(Function(name, self.has, kinds, self.result))
        opening = f"def {name}({', '.join(hints)}) -> {type_name(self.result)}:"
        return ["@rt.function", opening, *(line[4:] for line in self.lines)]

    def system(self, name):
        domain = self.pick(*["entities"] * 5, "sites", "once")
        order = None if domain == "once" else self.pick(None, None, None, None, "rows", "random")
        if self.model.in_lanes:
            domain, order = self.pick("entities", "entities", "sites"), None
        hints = self.parameters(domain, sequential=order is not None or domain == "once")
        self.in_lanes = self.model.in_lanes
        if self.in_lanes:
            hints = {key: hints[key] for key in hints if key in IN_LANES}
        self.has = set(hints)
        self.mutable = {name for name, hint in hints.items() if "Mut" in hint or name == "site"}
        self.can_pass = self.mutable | (self.has - {"body"})
        self.crowded = domain != "once" and self.model.setup.rows > 40
        for owner, record in RECORDS.items():
            if owner in hints:
                self.places += self.model.places(record, owner, owner in self.mutable)
        self.places += [Place("me", "entity")] * ("me" in hints)
        if "tick" in hints:
            self.places += [Place("tick.index", "i64"), Place("tick.dt", self.real)]
        if "site" in hints:
            axes = "xyz"[: len(self.model.setup.shape)]
            self.places += [Place(f"site.{axis}", "i32") for axis in axes]
        self.block(self.pick(2, 4, 6), keep=True)
        self.publish(self.places)
        # Code that the compiler can see is dead restarts no total; the evaluator goes by the text.
        for mention in self.totalled:
            hints["tick"] = "rt.Tick"
            self.lines.insert(0, f"    if tick.index < 0: {mention}")
        options = f"order={order!r}, every={self.pick(1, 1, 1, 1, 2, 3)}"
        signature = ", ".join(f"{name}: {hint}" for name, hint in hints.items())
        return [f"@rt.system({options})", f"def {name}({signature}) -> None:", *self.lines]

    def parameters(self, domain, sequential):
        hints = {"site": "rt.Site[Cell]"} if domain == "sites" else {}
        if domain == "entities":
            hints = self.pick(
                *[{"body": "rt.Mut[Body]"}] * 3,
                {"body": "rt.Mut[Body]", "extra": self.pick("Extra", "rt.Mut[Extra]")},
                {"body": "Body", "extra": "rt.Mut[Extra]"},
                {"extra": "rt.Mut[Extra]"},
            ) | {"me": "rt.Entity"}
            if self.chance(0.3):
                hints["_filter"] = self.pick("rt.With[Tag]", "rt.Without[Tag]", "rt.Without[Tag]")
        # Some systems stay plain, since executors have their fastest paths for those.
        share = self.pick(0.0, 0.2, 0.5, 0.8)
        hints |= {name: hint for name, hint in SHARED.items() if self.chance(share)}
        for name, hint in GUARDED.items():
            needed = ("near" in hints and name == "bodies") or (domain, name) == ("once", "store")
            if needed or self.chance(share):
                writes = sequential and (name == "store" or self.chance(0.7))
                hints[name] = hint.format(*(("rt.Mut[", "]") if writes else ("", "")))
        return hints

    def block(self, count, keep=False):
        before = len(self.places)
        for _ in range(count):
            self.statement()
        if not keep:
            self.publish(self.places[before:])

    def publish(self, places):
        """Let the newest locals reach the state."""
        for place in [each for each in places if each.text[0] == "v"][-3:]:
            targets = [p for p in self.places if p.writable and p.text < place.text]
            targets = [p for p in targets if (p.kind if self.in_lanes else p.element) in NUMBERS]
            if targets and place.element != "entity":
                target = self.pick(*targets)
                value = self.access(place, -1) + ".x" * (place.element in VECTORS)
                self.say(f"{self.access(target, -1)} += rt.{target.element}({value})")

    def body(self):
        self.block(self.pick(1, 1, 2))

    def statement(self):
        choices = [self.assign] * 4 + [self.declare] * 2 + [self.guarded]
        choices += [self.leave] * (2 if self.loops else self.chance(0.4))
        choices += [self.check] * (self.model.rashness > 0 or self.chance(0.2))
        nests = self.level < 4
        choices += [self.branch, self.branch, self.leave if self.in_lanes else self.loop] * nests
        for name, write, usable in (
            ("near", self.neighbours, nests),
            ("notes", self.inbox, nests),
            ("orders", self.inputs, nests),
            ("bodies", self.visit, nests),
            ("commands", self.command, True),
            ("emit", self.send, True),
            ("total", self.total, True),
            ("grid", self.deposit, True),
        ):
            choices += [write] * 2 * (name in self.has and usable)
        choices += [self.replace] * ("bodies" in self.mutable or "grid" in self.mutable)
        choices += [self.move] * ("body" in self.mutable and self.chance(0.5))
        self.pick(*choices)()

    def assign(self):
        places = [each for each in self.places if each.writable]
        if self.in_lanes and self.chance(0.9):
            places = [each for each in places if each.kind == each.element]
        place = self.pick(*places or [None])
        if place is None:
            return self.declare()
        target, kind = self.access(place), place.element
        if place.kind != kind and self.chance(0.15):
            others = [each.text for each in self.places if each.kind == place.kind]
            filled = f"rt.Array([{self.value(kind, 1)}] * {place.kind[1]})"
            if not place.text.isidentifier():
                return self.say(f"{place.text} = {self.pick(filled, *others)}")
        if kind in VECTORS and self.chance(0.4):
            target, kind = f"{target}.{self.pick(*'xyz'[: int(kind[3])])}", self.real
        if self.chance(0.1):
            others = [p.text for p in self.places if p.writable and p.kind == kind]
            if others and "[" not in target and kind not in VECTORS:
                other = self.pick(*others)
                return self.say(f"{target}, {other} = {other}, {self.value(kind, 2)}")
        signs = ["="] * 3 + ["+=", "+=", "-=", "*="] * (kind not in ("bool", "entity"))
        signs += ["^=", "|=", ">>=", "//="] * (kind in INTEGERS)
        sign = self.pick(*signs)
        is_bare = sign == "=" and target.isidentifier()
        self.say(f"{target} {sign} {(self.value if is_bare else self.operand)(kind, 3)}")

    def declare(self):
        name, kind = next(self.names), self.pick(*[self.any_kind()] * 9, "entity")
        if self.chance(0.2) and not self.in_lanes:
            length = self.pick(1, 2, 4, 9, 70)
            values = f"[{self.value(kind, 1)}] * {length}"
            if length < 5 and self.chance(0.5):
                values = f"[{', '.join(self.value(kind, 1) for _ in range(length))}]"
            elif self.chance(0.3):
                values = f"[{self.comprehension(kind, 1, length := min(length, 12))}]"
            self.say(f"{name} = rt.Array({values})")
            kind = (kind, length)
        elif self.chance(0.12):
            record = self.pick("Note", "Extra")
            made = self.made(record)
            self.say(f"{name} = {f'copy.copy({made})' if made.isidentifier() else made}")
            self.places = [*self.places, *self.model.places(record, name, True)]
            return
        elif kind in NUMBERS and self.chance(0.1):
            # The compiler must infer the type, which the evaluator reads from the name.
            name = f"{name}_{kind}"
            self.say(f"{name} = 0")
            self.say(f"{name} += rt.{kind}({self.value(kind, 2)})")
        elif self.chance(0.15):
            for opening in (f"if {self.value('bool', 1)}:", "else:"):
                with self.scope(opening):
                    self.say(f"{name} = {self.value(kind, 2)}")
        elif kind in ("i32", self.real) and self.chance(0.3):
            self.say(f"{name} = {'1' if kind == 'i32' else '0.5'}")
        else:
            self.say(f"{name} = {self.value(kind, 3)}")
        self.places = [*self.places, Place(name, kind, True)]

    def guarded(self):
        """An access that is valid only behind its test, so that it must not be moved ahead."""
        arrays = [each for each in self.places if each.kind != each.element]
        if not arrays:
            return self.declare()
        array, index, name = self.pick(*arrays), next(self.names), next(self.names)
        self.say(f"{index} = {self.value('i32', 1)} % 8 - 1")
        read, test = f"{array.text}[{index}]", f"0 <= {index} < len({array.text})"
        if "grid" in self.has and self.chance(0.5):
            array = self.model.places("Cell", "")[0]
            site = ", ".join([index] * len(self.model.setup.shape))
            read, test = f"grid[{site}]{array.text}", f"grid.contains({site})"
        self.say(f"{name} = {read} if {test} else {self.value(array.element, 0)}")
        self.places = [*self.places, Place(name, array.element, True)]

    def replace(self):
        """Assign or swap whole rows."""
        if "grid" in self.mutable:
            a, b = next(self.names), next(self.names)
            for name in (a, b):
                self.say(f"{name} = ({self.site()})")
            swap = f"grid[{a}], grid[{b}] = grid[{b}], grid[{a}]"
            return self.say(self.pick(swap, f"grid[{a}] = {self.made('Cell')}"))
        a, b = self.leaf("entity", -1), self.leaf("entity", -1)
        with self.scope(f"if {a} in bodies and {b} in bodies:"):
            self.say(f"bodies[{a}] = bodies[{b}]")

    def move(self):
        step = self.value(self.model.position, 1)
        self.say(f"body.position += rt.clamp({step}, -2.0, 2.0)")

    def branch(self):
        openings = ["if"] + ["elif"] * self.pick(0, 0, 1)
        openings = [f"{word} {self.value('bool', 2)}:" for word in openings]
        for opening in openings + ["else:"] * self.pick(0, 1):
            with self.scope(opening):
                self.body()

    def leave(self):
        with self.scope(f"if {self.value('bool', 2)}:"):
            if self.chance(0.3):
                self.assign()
            give = "return" if self.result is None else f"return {self.operand(self.result, 1)}"
            self.say(self.pick(give, *["break", "continue"] * 2 * bool(self.loops)))

    def check(self):
        value = self.value("u32", 1)
        holds = f"{value} % 61 != 17" if self.is_rash() else f"{value} % 5 < 5"
        self.say(f"rt.check({holds}, 'promise {len(self.lines)} broke')")

    def loop(self):
        name = next(self.names)
        arrays = [p for p in self.places if p.kind != p.element and p.kind[1] < 6]
        arrays = [p for p in arrays if p.element not in VECTORS]
        if arrays and self.chance(0.2):
            array = self.pick(*arrays)
            opening, counter = f"for {name} in {array.text}:", Place(name, array.element)
            if self.chance(0.4):
                opening = f"for _, {name} in enumerate(reversed({array.text})):"
        elif self.chance(0.3):
            self.say(f"{name} = {self.value('i32', 1)} % 5")
            opening = self.pick(f"while {name} > 0 and {self.value('bool', 1)}:", "while True:")
            with self.scope(opening, Place(name, "i32"), loop=True):
                self.say(f"{name} -= 1")
                if opening == "while True:":
                    self.say(f"if {name} < 0: break")
                return self.body()
        else:
            some = f"{self.value('i32', 1)} % 4"
            bounds = self.pick("2", "TUNING.turns", "0", some, f"{some}, 3", f"{some}, -1, -2")
            if self.chance(0.2):
                bounds = self.pick("12", f"{some}, {self.value('i32', 0)} % 9, ({some} - 2) | 1")
            opening, counter = f"for {name} in range({bounds}):", Place(name, "i32", True)
        with self.scope(opening, counter, loop=True):
            self.body()
        if self.chance(0.15):
            with self.scope("else:"):
                self.body()

    def each(self, opening, *places):
        """A loop that folds all its rows cheaply, or one that is cut short if there are many."""
        count = next(self.names)
        if self.level == 1 and self.chance(0.3):
            key = self.pick(*[p for p in places if p.kind in (*NUMBERS, "entity")])
            self.say(f"{count} = rt.u64(0)")
            self.places = [*self.places, Place(count, "u64")]
            with self.scope(opening):
                return self.say(f"{count} = {count} * 31 + rt.u64({key.text})")
        self.say(f"{count} = 0")
        self.places = [*self.places, Place(count, "i32")]
        with self.scope(opening, *places, loop=True):
            self.say(f"{count} += 1")
            if self.crowded or self.loops > 1:
                self.say(f"if {count} > {self.pick(2, 4)}: break")
            self.body()

    def neighbours(self):
        name = next(self.names)
        radius = self.pick("1.0", "2.0", "3.5", "9", self.value(self.real, 0))
        count = self.pick("1", "3", "70", f"{self.value('i32', 0)} % 7 - 1")
        query = self.pick(*["within({}, {})"] * 2, "nearest({}, {}, {})")
        opening = f"for {name} in near.{query.format(self.point(), radius, count)}:"
        fields = self.model.places("Body", f"bodies[{name}]", "bodies" in self.mutable)
        self.each(opening, Place(name, "entity"), *fields)

    def inbox(self):
        self.messages("Note", "notes", "with_targets", "entity")

    def inputs(self):
        self.messages("Order", "orders", "with_players", "i32")

    def messages(self, record, source, method, key_kind):
        name, key = next(self.names), next(self.names)
        fields = self.model.places(record, name)
        if self.chance(0.5):
            self.each(f"for {name} in {source}:", *fields)
        else:
            self.each(f"for {key}, {name} in {source}.{method}():", Place(key, key_kind), *fields)

    def visit(self):
        entity, name = next(self.names), next(self.names)
        self.say(f"{entity} = {self.value('entity', 1)}")
        writable = "bodies" in self.mutable
        owner = self.pick(name, f"bodies[{entity}]")
        with self.scope(f"if {entity} in bodies:", *self.model.places("Body", owner, writable)):
            if owner == name:
                self.say(f"{name} = bodies[{entity}]")
            self.body()

    def made(self, record):
        owner = record.lower()
        if owner in self.has and self.chance(0.3):
            return owner
        fields = [
            f"{field}={self.operand(kind, 1)}"
            for field, kind in self.model.fields[record].items()
            if not isinstance(kind, tuple) and self.chance(0.4)
        ]
        return f"{record}({', '.join(fields)})"

    def seldom(self, text, period):
        """Keeps the number of entities and events within what Python can follow."""
        key = "rt.u64(me)" if "me" in self.has else "site.x" if "site" in self.has else None
        period = period if self.crowded else 2
        if key is None:
            return self.say(text)
        with self.scope(f"if {key} % {period} == {self.random.randrange(2)}:"):
            self.say(text)

    def command(self):
        entity = self.value("entity", 1)
        record = self.pick("Body", "Extra", "Extra", "Tag", "Tag")
        parts = [self.made(each) for each in ("Extra", "Tag", "Body") if self.chance(0.6)]
        choices = [
            f"spawn({', '.join(parts or ['Tag()'])})",
            f"despawn({entity})",
            f"add({entity}, {self.made(record)})",
            f"remove({entity}, {record})",
        ]
        command = "stop()" if self.chance(0.02) else self.pick(*choices)
        self.seldom(f"commands.{command}", self.pick(5, 13))

    def send(self):
        if self.chance(0.3):
            self.seldom(f"emit.all({self.made('Note')})", 97)
        else:
            self.say(f"emit.to({self.value('entity', 1)}, {self.made('Note')})")

    def total(self):
        place = self.pick(*self.model.places("Sums", "total"))
        field, value = place.text.removeprefix("total."), self.value(place.element, 2)
        whole = place.text + "[0]" * (place.kind != place.element)
        self.totalled.append(f"{whole}.{field[:3]}({self.constant(place.element)})")
        if place.kind == place.element and self.chance(0.3):
            self.say(f"total.{field[:3]}({field}={value})")
        else:
            self.say(f"{self.access(place)}.{field[:3]}({value})")

    def deposit(self):
        if "grid" in self.mutable and self.chance(0.6):
            place = self.pick(*self.model.places("Cell", f"grid[{self.site()}]"))
            return self.say(f"{self.access(place)} = {self.value(place.element, 2)}")
        amounts = [
            f"{field}={self.operand(kind, 1)}"
            for field, kind in self.model.fields["Cell"].items()
            if kind in (*NUMBERS, *VECTORS)
        ]
        where = self.pick(self.site_point(), f"({self.site()})")
        self.say(f"grid.deposit({where}, {', '.join(self.random.sample(amounts, 2))})")
