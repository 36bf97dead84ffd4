"""Self-tests, fallbacks and refusals, reached by build options that flush, fuse and loosen."""

import dataclasses
import json
import os
import subprocess

import pytest
import structlog.testing

import retick as rt
import retick_checkpoint
from retick_cli import main
from retick_opencl import _devices, _driver, _memory, _selftest
from retick_opencl._selftest import Exactness, self_test
from retick_replay import Recorder
from retick_runner import load
from tests.cli.commands import RETICK
from tests.opencl.models import hashes, hive

FLUSH = "-cl-denorms-are-zero"
FUSE = "-DRTK_IGNORE_FP_CONTRACT"
LOOSEN = "-DRTK_DIVIDE_F32(a,b)=(a)*(1/(b)) -DRTK_ROOT_F32(a)=(a)*rsqrt(a)"
FEW = {"count": 500}


def test_pocl_is_exact_and_the_verdict_is_cached(pocl, device, monkeypatch):
    verdict = self_test(device, again=True)
    assert dataclasses.astuple(verdict) == (Exactness.EXACT, (), (), "exact")
    monkeypatch.setattr(_selftest, "_verdicts", {})
    monkeypatch.setattr(_selftest, "_judge", None)
    assert self_test(device) == verdict


def test_fallbacks_mend_a_device_that_fuses_and_divides_loosely(fusing, device, options):
    options(FUSE, LOOSEN)
    verdict = self_test(device)
    assert verdict.exactness == "exact with fallbacks"
    assert verdict.fallbacks == ("contraction", "divide", "square root")
    with (
        load("particles", parameters=FEW, backend="interp") as ours,
        load("particles", parameters=FEW, backend="opencl") as theirs,
    ):
        assert hashes(theirs, 20) == hashes(ours, 20) and theirs.exact


def test_a_device_that_flushes_runs_fixed_point_and_refuses_floats(pocl, device, options):
    options(FLUSH)
    verdict = self_test(device)
    assert verdict.exactness == "exact for integers and fixed point only"
    assert verdict.failures == ("subnormals",)
    with load("simtick", backend="interp") as ours, load("simtick", backend="opencl") as theirs:
        assert hashes(theirs, 3) == hashes(ours, 3) and theirs.exact
    with load("simtick", math="fp32_pinned", backend="interp") as engine:
        with pytest.raises(rt.RetickError, match=rf"{device.name}.*subnormals.*--allow-inexact"):
            engine.move_to("opencl")
        assert engine.backend == "interp" and engine.step() == 1
    with load("simtick", math="fp32_pinned", backend="opencl") as engine:
        with pytest.raises(rt.RetickError, match="--allow-inexact"):
            engine.step()
        assert (engine.tick, engine.failed) == (0, False)


def test_an_inexact_run_warns_marks_its_files_and_records_no_log(pocl, device, options, tmp_path):
    options(FLUSH)
    with (
        structlog.testing.capture_logs() as logs,
        load("simtick", math="fp32_pinned", backend="opencl,inexact") as engine,
    ):
        with pytest.raises(rt.RetickError, match=r"cannot record .* inexact"):
            engine.attach(Recorder(tmp_path / "a.rtl"))
        assert engine.step(2) == 2 and not engine.exact
        retick_checkpoint.save(engine, tmp_path / "a.rtk")
        engine.move_to("interp")
        assert not engine.exact
        engine.attach(recorder := Recorder(tmp_path / "b.rtl"))
        with pytest.raises(rt.RetickError, match="its log would not replay"):
            engine.move_to("opencl,inexact")
        recorder.abort()
    assert sum("cannot give the processor's bits" in str(each) for each in logs) == 1
    assert not list(tmp_path.glob("a.rtl*"))
    with retick_checkpoint.load(tmp_path / "a.rtk", backend="interp") as resumed:
        retick_checkpoint.save(resumed, tmp_path / "b.rtk")
    assert device.name in retick_checkpoint.describe(tmp_path / "b.rtk").provenance["inexact"]


@pytest.mark.parametrize(("kind", "option"), [("cuda", "GUARD_PRODUCTS"), ("metal", "NO_F64")])
def test_a_vendors_device_gets_its_options(pocl, options, monkeypatch, kind, option):
    """PoCL stands in for the GPU, so this shows the choosing and nothing of the vendor's driver."""
    monkeypatch.setattr(_devices, "_vendor_kind", lambda _: kind)
    options(FLUSH * (kind == "metal"))
    with structlog.testing.capture_logs(), load("simtick", math="fp32_pinned", backend=kind) as run:
        assert f"-DRTK_{option}" in run._backend.device.build_options
        assert (run.step(), run.backend, run.exact) == (1, kind, kind == "cuda")


@rt.component
class Wide:
    value: rt.f64


@rt.system
def halve(wide: rt.Mut[Wide]) -> None:
    wide.value /= 2


