"""Calls every function of the headers wrongly, in each way that its parameters allow.

It runs as a program, so that a crash names its case: the last line of its output.
A new function is covered without a change here, as far as `Stage.valid` knows its parameters.
"""

import re
import sys
from pathlib import Path

import retick as rt
import retick_checkpoint
from retick import _paths
from retick._ffi import ffi, lib

HEADERS = "".join(path.read_text() for path in sorted(_paths.c_root().glob("include/**/*.h")))
SIZED = re.findall(r"^typedef struct (\w+) \{\s+uint32_t size;", HEADERS, re.MULTILINE)
OPAQUE = re.findall(r"^typedef struct (\w+) \1;", HEADERS, re.MULTILINE)
DECLARATION = re.compile(r"((?:^///.*\n)*)^RTK_API ([^(;]*?)\b(rtk_\w+)\(([^;]*)\);", re.MULTILINE)
HANDLES = ("engine", "player", "rollback", "batch", "snapshot")
NUMBERS = {"type", "field", "table", "system", "row", "index", "dimensions", "edges", "fact", "isa"}


@rt.component
class Body:
    position: rt.vec2


@rt.resource
class Score:
    points: rt.i32


@rt.input
class Push:
    force: rt.vec2


@rt.system
def drift(body: rt.Mut[Body], push: Push, score: Score) -> None:
    body.position += push.force + rt.vec2(score.points, 1.0)


def checkpoint():
    with rt.Engine(rt.Config(math="fp32_pinned"), backend="interp", threads=1) as engine:
        engine.world.add_system(drift)
        bodies = engine.world.spawn(3, Body(position=(1, 2)), rt.Position2D(position=(0, 0)))
        engine.world.despawn(bodies[2:])
        return retick_checkpoint.dumps(engine), int(bodies[0]), int(bodies[2])


CHECKPOINT, ALIVE, DEAD = checkpoint()
hooks = []


@ffi.callback("rtk_status(void *, rtk_engine *)")
def run_hooks(_, engine):
    return hooks.pop()() if hooks else lib.RTK_OK


@ffi.callback("void(void *, void *, uint32_t, uint32_t)")
def idle_loop(*_):
    pass


class Function:
    def __init__(self, comment, result, name, parameters):
        self.name, self.call = name, getattr(lib, name)
        self.comment, self.gives_status = comment, result.strip() == "rtk_status"
        declared = re.sub(r"\(\*(\w+)\)\s*\([^)]*\)|\[\w*\]", r" \1", parameters).split(",")
        names = [re.findall(r"\w+", each)[-1] for each in declared]
        # The last name of a function without parameters is `void`.
        self.parameters = dict(zip(names, ffi.typeof(self.call).args, strict=False))


def functions():
    return [Function(*found) for found in DECLARATION.findall(HEADERS)]


def handle_of(ctype):
    """Which of our objects a parameter's type points to, if any."""
    found = re.fullmatch(r"(?:struct )?rtk_(\w+) \*", ctype.cname)
    return found[1] if found and found[1] in HANDLES else None


def is_sized(ctype):
    return ctype.kind == "pointer" and ctype.item.cname.removeprefix("struct ") in SIZED


def is_foreign(ctype):
    """Whether it is a handle that no stage has."""
    name = ctype.item.cname.removeprefix("struct ") if ctype.kind == "pointer" else ""
    return name in OPAQUE and f"struct {name} {{" not in HEADERS and not handle_of(ctype)


