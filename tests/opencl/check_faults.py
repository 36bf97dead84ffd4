"""Fallbacks on every operation, a planted fault, and the command for a GPU machine."""

import json

from retick_cli import main
from retick_detcheck import Cell, check
from retick_detcheck._edges import build as edges
from retick_runner import load
from tests.opencl import test_features
from tests.opencl.models import hashes, roots
from tests.opencl.test_devices import FUSE, LOOSEN


def test_every_operation_is_exact_with_fallbacks(fusing, options):
    options(FUSE, LOOSEN)
    with (
        load(edges, math="fp32_pinned", backend="interp") as ours,
        load(edges, math="fp32_pinned", backend="opencl") as theirs,
    ):
        assert hashes(theirs, 24) == hashes(ours, 24)
    test_features.test_quotients_sums_and_births_have_one_result("opencl")


def test_detcheck_localises_a_device_fault_that_the_self_test_misses(options):
    options("-DRTK_ROOT_F32(a)=((a)==9.125f?3.0f:sqrt(a))")
    result = check(roots, ticks=8, matrix=[Cell(backend="opencl,junk"), Cell(threads=2)])
    on_device, on_processor = result.cells
    assert (on_device.verdict, on_processor.verdict) == ("DIVERGED", "OK")
    finding = on_device.finding
    assert (finding.tick, finding.cause, finding.name) == (5, "system", "take_root")
    [value] = finding.values
    assert (value.entity, value.type, value.field) == (2**32 + 2, "Number", "root")
    assert value.actual == "3.0" and value.expected.startswith("3.02")


def test_one_command_checks_a_device_and_writes_json(device, tmp_path):
    path = tmp_path / "report.json"
    words = ["simtick", "--ticks", "3", "--steer-count", "1000", "--output", str(path)]
    code = main(["conformance", *words])
    report = json.loads(path.read_text())
    assert (report["device"]["name"], report["ok"]) == (device.name, code == 0)
    *others, steer = report["checks"]
    assert [each["result"] for each in others] == ["ok"] * 5
    assert [cell["verdict"] for cell in others[0]["cells"]] == ["OK", "OK"]
    assert steer["same_bits"] and steer["ratio"] > 0
    assert main(["conformance", *words]) == 2
