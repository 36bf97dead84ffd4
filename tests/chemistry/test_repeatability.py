import json

import numpy as np
import pytest

import retick as rt
import retick_checkpoint
from retick import native
from retick._ffi import lib
from retick_colony import CellInit, RatePlanBuilder, Simulation
from retick_colony._chemistry_json import chemistry_to_json, restore_chemistry
from retick_colony._legacy_chemistry import CLEulerSigIntegrator
from retick_colony._parts import Part
from retick_replay import Player, Recorder
from tests.chemistry.grids import CRANK_NICOLSON, EULER, busy, holding, random_grid
from tests.chemistry.test_cellmodeller import talking
from tests.chemistry.test_rates import colony, guarded, toggle, waves


def hashes(simulation, steps=3, between=lambda engine: None):
    found = []
    for _ in range(steps):
        simulation.step(0.05)
        simulation.apply_flow_drift(0.2)
        between(simulation.engine)
        found.append(simulation.engine.state_hash())
    return found


def engine_with(**options):
    try:
        return rt.Engine(rt.Config(math="fp32_pinned"), **options)
    except rt.RetickError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def expected():
    options = {"backend": "interp", "threads": 1, "isa": "baseline"}
    return {
        kind: hashes(busy(kind, engine=engine_with(**options))) for kind in (EULER, CRANK_NICOLSON)
    }


WAYS = {
    "avx2": {"isa": "avx2"},
    "avx512": {"isa": "avx512"},
    "threads": {"threads": 3},
    "separate memory": {"threads": 3, "_separate_memory": True},
    "native": {"backend": "native"},
    "opencl": {"backend": "opencl"},
}


@pytest.mark.parametrize("options", WAYS.values(), ids=WAYS)
def test_every_executor_gives_the_same_bits(expected, options):
    for kind, wanted in expected.items():
        assert hashes(busy(kind, engine=engine_with(**options))) == wanted


@pytest.mark.parametrize("backend", ["native", "opencl"])
def test_compiled_rates_of_many_species_name_the_same_failure(backend):
    simulation = Simulation(species_count=50, engine=engine_with(backend=backend))
    rates = RatePlanBuilder()
    first = 2 * rates.logarithm(rates.species(0))
    simulation.set_species_rate_plan(rates.species_plan(50, [first, *range(1, 50)]))
    for level in [1] * 280 + [0, -1]:
        simulation.add_cell(CellInit(species=[level] * 50, growth_rate=0))
    with pytest.raises(ValueError, match=r"1 \(logarithm\) is not finite in cell 281"):
        simulation.step(0.1)
    simulation.remove_cell(281), simulation.remove_cell(282)
    simulation.step(1)
    assert simulation.cell(280).species == list(range(1, 51))


def test_rates_are_compiled_once_and_only_when_asked_or_when_it_pays(monkeypatch):
    built, build = [], native.build
    monkeypatch.setattr(
        native, "build", lambda plans, isa: built.append(1) or build(plans, isa=isa)
    )
    for backend, count in [("auto", 0), ("interp", 0), ("native", 1)]:
        simulation = busy(count=5, engine=engine_with(backend=backend))
        for _ in range(3):
            simulation.set_coupled_rate_plan(simulation.coupled_rate_plan)
            simulation.step(0.01)
        assert len(built) == count


def test_no_cache_carries_anything(expected):
    assert (
        hashes(busy(), between=lambda e: lib.rtk_engine_drop_caches(e._core.pointer))
        == expected[CRANK_NICOLSON]
    )


def test_a_restore_brings_back_plan_flow_and_reaction(expected):
    simulation = busy()
    saved = simulation.engine.snapshot()
    simulation.set_signal_reaction(None)
    simulation.clear_coupled_rate_plan()
    hashes(simulation, 1)
    simulation.set_velocity_field(None)
    simulation.step(0.05)
    simulation.engine.restore(saved)
    assert hashes(simulation) == expected[CRANK_NICOLSON]


def test_a_log_and_a_checkpoint_hold_the_instructions(tmp_path):
    simulation = busy(count=20)
    simulation.engine.attach(Recorder(tmp_path / "run.rtl"))
    hashes(simulation, 1)
    rates = RatePlanBuilder()
    simulation.set_coupled_rate_plan(rates.coupled_plan(1, 2, [rates.signal(1)], [1, 2]))
    hashes(simulation, 1)
    simulation.step(0.05)
    wanted = chemistry_to_json(simulation), simulation.engine.state_hash()
    loaded = retick_checkpoint.loads(retick_checkpoint.dumps(simulation.engine))
    simulation.engine.shutdown()
    with Player(tmp_path / "run.rtl") as player:
        player.seek(3)
        for engine in (loaded, player.engine):
            assert (
                chemistry_to_json(Simulation.from_engine(engine)),
                engine.state_hash(),
            ) == wanted


def through_json(simulation):
    data = json.loads(json.dumps(chemistry_to_json(simulation), allow_nan=False))
    twin = Simulation(species_count=simulation.species_count)
    restore_chemistry(twin, data, data["extension"])
    assert all(np.array_equal(twin._part(part), simulation._part(part)) for part in Part)
    return data


@pytest.mark.parametrize("seed", range(8))
def test_json_holds_any_grid(seed):
    assert through_json(holding(*random_grid(seed), 2))["extension"] is None


def test_json_holds_a_function_as_plain_instructions_where_it_can():
    @rt.function
    def bounded(cell):
        return toggle(cell)[0] if cell.cell_type == 0 else 0.0, guarded(cell)[1]

    assert through_json(colony(bounded, [[1, 2]]))["extension"] is None
    beyond = through_json(colony(waves, [[1, 2]]))
    assert beyond["extension"]["species_rate_words"]
    assert [each["operation"] for each in beyond["species_rate_plan"]["instructions"]] == [
        "constant"
    ]


def test_json_holds_a_cellmodeller_grid_beside_its_nearest_plain_form():
    simulation = talking(CLEulerSigIntegrator, "mirror", (5, 4, 3))[1]
    simulation.step(0.1)
    data = through_json(simulation)
    assert min(data["signal_grid"]["levels"]) == 0
    assert max(data["extension"]["negative_levels"]["values"]) < 0


def test_a_refusal_of_json_begins_with_its_path():
    for path, change in {
        "signal_grid.spec.diffusion": lambda d: d["signal_grid"]["spec"]["diffusion"].pop(),
        "signal_grid.levels[0]": lambda d: d["signal_grid"]["levels"].__setitem__(0, 1),
        "species_rate_plan.outputs[0]": lambda d: d["species_rate_plan"].update(outputs=[1]),
        "coupled_rate_plan.instructions[0].first": (
            lambda d: d["coupled_rate_plan"]["instructions"][0].update(first=2)
        ),
    }.items():
        change(data := chemistry_to_json(busy(count=0)))
        with pytest.raises(ValueError) as refusal:
            restore_chemistry(Simulation(species_count=1), data)
        assert str(refusal.value).split()[0] == path