class Stage:
    """An engine with a kernel, and whatever else a call needs. `driver` is what steps it."""

    has_colony = False

    def __init__(self, driver="engine"):
        self.kept, self.made, self.driver = [], {}, driver
        if driver == "player":
            self.made["engine"] = lib.rtk_player_engine(self.handle("player"))
        self.engine = self.handle("engine")
        self.handle(driver)

    def keep(self, ctype, value=None):
        self.kept.append(ffi.new(ctype, value))
        return self.kept[-1]

    def text(self, value):
        return self.keep("char[]", value.encode())

    def load(self):
        made, file = self.keep("rtk_engine **"), self.definition("rtk_load_def")
        file.unsealed = True
        assert lib.rtk_checkpoint_load(file, made, ffi.NULL, ffi.NULL, 0) == lib.RTK_OK
        assert lib.rtk_kernel_add(made[0], self.definition("rtk_kernel_def")) == lib.RTK_OK
        assert not self.has_colony or lib.rtk_colony_add(made[0], 1, 0) == lib.RTK_OK
        return made[0]

    def handle(self, kind):
        if kind in ("engine", "other") and kind not in self.made:
            self.made[kind] = self.load()
        elif kind not in self.made:
            made, quietly = self.keep(f"rtk_{kind} **"), (ffi.NULL, 0)
            if kind == "player":
                status = lib.rtk_player_create(self.log(), True, made, *quietly)
                lib.rtk_kernel_add(
                    lib.rtk_player_engine(made[0]), self.definition("rtk_kernel_def")
                )
            elif kind == "rollback":
                status = lib.rtk_rollback_create(
                    self.engine, self.definition("rtk_rollback_def"), made
                )
            elif kind == "batch":
                status = lib.rtk_batch_create([self.engine], 1, 1, made, *quietly)
            else:
                status = lib.rtk_snapshot_create(self.engine, made)
            assert status == lib.RTK_OK, kind
            self.made[kind] = made[0]
        return self.made[kind]

    def log(self):
        file = self.keep("rtk_load_def *", lib.rtk_load_def_default())
        file.path, file.engine.threads = self.text("sample.rtl"), 1
        return file

    def definition(self, name):
        default = getattr(lib, f"{name}_default", None)
        made = self.keep(f"{name} *", default() if default else {"size": ffi.sizeof(name)})
        if name == "rtk_load_def":
            made.data, made.data_size = self.keep("char[]", CHECKPOINT), len(CHECKPOINT)
            made.engine.threads = 1
        members = {
            "rtk_engine_def": {"threads": 1},
            "rtk_type_def": {"name": self.text("Tag")},
            "rtk_system_def": {"name": self.text("hosted"), "callback": run_hooks},
            "rtk_kernel_def": {"name": self.text("hooked"), "run": run_hooks},
            "rtk_command": {"kind": lib.RTK_RESEED, "seed": 99},
            "rtk_recorder_def": {"path": self.text("output")},
            "rtk_rollback_def": {"players": 2, "local_players": 3},
            "rtk_run_def": {"max_ticks": 1},
            "rtk_query": {"terms": self.text("Body.position")},
        }
        for member, value in members.get(name, {}).items():
            setattr(made, member, value)
        return made

    def valid(self, function, name, ctype):
        """A value for a parameter that is right for most functions."""
        subject = "Push" if "feed" in function.name else "Body"
        if kind := handle_of(ctype):
            return self.handle("other" if name in ("source", "from") else kind)
        if is_sized(ctype):
            reads_log = "load_def" in ctype.cname and re.search("player|log", function.name)
            return self.log() if reads_log else self.definition(ctype.item.cname.split()[-1])
        if name == "name":
            by_word = {"field": "Body.position", "system": "drift"}
            return self.text(by_word.get(function.name.split("_")[1], subject))
        if name in ("path", "terms"):
            return self.text("output")
        if name == "values" and "rtk_value " in ctype.cname:
            return self.keep("rtk_value[]", [{"name": self.text("Body")}])
        if name == "entities":
            return self.keep("rtk_entity[]", [ALIVE] * 64)
        if name == "mask":
            return self.keep("bool[]", [True])
        if name == "clock":
            return ffi.NULL
        if name == "engines":
            return self.keep("rtk_engine *[]", [self.engine])
        if name == "routine":
            return self.keep("rtk_routine *", {"loop": idle_loop})
        if ctype.kind == "pointer":
            return ffi.cast(ctype, self.keep("uint64_t[8192]"))
        if ctype.kind == "function":
            return run_hooks if ctype == ffi.typeof(run_hooks) else ffi.NULL
        if ctype.kind == "struct":
            return self.keep(f"{ctype.cname} *")[0]
        by_name = {"entity": ALIVE, "target": ALIVE, "type": 1, "size": 8, "capacity": 1}
        by_name["item_size"] = 4
        by_name["type"] = 3 if function.name == "rtk_world_measure" else 1
        by_name |= dict.fromkeys(("count", "pair_count", "ticks", "threads", "every", "rows"), 1)
        if function.name.endswith("_encode"):
            by_name["capacity"] = 65536
        return by_name.get(name, 256 if name == "message_size" else 0)

    def arguments(self, function):
        return {name: self.valid(function, name, t) for name, t in function.parameters.items()}

    def tick(self):
        handle, step = self.made[self.driver], self.definition("rtk_step_def")
        if self.driver == "player":
            return lib.rtk_player_step(handle, 1, ffi.NULL, ffi.NULL)
        if self.driver == "rollback":
            return lib.rtk_rollback_advance(handle, 1, ffi.NULL)
        if self.driver == "batch":
            return lib.rtk_batch_step(handle, step, ffi.NULL, ffi.NULL, ffi.NULL)
        return lib.rtk_engine_step(handle, step, ffi.NULL)

    def fingerprint(self):
        hashes, engine = self.keep("uint64_t[2]"), self.engine
        info, recording = self.keep("rtk_engine_info *"), self.keep("rtk_recorder_info *")
        lib.rtk_engine_hash(engine, hashes)
        lib.rtk_program_digest(engine, hashes + 1)
        lib.rtk_engine_get_info(engine, info)
        lib.rtk_recorder_get_info(engine, recording)
        return *hashes, info.sealed, info.failed, info.shut_down, recording.started

    def close(self):
        for kind in ("batch", "rollback", "snapshot", "other", "engine", "player"):
            if kind in self.made and (kind, self.driver) != ("engine", "player"):
                getattr(lib, f"rtk_{kind.replace('other', 'engine')}_destroy")(self.made[kind])


