"""Pickles as CellModeller writes them, made with Python's own pickler."""

import pickle
import sys
from types import ModuleType
from unittest import mock

import numpy as np


class CellState:
    __module__ = "CellModeller.CellState"

    def __init__(self, **attributes):
        vars(self).update(attributes)


def cell(id, idx, **changes):
    attributes = {
        "id": id,
        "idx": idx,
        "pos": [np.float32(id), np.float32(0.5), np.float32(0)],
        "dir": np.array([0, 3, 4], np.float32),
        "length": np.float32(2.5),
        "radius": 0.5,
        "species": np.array([idx, 7], np.float32),
        "color": (1.0, 0.0, 0.0),
    }
    return CellState(**{k: v for k, v in (attributes | changes).items() if v is not ...})


def colony(**changes):
    """Cells 3 and 2, in that order of slots. `changes` apply to cell 3; `...` leaves one out."""
    third = cell(**{"id": 3, "idx": 0, "growthRate": 1.5, "cellType": np.int32(4), **changes})
    return {
        "cellStates": {2: cell(2, 1), 3: third},
        "lineage": {2: 1, 3: 1, 9: 5},
        "stepNum": 20,
        "moduleName": "mine",
        "moduleStr": "raise SystemExit('the model ran')",
    }


def dumps(root, protocol=5):
    modules = {name: ModuleType(name) for name in ("CellModeller", "CellModeller.CellState")}
    modules["CellModeller.CellState"].CellState = CellState
    with mock.patch.dict(sys.modules, modules):
        return pickle.dumps(root, protocol)
