"""Every reader, with files that it takes and the limits that docs/limits.md gives it."""

import dataclasses
import hashlib
import json
import struct
from collections.abc import Callable
from pathlib import Path

import retick as rt
import retick_checkpoint
import retick_colony as rc
from retick_budget._budgets import load_budgets
from retick_budget._results import read_suites
from retick_colony import _scenes
from retick_colony._snippet_text import Snippet
from retick_colony._snippets import plan_of_snippets
from retick_detcheck import _artifacts, _laige, _matrix
from retick_detcheck._results import CellResult, Finding, Result, Value
from retick_profiler._compare import changes_table, compare
from retick_replay import Player
from retick_replay._baseline import read_baseline
from retick_replay._laige import _fnv, describe_laige_log
from retick_runner import load, load_run_manifest
from tests.controllers.models import everything, signed
from tests.pickles import writing

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclasses.dataclass(frozen=True)
class Reader:
    """`read` takes a path and gives something to compare. `seal` repairs a file's digests."""

    suffix: str
    read: Callable
    samples: Callable
    size: int | None = None
    depth: int | None = None
    seal: Callable = lambda data: data

    @property
    def is_text(self):
        return self.suffix not in (".rtk", ".rtl", ".lgrp", ".pickle")


def fixtures(*patterns):
    return lambda: [p.read_bytes() for each in patterns for p in sorted(FIXTURES.glob(each))]


def texts(*documents):
    def text(each):
        return each if isinstance(each, str) else json.dumps(each, indent=1, ensure_ascii=False)

    return lambda: [text(each).encode() for each in documents]


CONFIG = {
    "version": 1,
    "tick_rate_hz": 90,
    "entity_budget": 500,
    "seed": 11,
    "determinism": {"enabled": True, "math": "fp32_pinned"},
    "budgets": {"system_time_default_ms": 2.5, "draw_calls_per_frame": 3},
    "camera": {"fov_degrees": 50.5, "zoom": 2},
    "asset_roots": ["données"],
}
FIGURE = {"name": "a", "kind": "ratio", "value": 1.5, "low": 1, "high": 2, "samples": [1.5]}
MACHINE = dict.fromkeys(("label", "processor", "system", "build", "date"), "é")
SUITE = {"name": "s", "machine": MACHINE, "skipped": ["x"], "results": [FIGURE]}
WINDOW = {"p50": 0.5, "p99": 1.25}
ROW = {"name": "é", "kind": "system", "runs": 4, "window_ms": WINDOW}
PROFILE = {"version": 1, "counters": {"ticks": 4}, "tick_time_ms": WINDOW, "systems": [ROW]}
JOB = {
    "id": "a",
    "model": {"path": "m.py", "sha256": "0" * 64},
    "backend": "cpu",
    "device_index": 0,
    "seed": 7,
    "parameters": {"name": "é"},
    "stopping": {"maximum_steps": 6, "dt": 0.05, "cell_count": None},
    "checkpoint_every": 2,
    "output": "out/a.json",
}
JOBS = [JOB, JOB | {"id": "b", "output": "out/a.step-00000003.json"}]
MATRIX = """version = 1
# für die Konsole
[[cell]]
compiler = ["gcc", "clang"]
optimisation = "O2"
threads = [1, 8]
flags = ["-g"]
[[cell]]
name = 'é'
stress = "rehash"
backend = "native"
isa = "baseline"
separate_memory = true
hash_seed = 2
"""
STREAMS = "".join(
    f"@@DETCHK-RUN-{run}-BEGIN@@\n0 {1:016x}\n1 {2:016x}\n@@DETCHK-RUN-{run}-END 0@@\n"
    for run in "AB"
)
SNIPPETS = (
    """#define K (0.5f + cellType) // µM
    float x = species[0], table[] = {1, 2e0f, 0x3}; int n = (int)(x * 9) % 3;
    /* a loop */ for (int i = 0; i < 3; i++) { if (i == n) continue; x += table[i] / K; }
    rates[0] = x > 0 && !n ? pow(x, 2) : exp(-x) * area / volume + pos.x;
    """,
    """int i = 1 << 1; bool odd = cellType % 2;
    switch (cellType) { case 0: rates[0] = 1; break; default: rates[odd] += fmod(i, 3.f); }
    do { rates[1] -= clamp(species[i & 1], 0, M_PI); } while (i--);
    if (odd) return; else rates[0] = sqrt((int)floor(1.5) | 010);
    """,
)
MODEL = """import retick as rt

def build(context):
    # für später
    engine = context.engine()
    engine.world.spawn(len("é") + 1, rt.Position2D(position=(0.5, 1.25)))
    return engine
"""