def corruptions(function):
    """Each wrong argument: its words, whether it may be accepted, and how to make it."""
    for name, ctype in function.parameters.items():
        if ctype.kind in ("pointer", "function"):
            optional = name in ("message", "user", "provenance", "mask", "buffer")
            optional |= "null" in function.comment.lower() and not handle_of(ctype)
            yield f"{name} is null", name, optional or name in OPTIONAL, lambda _: ffi.NULL
        if is_sized(ctype) and function.name != "rtk_engine_describe":
            for size in (0, ffi.sizeof(ctype.item) - 8, ffi.sizeof(ctype.item) + 8):
                yield f"{name} has size {size}", name, False, lambda d, s=size: resized(d, s)
            yield f"{name} is from a later version", name, False, from_later_version
        if name == "entity" and ctype.kind == "primitive":
            yield "the entity is stale", name, False, lambda _: DEAD
        if name == "entities" and function.name != "rtk_batch_read":
            yield "an entity is stale", name, False, lambda ids: ids.__setitem__(0, DEAD) or ids
        if name in NUMBERS and ctype.kind in ("primitive", "enum"):
            yield f"{name} is out of range", name, False, lambda _: 0x7FFFFFF0
        if name == "size" and "name" in function.parameters:
            yield "the size is not the value's", name, False, lambda _: 12
        if name == "name" and "add_row" not in function.name:
            yield "the name is unknown", name, False, lambda _: b"Nobody"


# Outputs that a host may leave out, where a neighbouring comment or the header's says so.
OPTIONAL = {"type", "ran", "failed", "seeds", "attachment", "commands", "description", "info"}
# What works on an engine that has shut down: these change nothing, or only the profiler.
AFTER_SHUTDOWN = re.compile(r"_(shutdown|abort|truncate|profile_|snapshot_encode|batch_get)")


def resized(definition, size):
    definition.size = size
    return definition


def from_later_version(definition):
    definition.reserved[0] = 1
    return definition


