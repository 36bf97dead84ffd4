"""Continuations that CellModeller2 computed, of files whose steps are chemistry alone."""

import json

import numpy as np
import pytest

from retick_colony import load_checkpoint

NAMES = """
    v1_all_features v2_all_features v4_all_features v5_all_features v7_all_features
    v8_species_every_op v8_grid_forward_euler v8_grid_bc_advect_react_forward_euler
    v8_grid_crank_nicolson v8_coupled_crank_nicolson v8_grid_obstacles_flow
"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_checkpoint_continues_as_it_did_upstream(shared, name):
    folder = shared / "data" / "microsimulator" / "checkpoints"
    index = json.loads((folder / "index.json").read_text())["files"]
    (entry,) = (each for each in index if each.get("continues") == f"{name}.json")
    simulation = load_checkpoint(folder / f"{name}.json")
    for _ in range(entry["recipe"]["steps"]):
        simulation.step(entry["recipe"]["dt"])
    after = json.loads((folder / entry["file"]).read_text())["simulation"]
    species = np.array([cell["species"] for cell in after["world"]["cells"]])
    found = np.array([cell.species for cell in simulation.cells()])
    assert found == pytest.approx(species, rel=2e-5, abs=2e-5)
    if grid := after.get("signal_grid"):
        # Up to version 7, a solve stopped at a residual relative to the whole right-hand side.
        is_loose = entry["version"] <= 7 and grid["spec"].get("integration") == "crank_nicolson"
        tolerance = 1e-4 if is_loose else 5e-6
        assert simulation.signal_levels == pytest.approx(
            grid["levels"], rel=tolerance, abs=tolerance
        )
