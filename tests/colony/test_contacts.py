import numpy as np
import pytest

from retick_colony import (
    BoxConstraintInit,
    ConstraintContactParameters,
    ConstraintRegion,
    ContactParameters,
    CylinderConstraintInit,
    ExternalConstraintKind,
    PlaneConstraintInit,
    RodContactLocation,
    Simulation,
    SphereConstraintInit,
)
from tests.colony import oracle
from tests.colony.colonies import add_walls, scatter


def assert_brute_force(simulation, margin=0.01, tolerance=1e-3):
    graph = simulation.find_cell_contacts(ContactParameters(activation_margin=margin))
    expected = oracle.cell_contacts(oracle.rods_of(simulation), margin)
    found = {(c.first_slot, c.second_slot, c.ordinal): c for c in graph.contacts}
    assert len(graph) == len(found) > 0
    assert found.keys() == expected.keys()
    for key, contact in found.items():
        touch = expected[key]
        assert contact.signed_separation == pytest.approx(touch.gap, abs=2e-5)
        assert contact.weight == pytest.approx(touch.weight)
        radii = simulation.cell(contact.first_id).radius + simulation.cell(contact.second_id).radius
        # Where the centrelines all but meet, a rounding decides the direction.
        if touch.gap + radii > 0.01:
            assert [*contact.normal] == pytest.approx(touch.normal, abs=tolerance)
            assert [*contact.point_on_first] == pytest.approx(touch.point, rel=1e-6, abs=tolerance)
    order = [(c.first_id, c.second_id, c.ordinal) for c in graph.contacts]
    assert order == sorted(order)
    return graph


@pytest.mark.parametrize(("flat", "side"), [(True, 25), (False, 11)])
@pytest.mark.parametrize("margin", [0.01, 0.7])
def test_contacts_are_those_of_a_search_of_all_pairs(flat, side, margin):
    simulation = scatter(200, side, flat=flat)
    simulation.remove_cells(range(1, 40, 3))  # so that ids and slots differ in order
    graph = assert_brute_force(simulation, margin)
    assert any(contact.ordinal == 1 for contact in graph.contacts)


def test_one_long_cell_touches_hundreds():
    simulation = Simulation()
    simulation.add_cells(length=400)
    places = [(x, side, 0) for x in np.linspace(-190, 190, 150) for side in (-0.9, 0.9)]
    simulation.add_cells(position=places, length=0.5)
    graph = assert_brute_force(simulation)
    assert graph.neighbor_ids(0) == list(range(2, 302))
    assert graph.incident_contact_indices(0) == list(range(600))
    assert graph.neighbor_ids(7) == [1]


def test_a_heap_has_every_pair():
    simulation = Simulation()
    centres = np.random.default_rng(0).uniform(0, 0.5, (300, 3))
    simulation.add_cells(position=centres, length=0)
    pairs = simulation.find_cell_contacts().pairs
    np.testing.assert_array_equal(pairs, np.column_stack(np.triu_indices(300, 1)))


def test_clusters_far_apart_keep_their_own_contacts():
    simulation = Simulation()
    cells = scatter(40, 6).export_state().cells
    for shift in [(0, 0, 0), (4096, 0, 0), (0, -1024, 512), (-1e5, 1e5, 0)]:
        position = cells["position"] + np.array(shift)
        simulation.add_cells(
            position=position, direction=cells["direction"], length=cells["length"]
        )
    assert_brute_force(simulation)


@pytest.mark.parametrize(
    ("offset", "first", "second", "normal"),
    [
        ((0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 1, 0)),
        ((0.5, -0.25, 0), (1, 0, 0), (0, 1, 0), (0, -1, 0)),
        ((0, 0, 0), (1, 0, 0), (0, 0, 1), (0, -1, 0)),
        ((0, 0, 0), (0, 0, 1), (0, 0, 1), (0, 1, 0)),
    ],
)
def test_rods_whose_centrelines_meet_have_the_documented_normal(offset, first, second, normal):
    simulation = Simulation()
    simulation.add_cells(position=[(0, 0, 0), offset], direction=[first, second], length=4)
    contact = simulation.find_cell_contacts().contacts[0]
    assert (tuple(contact.normal), contact.signed_separation) == (normal, -1)


SHAPES = [
    lambda **more: SphereConstraintInit(radius=3, **more),
    lambda **more: BoxConstraintInit(half_extents=(3, 2, 4), **more),
    lambda **more: CylinderConstraintInit(radius=3, half_height=2, **more),
]
WALLS = [
    PlaneConstraintInit(point=(0, 1, 0), inward_normal=(1, 2, 2), coefficient=3),
    *(
        shape(center=(0.5, 0, -0.5), allowed_region=region, coefficient=2)
        for shape in SHAPES
        for region in ConstraintRegion
    ),
]


@pytest.mark.parametrize("wall", WALLS, ids=lambda wall: repr(wall)[:3] + repr(wall)[-12:-6])
def test_contacts_with_a_wall_are_those_of_its_distance_function(wall):
    simulation = add_walls(scatter(150, 10), [wall])
    rods = oracle.rods_of(simulation)
    expected = oracle.wall_contacts(rods, [wall])
    contacts = simulation.find_external_contacts().contacts
    assert [(c.cell_slot, 0, c.location.value) for c in contacts] == sorted(expected)
    assert len(contacts) > 20
    for contact in contacts:
        touch = expected[contact.cell_slot, 0, contact.location.value]
        between = contact.location is RodContactLocation.INTERIOR
        assert contact.signed_separation == pytest.approx(touch.gap, abs=1e-3 if between else 2e-5)
        assert contact.weight == pytest.approx(touch.weight)
        # A centreline that pierces a shape is deepest on a ridge, which has no one normal.
        if not between or touch.gap + rods[contact.cell_slot].r > 0.05:
            tolerance = 0.02 if between else 1e-4
            assert [*contact.normal] == pytest.approx(touch.normal, abs=tolerance)
            assert [*contact.point_on_cell] == pytest.approx(touch.point, abs=tolerance)


def test_contacts_with_walls_come_by_cell_then_constraint_then_end():
    walls = [SphereConstraintInit(center=(0, 1.6, 0)), PlaneConstraintInit(point=(0, -0.4, 0))]
    simulation = add_walls(Simulation(), walls)
    simulation.add_cells(position=[(0, 9, 0), (0, 0, 0), (0, 0, 0)])
    simulation.remove_cell(1)
    assert len(simulation.find_external_contacts()) == 4
    graph = simulation.find_external_contacts(ConstraintContactParameters(activation_margin=0.2))
    sphere, plane = ExternalConstraintKind.SPHERE, ExternalConstraintKind.PLANE
    each = [(1, sphere, "INTERIOR"), (2, plane, "NEGATIVE"), (2, plane, "POSITIVE")]
    found = [
        (c.cell_id, c.constraint_id, c.constraint_kind, c.endpoint.name) for c in graph.contacts
    ]
    assert found == [(id, *rest) for id in (2, 3) for rest in each]
    assert graph.incident_contact_indices(0) == [3, 4, 5]
    with pytest.raises(IndexError, match="no slot 2"):
        graph.incident_contact_indices(2)


def test_an_empty_colony_has_empty_graphs():
    simulation = add_walls(Simulation(), WALLS)
    for graph in (simulation.find_cell_contacts(), simulation.find_external_contacts()):
        assert (graph.empty, graph.cell_count, graph.contacts) == (True, 0, [])
