import copy
import math
from dataclasses import replace

import numpy as np
import pytest

import retick as rt
from retick_colony import (
    BackendFeature,
    BackendKind,
    BoxConstraintInit,
    CellInit,
    CylinderConstraintInit,
    PlaneConstraintInit,
    Simulation,
    SphereConstraintInit,
    Vec3,
    backend_available,
    backend_device_count,
    biomass_volume,
    capsule_volume,
)
from tests.colony.colonies import Culture, add_walls, scatter


def test_growth_has_its_closed_form_and_moves_nothing():
    simulation = Simulation()
    simulation.add_cells(position=(1, 2, 3), length=2, growth_rate=[0.5, -0.5], fixed=[True, False])
    for _ in range(100):
        simulation.step(0.01)
    np.testing.assert_allclose(simulation.column("length"), [2 * 1.005**100, 2 * 0.995**100], 1e-5)
    assert simulation.cell(2).position == Vec3(1, 2, 3)
    assert (simulation.time, simulation.engine.tick) == (100 * float(np.float32(0.01)), 100)


def test_an_unequal_division_keeps_the_ends_and_copies_the_rest():
    simulation = Simulation(species_count=2)
    simulation.add_cell(CellInit(growth_rate=3, cell_type=-7, fixed=True, species=[1, 2]))
    simulation.add_cell(CellInit(position=(0, 5, 0), direction=(0, 0, 2)))
    assert simulation.divide(1, 0.25) == (3, 4)
    first, other, second = simulation.cells()
    assert first == (3, 0, Vec3(-1.4375), Vec3(1), 0.625, 0.5, 3, -7, True, [1, 2])
    assert second == (4, 2, Vec3(0.8125), Vec3(1), 1.875, 0.5, 3, -7, True, [1, 2])
    assert (
        other
        == simulation.cell(2)
        == (2, 1, Vec3(0, 5), Vec3(0, 0, 1), 3.5, 0.5, 1, 0, False, [0, 0])
    )
    assert [simulation.lineage_parent(id) for id in range(6)] == [None, None, None, 1, 1, None]


def test_ids_slots_and_lineage_follow_a_list_through_random_changes():
    rng, simulation = np.random.default_rng(0), Simulation(reserved_capacity=8)
    ids, parents, next_id = [], {}, 1
    for _ in range(400):
        chosen = rng.permutation(ids)[: rng.integers(1, 30)].tolist()
        action = rng.integers(4) if ids else 0
        if action == 0:
            count = int(rng.integers(20))
            made = simulation.add_cells(length=np.full(count, 3)).tolist()
            assert made == list(range(next_id, next_id + count))
            next_id += count
            ids += made
        elif action == 1:
            simulation.update_cells(chosen, length=3)
            simulation.divide_cells(chosen)
            for id in chosen:
                ids[ids.index(id)] = next_id
                ids.append(next_id + 1)
                parents |= {next_id: id, next_id + 1: id}
                next_id += 2
        elif action == 2:
            simulation.remove_cells(chosen)
            for id in chosen:
                ids[ids.index(id)] = ids[-1]
                ids.pop()
        else:
            with pytest.raises(KeyError), simulation.transaction():
                simulation.remove_cells(chosen)
                raise KeyError
        assert simulation.column("id").tolist() == ids
        assert simulation.slots(ids).tolist() == list(range(len(ids)))
    state = simulation.export_state()
    assert dict(zip(state.children.tolist(), state.parents.tolist(), strict=True)) == parents
    assert (state.next_id, simulation.engine.world.count()) == (next_id, len(ids))


def test_bulk_calls_give_the_bits_of_single_ones():
    bulk, single = (scatter(20, 9, simulation=Simulation(species_count=1)) for _ in range(2))
    ids, rng = [7, 3, 20], np.random.default_rng(1)
    places, axes = rng.normal(size=(2, 3, 3))
    bulk.update_cells(
        ids, position=places, direction=axes, length=3.3, growth_rate=0.1, cell_type=4
    )
    bulk.update_cells(ids, fixed=True, species=[[0.1], [0.2], [0.3]])
    bulk.divide_cells(ids, [0.1, 0.2, 0.3])
    bulk.remove_cells([1, 26])
    for id, place, axis, share in zip(ids, places, axes, [0.1, 0.2, 0.3], strict=True):
        single.set_cell_geometry(id, place, axis, 3.3)
        single.set_cell_attributes(id, 0.1, 4)
        single.set_cell_fixed(id, True)
        single.set_species(id, [share])
        single.divide(id, share)
    single.remove_cell(1)
    single.remove_cell(26)
    assert bulk.engine.state_hash() == single.engine.state_hash()