def test_f64_is_needed_only_by_a_program_that_uses_it(options):
    options("-DRTK_NO_F64")
    with rt.Engine(backend="opencl,inexact") as engine:
        engine.world.add_system(halve)
        with pytest.raises(rt.RetickError, match=r"uses f64, which .* lacks"):
            engine.step()


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        ("opencl:99", r"there is no opencl:99; choose from opencl:0 \("),
        ("opencl,junky", "no option 'junky'; did you mean 'junk'"),
        ("opencl,group=0", "group is 0; .* takes 1 to"),
        ("opencl:x", "'opencl:x', which is not installed"),
        ("native:0", "'native:0', which is not installed"),
    ],
)
def test_a_bad_choice_is_refused(backend, message):
    with pytest.raises(rt.RetickError, match=message):
        rt.Engine(backend=backend)


def test_a_missing_driver_is_an_error_and_no_run(tmp_path):
    def retick(*words):
        environment = {**os.environ, "OCL_ICD_VENDORS": str(tmp_path)}
        return subprocess.run([RETICK, *words], capture_output=True, text=True, env=environment)

    done = retick("run", "life", "--backend", "opencl", "--ticks", "1")
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
    assert "found no OpenCL device" in done.stderr and "pocl-opencl-icd" in done.stderr
    assert retick("devices").stdout.startswith("cpu:0 host\nopencl: unavailable\n")


def test_a_failed_build_leaves_the_engine_whole(options):
    options("-Drtk_gpu_launch=missing+type")
    with load("simtick", backend="opencl") as engine:
        before = engine.state_hash()
        with pytest.raises(rt.RetickError, match=r"(?s)could not build the scripts.*said:.*error"):
            engine.step()
        assert (engine.state_hash(), engine.failed, engine.backend) == (before, False, "opencl")


def test_a_lack_of_device_memory_is_an_error(device, monkeypatch):
    small = dataclasses.replace(device, memory_bytes=2**20)
    monkeypatch.setattr(_driver, "choose", lambda *_: small)
    with load("simtick", backend="opencl") as engine:
        before = engine.state_hash()
        with pytest.raises(rt.RetickError, match=r"has no room for .* never gives more") as error:
            engine.world.spawn(200_000, rt.Position2D(position=(0, 0)))
        assert error.value.code == "out_of_memory"
        assert engine.state_hash() == before and engine.step() == 1


def test_each_allocation_can_fail_and_a_restore_recovers(monkeypatch):
    allocate, left = _memory.Memory.allocate, [None]

    def failing(self, size):
        left[0] = left[0] and left[0] - 1
        if left[0] == 0:
            left[0] = None
            raise rt.RetickError("planted", code="out_of_memory")
        return allocate(self, size)

    monkeypatch.setattr(_memory.Memory, "allocate", failing)
    with hive("interp") as ours:
        start, due = ours.snapshot(), hashes(ours, 2)
        for nth in range(1, 1000, 2):
            ours.restore(start)
            ours.move_to("interp")
            left[0] = nth
            try:
                ours.move_to("opencl,junk")
                assert hashes(ours, 2) == due and left[0]
                break
            except rt.RetickError as error:
                assert str(error) == "planted"
            ours.restore(start)
            assert hashes(ours, 2) == due
    assert 50 < nth < 999


def test_a_lost_device_leaves_the_last_checkpoint_whole(monkeypatch, tmp_path):
    def lose(self, *_):
        raise self.cl.RuntimeError("planted")

    with load("simtick", backend="opencl") as engine:
        engine.step()
        retick_checkpoint.save(engine, path := tmp_path / "a.rtk")
        whole = path.read_bytes()
        engine.step()
        monkeypatch.setattr(_driver.Driver, "download", lose)
        with pytest.raises(rt.RetickError, match=r"has failed \(planted\).*last checkpoint"):
            retick_checkpoint.save(engine, path)
        for call in (engine.step, engine.state_hash, lambda: engine.move_to("interp")):
            with pytest.raises(rt.RetickError, match="the device has failed"):
                call()
    assert path.read_bytes() == whole and list(tmp_path.iterdir()) == [path]


def test_the_command_line_lists_devices_and_runs_on_one(device, capsys, tmp_path):
    assert main(["devices", "--json"]) == 0
    cpu, opencl, *_ = json.loads(capsys.readouterr().out)
    assert cpu == {"backend": "cpu", "available": True, "devices": [{"index": 0, "name": "host"}]}
    assert opencl["devices"][0]["name"] == device.name
    assert main(["devices"]) == 0
    assert f"\n    {self_test(device).exactness} (" in capsys.readouterr().out
    for backend in ("interp", "opencl"):
        words = ["run", "simtick", "--ticks", "5", "--hashes", str(tmp_path / backend)]
        assert main([*words, "--backend", backend, "--device-index", "0"]) == 0
    assert (tmp_path / "opencl").read_text() == (tmp_path / "interp").read_text()
    assert main(["run", "simtick", "--device-index", "1"]) == 2
