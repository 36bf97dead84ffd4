"""Checkpoints that CellModeller2 wrote, and trajectories that CellModeller ran."""

import json
import math
import random

import numpy as np
import pytest

import retick_colony as rc
import retick_runner
from tests.controllers.models import NAME, saved
from tests.controllers.test_checkpoints import contains


@pytest.fixture
def folder(shared):
    return shared / "data" / "microsimulator" / "checkpoints"


def read(path):
    return json.loads(path.read_text())


def continuations(folder, word):
    entries = [each for each in read(folder / "index.json")["files"] if "recipe" in each]
    found = [each for each in entries if each["recipe"]["each_step"][-1].startswith(word)]
    assert found
    return found


def assert_close(simulation, expected, tmp_path, geometry, species=2e-4, signals=5e-4):
    ours, theirs = saved(simulation, tmp_path / "ours.json")["simulation"], expected["simulation"]
    assert ours["time"] == theirs["time"]
    assert contains(ours["world"], {**theirs["world"], "cells": [{}] * simulation.cell_count})
    for mine, other in zip(ours["world"]["cells"], theirs["world"]["cells"], strict=True):
        for key, value in other.items():
            tolerance = species if key == "species" else geometry
            np.testing.assert_allclose(mine[key], value, tolerance, tolerance, err_msg=key)
    if grid := theirs.get("signal_grid"):
        np.testing.assert_allclose(ours["signal_grid"]["levels"], grid["levels"], signals, signals)


def test_every_file_loads_with_exactly_its_stored_values(folder, tmp_path):
    paths = sorted(folder.glob("v*.json"))
    assert len(paths) == len(read(folder / "index.json")["files"])
    for path in paths:
        bundle, stored = rc.load_checkpoint_bundle(path), read(path)
        again = saved(bundle.simulation, tmp_path / "a.json", controller=bundle.controller)
        assert contains(again["simulation"], stored["simulation"]), path.name
        if stored["version"] == 8:
            assert contains(again["integrity"], stored["integrity"]), path.name


def test_the_three_tests_below_leave_no_continuation_out(folder):
    words = ("Simulation.step", "relax", "cm run")
    taken = [entry["file"] for word in words for entry in continuations(folder, word)]
    assert sorted(taken) == sorted(path.name for path in folder.glob("*.after*.json"))


def test_growth_and_chemistry_continue_as_the_peers_did(folder, tmp_path):
    for entry in continuations(folder, "Simulation.step"):
        simulation, recipe = rc.load_checkpoint(folder / entry["continues"]), entry["recipe"]
        for _ in range(recipe["steps"]):
            simulation.step(recipe["dt"])
        # These solves stopped sooner: chemistry/test_upstream.py shows it to be the whole cause.
        signals = 1e-4 if entry["version"] in (5, 7) else 5e-6
        assert_close(simulation, read(folder / entry["file"]), tmp_path, 1e-6, 2e-5, signals)


def test_mechanics_continue_as_the_peers_did_but_for_its_lengthening(folder, tmp_path):
    lengthened = 0
    for entry in continuations(folder, "relax"):
        recipe, expected = entry["recipe"], read(folder / entry["file"])
        extending, free = (rc.load_checkpoint(folder / entry["continues"]) for _ in range(2))
        for simulation in (extending, free) * recipe["steps"]:
            for cell in simulation.cells() if len(recipe["each_step"]) == 3 else ():
                if cell.length > 3:
                    simulation.divide_equal(cell.id)
            simulation.step(recipe["dt"])
            lengths = simulation.column("length")
            result = simulation.relax_cell_mechanics(extend=simulation is extending)
            gains = np.maximum([each.length for each in result.corrections], 0)
            gained = simulation.column("length") - lengths
            np.testing.assert_allclose(gained, gains * (simulation is extending), atol=3e-7)
        assert_close(extending, expected, tmp_path, 3e-4 if recipe["steps"] == 1 else 2e-3)
        lengthened += free.cells() != extending.cells()
    assert lengthened


def test_controllers_continue_as_the_peers_did_but_for_its_lengthening(folder, tmp_path):
    for entry in continuations(folder, "cm run"):
        expected, recipe = read(folder / entry["file"]), entry["recipe"]
        with retick_runner.start_from(
            folder / entry["continues"], folder / entry["model"], dt=recipe["dt"]
        ) as run:
            relax = run.simulation.relax_cell_mechanics
            run.simulation.relax_cell_mechanics = lambda *a, relax=relax: relax(*a, extend=True)
            run.step(recipe["steps"])
            assert_close(run.simulation, expected, tmp_path, 2e-3)
            payload = run.model.controller_state()
            for key in ("random", "state", "completed_steps"):
                assert payload[key] == expected["controller"][key]