REFUSALS = {
    "unknown cell id 9: no cell ever had it": (IndexError, lambda s: s.cell(9)),
    "unknown cell id 1: it has divided": (IndexError, lambda s: s.remove_cells([2, 1])),
    "unknown cell id -1": (IndexError, lambda s: s.divide_equal(-1)),
    "give an integer": (TypeError, lambda s: s.remove_cell(2.0)),
    "sequence of integers": (TypeError, lambda s: s.slots([2.5])),
    "cell 3 is too short.*grow to 1": (ValueError, lambda s: s.divide_cells([2, 3])),
    "cell 2 is given twice": (ValueError, lambda s: s.divide_cells([2, 2])),
    "fraction 1; give one between": (ValueError, lambda s: s.divide(2, 1)),
    "length of cell 3 would be -1": (ValueError, lambda s: s.update_cells([2, 3], length=[1, -1])),
    r"direction of cell 2 would be \(0, 0, 0\)": (
        ValueError,
        lambda s: s.update_cells([2], direction=0),
    ),
    "position of cell 4 would hold inf": (ValueError, lambda s: s.add_cells(position=(0, 1e39, 0))),
    "radius of cell 5 would be 0": (ValueError, lambda s: s.add_cells(radius=[1, 0])),
    r"shape \(3,\); give \(2,\)": (ValueError, lambda s: s.update_cells([2, 3], length=[1, 2, 3])),
    "cell_type is.*give integers": (TypeError, lambda s: s.update_cells([2], cell_type=0.5)),
    "species has 2 levels.*is 1": (ValueError, lambda s: s.set_species(2, [1, 2])),
    "species of cell 2 would be nan": (ValueError, lambda s: s.set_species(2, [math.nan])),
    "dt is -1": (ValueError, lambda s: s.step(-1)),
    "cell 2 would get a negative.*smaller dt": (ValueError, lambda s: s.step(2)),
    "plane 1 has a bad inward_normal": (
        ValueError,
        lambda s: add_walls(s, [PlaneConstraintInit(inward_normal=(0, 0, 0))]),
    ),
    "sphere 1 has a bad radius": (
        ValueError,
        lambda s: add_walls(s, [SphereConstraintInit(radius=0)]),
    ),
    "box 1 has a bad coefficient": (
        ValueError,
        lambda s: add_walls(s, [BoxConstraintInit(coefficient=0)]),
    ),
    "give a BoxConstraintInit": (TypeError, lambda s: s.add_box_constraint(SphereConstraintInit())),
    "below next_id": (ValueError, lambda s: s.import_state(replace(s.export_state(), next_id=3))),
    "two cells have the id 2": (
        ValueError,
        lambda s: s.import_state(replace(s.export_state(), cells={"id": [2, 2]})),
    ),
    "gives cell 2 the parent 2": (
        ValueError,
        lambda s: s.import_state(replace(s.export_state(), parents=[2, 1])),
    ),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(cause):
    simulation = Simulation(species_count=1)
    simulation.divide(simulation.add_cell(CellInit(growth_rate=-1)), 0.9)
    before, (kind, call) = simulation.engine.state_hash(), REFUSALS[cause]
    with pytest.raises(kind, match=cause) as caught:
        call(simulation)
    assert isinstance(caught.value, rt.RetickError)
    assert simulation.engine.state_hash() == before
    assert simulation.slots([3, 2]).tolist() == [1, 0]


@pytest.mark.parametrize("size", [2.0**-149, 2.0**-74, 1e-21, 1e19, 1e30, 2.0**125])
def test_a_direction_or_a_normal_of_any_size_is_normalised(size):
    simulation, vector = Simulation(), (3 * size, -4 * size, 0)
    cell = simulation.add_cell(CellInit(direction=vector))
    simulation.add_plane_constraint(PlaneConstraintInit(inward_normal=vector))
    [(_, wall)] = simulation.export_state().constraints
    for unit in simulation.cell(cell).direction, wall.inward_normal:
        assert [*unit] == pytest.approx([0.6, -0.8, 0], abs=2e-7)


def test_a_single_cell_that_is_refused_uses_up_an_id():
    simulation = Simulation()
    with pytest.raises(ValueError, match="radius of cell 1"):
        simulation.add_cell(CellInit(radius=-1))
    assert simulation.add_cell(CellInit()) == 2


def test_an_exported_state_imports_with_exactly_its_values():
    walls = [
        PlaneConstraintInit(point=(0, -9, 0), inward_normal=(1, 3, 0)),
        CylinderConstraintInit(center=(30, 0, 0), radius=2, half_height=3),
        BoxConstraintInit(center=(0, 30, 0), half_extents=(1, 2, 3), coefficient=2),
        SphereConstraintInit(center=(0, 0, 30), radius=2),
    ]
    source = Culture(add_walls(Simulation(), walls), jitter_z=True).grow_to(20, max_substeps=8)
    state, target = source.export_state(), scatter(50, 9)
    target.import_state(state)
    again = target.export_state()
    assert [wall for _, wall in again.constraints][1:] == walls[1:]
    assert (again.time, again.next_id, again.constraints) == (
        state.time,
        state.next_id,
        state.constraints,
    )
    for each in (source, target):
        each.step_yielding(0.025)
    assert target.cells() == source.cells() == copy.deepcopy(source).cells()


def test_the_cpu_is_one_device():
    assert backend_available(BackendKind.CPU)
    assert not backend_available(BackendKind.CPU, 1)
    assert Simulation().backend_info.kind is BackendKind.CPU
    with pytest.raises(ValueError, match="device_index is 1"):
        Simulation(device_index=1)


def test_the_volumes_are_those_of_a_cylinder_and_a_capsule():
    assert biomass_volume(3, 0.5) == pytest.approx(math.pi * 0.5**2 * 4)
    assert capsule_volume(3, 0.5) == pytest.approx(math.pi * (0.5**2 * 3 + 4 / 3 * 0.5**3))
    with pytest.raises(ValueError, match="radius above 0"):
        capsule_volume(3, 0)


def test_the_processor_is_one_device_with_every_feature():
    assert backend_device_count(BackendKind.CPU) == 1
    assert all(map(Simulation().supports, BackendFeature))