def results():
    value = Value(place="a", expected="1", actual="2", ulps=1)
    finding = Finding(tick=1, cause="system", lines=(3,), values=(value,), counts={"a": 1})
    cell = CellResult(name="é", verdict="DIVERGED", first_diff_tick=1, finding=finding)
    facts = {"name": "m", "math": "fpx16_16", "seed": 1, "program_digest": "0", "first_tick": 0}
    run = Result(**facts, parameters={"a": 1}, hashes=("0" * 16,) * 2, cells=(cell,))
    return texts(json.loads(_artifacts.as_json([run])))()


def read_results(path):
    found = _artifacts.read(Path(path))
    return found, _artifacts.as_markdown(found)


def read_colony(path):
    bundle = rc.load_checkpoint_bundle(path)
    with bundle.simulation.engine as engine:
        return engine.state_hash(), bundle.controller, bundle.channel_metadata


def scenes():
    return [rc.dumps_scene(rc.capture_scene(everything())).encode()]


def seal_scene(data):
    document = json.loads(data)
    frame = _scenes.rfc8785(document["frame"]).encode()
    document["integrity"]["frame"] = hashlib.sha256(frame).hexdigest()
    return json.dumps(document).encode()


def read_snippet(path):
    # A model hands over text, which it may have read from a file of its own.
    text = Path(path).read_bytes().decode(errors="replace")
    return plan_of_snippets(Snippet("specRateCL", text), 2).instructions


def read_model(path):
    with load(path, backend="interp", threads=1) as engine:
        return engine.state_hash()


def read_pickle(path):
    imported = rc.import_legacy_pickle(path, dt=0.5, trusted=True, native_state_only=True)
    with imported.simulation.engine as engine:
        return engine.state_hash()


def read_checkpoint(path):
    with retick_checkpoint.load(path, backend="interp", threads=1) as engine:
        return engine.state_hash()


def read_log(path):
    with Player(path, backend="interp", threads=1) as player:
        return list(player.hashes())


def laige_logs():
    head = struct.pack("<4sHHQIQIQ", b"LGRP", 1, 0, 42, 60, 1, 0, 2)
    frames = b"".join(struct.pack("<QI", tick, 1) + b"\n" for tick in (1, 2))
    return [seal_laige(head + frames + struct.pack("<QQ", 2, 0))]


def seal_laige(data):
    return data[:-8] + struct.pack("<Q", _fnv(memoryview(data[:-16])))


READERS = {
    "config": Reader(".json", rt.Config.load, texts(CONFIG), MIB, 32),
    "budgets": Reader(".json", load_budgets, fixtures("budgets.json"), MIB, 32),
    "baseline": Reader(".json", read_suites, texts({"version": 1, "suites": [SUITE]}), MIB, 32),
    "profile": Reader(
        ".json",
        lambda path: changes_table(compare(path, path)),
        texts(PROFILE, PROFILE | {"retick": {"rows": [ROW]}}),
        MIB,
        32,
    ),
    "matrix": Reader(".toml", _matrix.cells_of, texts(MATRIX), MIB, 32),
    "manifest": Reader(
        ".json",
        lambda path: load_run_manifest(path).jobs,
        texts({"format": "microsimulator-run-manifest", "version": 1, "jobs": JOBS}),
        16 * MIB,
        200,
    ),
    "colony": Reader(
        ".json",
        read_colony,
        fixtures("colony/v9.json", "colony/v[1-8].json"),
        GIB,
        200,
        lambda data: json.dumps(signed(json.loads(data))).encode(),
    ),
    "scene": Reader(".json", rc.load_scene, scenes, GIB, 200, seal_scene),
    "results": Reader(".json", read_results, results, GIB, 200),
    "hashes": Reader(".hashes", read_baseline, fixtures("v1/colony.hashes"), 4 * GIB),
    "streams": Reader(".txt", _laige.split, texts(STREAMS), 256 * MIB),
    "snippet": Reader(".cl", read_snippet, texts(*SNIPPETS), None, 63),
    "model": Reader(".py", read_model, texts(MODEL), 256 * MIB, 200),
    "pickle": Reader(
        ".pickle",
        read_pickle,
        lambda: [writing.dumps(writing.colony(), protocol) for protocol in (2, 0, 5)],
        GIB,
    ),
    "laige": Reader(".lgrp", describe_laige_log, laige_logs, 128 * MIB, seal=seal_laige),
    "checkpoint": Reader(".rtk", read_checkpoint, fixtures("v1/fixed.rtk")),
    "log": Reader(".rtl", read_log, fixtures("v1/fixed.rtl")),
}