def rods(simulation, places, rate, targets, seed, update=lambda step: ()):
    policy, state, rng = rc.UniformLengthDivision(*targets, jitter_z=False), {}, random.Random(seed)
    founders = [
        rc.CellInit(position=(x, 0, 0), cell_type=kind, growth_rate=rate)
        for kind, x in enumerate(places)
    ]
    policy.initialize(state, rng, list(map(simulation.add_cell, founders)))
    return rc.NativeController(
        simulation,
        rng=rng,
        state=state,
        regulate=lambda step: rc.StepPlan(update(step), policy.requests(step)),
        on_division=policy.on_division,
        mechanics=rc.MechanicsConfig(),
        **NAME,
    )


def constitutive_species(seed):
    simulation, plan = rc.Simulation(species_count=1), rc.RatePlanBuilder()
    simulation.set_species_rate_plan(plan.species_plan(1, (plan.constant(1),)))
    return rods(simulation, [0], 2, (2.5, 3), seed)


def mutualistic_signaling(seed):
    simulation, plan = rc.Simulation(species_count=2), rc.RatePlanBuilder()
    grid = rc.SignalGridSpec(
        signal_count=2,
        shape=(80, 80, 8),
        origin=(-160, -160, -16),
        spacing=(4, 4, 4),
        diffusion=[10, 10],
        advection=[(0, 0, 0)] * 2,
        integration=rc.SignalIntegrationKind.CRANK_NICOLSON,
        solver=rc.SignalSolveParameters(absolute_tolerance=1e-12),
    )
    simulation.configure_signal_grid(grid)
    flows = [(plan.signal(i) - plan.species(i)) * plan.cell_surface_area() for i in range(2)]
    rates = [flow / 64 + plan.equal(plan.cell_type(), i) for i, flow in enumerate(flows)]
    simulation.set_coupled_rate_plan(plan.coupled_plan(2, 2, rates, [-flow for flow in flows]))

    def update(step):
        cells = step.columns
        other = cells.species[np.arange(len(cells)), 1 - cells.cell_type]
        return rc.ColumnUpdate(cells.id, growth_rate=0.1 + 0.9 * other / (0.1 + other))

    return rods(simulation, [-3, 3], 1, (3.5, 4), seed, update)


def recorded_frames(shared, name, make):
    """Step a model along a scenario, and give each frame with the model at that step."""
    scenarios = read(shared / "data" / "microsimulator" / "legacy-trajectories-v1.json")[
        "scenarios"
    ]
    scenario = next(each for each in scenarios if each["id"] == name)
    model, done = make(scenario), 0
    assert len(scenario["frames"]) == 6
    for frame in scenario["frames"]:
        for _ in range(frame["step"] - done):
            model.step(scenario["dt"])
        done = frame["step"]
        yield model, frame


def assert_geometry(simulation, frame, cells, length, centroid, radius):
    positions = simulation.column("position").astype(float)
    centre = positions.mean(axis=0)
    assert abs(simulation.cell_count - frame["cell_count"]) <= cells
    total = simulation.column("length").sum(dtype=float)
    assert math.isclose(total, frame["total_length"], rel_tol=length, abs_tol=1e-6)
    assert np.abs(centre - frame["centroid"]).max() <= centroid
    reach = np.linalg.norm(positions - centre, axis=1).max()
    assert math.isclose(reach, frame["maximum_centroid_distance"], rel_tol=radius, abs_tol=1e-6)


@pytest.mark.parametrize(
    ("make", "geometry", "species"),
    [
        (constitutive_species, (0, 0.12, 0.02, 0.12), 0.03),
        (mutualistic_signaling, (0, 0.002, 0.001, 0.001), 0.001),
    ],
)
def test_native_ports_follow_cellmodellers_trajectories(shared, make, geometry, species):
    for model, frame in recorded_frames(shared, make.__name__, lambda s: make(s["seed"])):
        simulation = model.simulation
        assert_geometry(simulation, frame, *geometry)
        kinds, counts = np.unique(simulation.column("cell_type"), return_counts=True)
        assert dict(zip(map(str, kinds), counts, strict=True)) == frame["cell_type_counts"]
        sums = simulation.column("species").sum(axis=0, dtype=float)
        pairs = [(a, b, species) for a, b in zip(sums, frame["species_sum"], strict=True)]
        if simulation.has_signal_grid:
            fields = np.reshape(simulation.signal_levels, (2, -1))
            for field, recorded in zip(fields, frame["signals"], strict=True):
                pairs += [(field.sum(), recorded["sum"], 0.003)]
                pairs += [(field.max(), recorded["maximum"], 0.12)]
        for ours, theirs, tolerance in pairs:
            assert math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=1e-8), frame["step"]
