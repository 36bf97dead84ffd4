"""Faults that only a real build can have. They take minutes unless the builds are cached."""

import os
import shlex
from pathlib import Path

import pytest

import retick_checkpoint
from retick_detcheck import Cell, check
from retick_detcheck._cells import HOST
from retick_detcheck._matrix import cells_of
from retick_replay import Player
from tests.detcheck import faults

pytestmark = pytest.mark.skipif(
    not os.environ.get("RETICK_TEST_BUILDS"), reason="it builds players: tools/test -e faults"
)

KERNEL = Path(__file__).with_name("kernel.c")
FUSING = Cell(
    name="fusing",
    compiler="clang",
    optimisation="O1",
    flags=("-ffp-contract=fast", *(["-mfma"] if HOST == "x86_64" else [])),
)


def test_no_build_fuses_but_one_that_is_told_to_and_that_is_caught(tmp_path, detcheck):
    """Row 10 of the known faults, in the interpreter, in compiled scripts and on devices."""
    result = check(faults.fusable, matrix=[*cells_of("full"), FUSING], ticks=2, output=tmp_path)
    with Player(tmp_path / result.log, backend="interp") as player:
        player.step()
        assert set(player.engine.world.read(faults.Terms).result) == {0.0}
    *others, fusing = result.cells
    assert {cell.verdict for cell in others} == {"OK"}, result

    finding = fusing.finding
    assert (fusing.verdict, finding.tick, finding.name) == ("DIVERGED", 1, "multiply_and_add")
    assert finding.source == ("terms.result = terms.a * terms.b + terms.c",)
    assert finding.counts == {"Terms.result": 300}
    value = finding.values[0]
    assert (value.expected_hex, value.actual_hex) == ("0x00000000", "0x33800000")
    assert "-ffp-contract=fast" in fusing.flags and "clang" in fusing.toolchain

    code, out, _ = detcheck(*shlex.split(finding.reproduce)[2:])
    assert finding.logs[0] in finding.reproduce
    assert code == 1 and "in system 'multiply_and_add'" in out


def test_fusing_inside_the_functions_is_caught_too(tmp_path):
    """Row 10, in the maths library, where the values of `edges` are too few to show it."""
    built = [cell for cell in cells_of("full") if cell.compiler]
    result = check(faults.polynomials, matrix=[*built, FUSING], ticks=1, output=tmp_path)
    *others, cell = result.cells
    assert all(other.verdict == "OK" for other in others), result
    assert (cell.finding.name, set(cell.finding.counts)) == ("wave", {"Terms.c", "Terms.result"})
    assert all(value.ulps > 0 for value in cell.finding.values)


def test_a_bit_that_a_c_system_flips_on_one_target_at_tick_137(tmp_path):
    cells = [
        Cell(stress="rollback"),
        Cell(compiler="gcc", optimisation="O0"),
        Cell(compiler="zig", target="riscv64"),
        Cell(compiler="zig", target="wasm32"),
    ]
    result = check(faults.sound, matrix=cells, ticks=200, sources=[KERNEL], output=tmp_path)
    assert [cell.verdict for cell in result.cells] == ["OK", "OK", "OK", "DIVERGED"], result
    assert not any(cell.unverified for cell in result.cells)
    finding = result.cells[-1].finding
    assert (finding.tick, finding.cause, finding.name) == (137, "system", "warm")
    assert (finding.file, finding.source) == (str(KERNEL), ('kernel.name = "warm";',))
    [value] = finding.values
    assert (value.entity, value.field, value.ulps) == (2**32 + 3, "heat", 1)
    assert value.expected == str(1 + 137 * 0.25)
    assert retick_checkpoint.describe(finding.logs[0]).tick == 136

    log = tmp_path / result.log
    assert check(log, matrix=cells[:2], sources=[KERNEL], require_all=True).ok


def test_a_c_system_that_reads_beyond_its_memory_is_reported_by_the_sanitizer(tmp_path):
    source = tmp_path / "overrun.c"
    overrun = "volatile char own[4], *past = own + 4 + info.tick; (void)*past;"
    source.write_text(KERNEL.read_text().replace("rtk_query bodies", f"{overrun} rtk_query bodies"))
    cell = Cell(compiler="clang", optimisation="sanitize")
    [cell] = check(faults.sound, matrix=[cell], ticks=1, sources=[source]).cells
    assert cell.verdict == "CRASHED" and "ERROR: AddressSanitizer" in cell.detail