class Trials:
    def __init__(self):
        self.faults, self.counts = [], {"functions": 0, "valid": 0, "refused": 0}

    def begin(self, function, words):
        self.case = f"{function.name}: {words}"
        print(self.case, flush=True)

    def expect(self, holds, fault):
        if not holds:
            self.faults.append(f"{self.case}: {fault}")

    def call(self, function, stage, arguments, *, may_succeed):
        before = stage.fingerprint()
        is_failed = before[3]  # A run on a failed engine shuts it down, as it is documented to.
        result = function.call(*arguments.values())
        if function.gives_status and result == lib.RTK_OK:
            self.expect(may_succeed, "it was accepted")
        elif function.gives_status and not (is_failed and function.name == "rtk_run_headless"):
            self.counts["refused"] += 1
            self.expect(stage.fingerprint() == before, "it was refused, and changed something")
        stage.close()
        return result

    def with_wrong_arguments(self, function):
        for words, name, optional, corrupt in corruptions(function):
            self.begin(function, words)
            stage = Stage()
            arguments = stage.arguments(function)
            arguments[name] = corrupt(arguments[name])
            self.call(function, stage, arguments, may_succeed=optional)

    def in_wrong_states(self, function):
        self.begin(function, "all is right")
        stage = Stage()
        result = self.call(function, stage, stage.arguments(function), may_succeed=True)
        self.counts["valid"] += not function.gives_status or result == lib.RTK_OK

        self.begin(function, "the engine has shut down")
        stage = Stage("player" if "_player_" in function.name else "engine")
        arguments = stage.arguments(function)
        lib.rtk_engine_shutdown(stage.engine)
        self.call(function, stage, arguments, may_succeed=AFTER_SHUTDOWN.search(function.name))

        self.begin(function, "a tick has failed")
        stage = Stage()
        arguments = stage.arguments(function)
        hooks.append(lambda: lib.RTK_ERR_UNKNOWN)
        assert stage.tick() != lib.RTK_OK
        changes = re.search(r"_(step|frame|set|spawn|despawn|feed|submit)$", function.name)
        self.call(function, stage, arguments, may_succeed=not changes or "player" in function.name)

    def inside_a_system(self, function, driver):
        self.begin(function, f"inside a system that the {driver} runs")
        stage, twin = Stage(driver), Stage(driver)
        arguments, _ = stage.arguments(function), twin.arguments(function)
        hooks.append(lambda: (function.call(*arguments.values()), lib.RTK_OK)[1])
        self.expect(stage.tick() == twin.tick() == lib.RTK_OK and not hooks, "the tick failed")
        if "_defer_" not in function.name:
            self.expect(stage.fingerprint() == twin.fingerprint(), "it changed something")
        stage.close()
        twin.close()

    def run(self, function):
        self.counts["functions"] += 1
        Stage.has_colony = re.match("rtk_colony_(?!add$)", function.name)
        kinds = {handle_of(ctype) for ctype in function.parameters.values()} - {None}
        unknown = any(map(is_foreign, function.parameters.values()))
        frees = function.name.endswith("_destroy")
        if unknown or frees:
            self.begin(function, "every pointer is null")
            stage = Stage()
            arguments = stage.arguments(function)
            nulls = {n: ffi.NULL for n, t in function.parameters.items() if t.kind == "pointer"}
            self.call(function, stage, arguments | nulls, may_succeed=False)
        else:
            self.with_wrong_arguments(function)
        if kinds and not unknown and not frees:
            self.in_wrong_states(function)
        for driver in () if unknown else sorted(kinds - {"snapshot"}):
            self.inside_a_system(function, driver)


def record_sample():
    stage = Stage()
    recorder = stage.definition("rtk_recorder_def")
    recorder.path = stage.text("sample.rtl")
    assert lib.rtk_recorder_start(stage.engine, recorder) == stage.tick() == lib.RTK_OK
    stage.close()


def main(planted=None):
    record_sample()
    trials = Trials()
    for function in functions():
        if planted is None:
            trials.run(function)
        elif function.name == planted:
            # As though the library made the change, and only then refused.
            real = function.call
            function.call = lambda *arguments, real=real: real(*arguments) or lib.RTK_ERR_UNKNOWN
            trials.run(function)
    Path("report.txt").write_text("\n".join([repr(trials.counts), *trials.faults]))


if __name__ == "__main__":
    main(*sys.argv[1:])
