"""Times one program's run of a model. Usage: time_run.py PROGRAM MODEL CELLS DT"""

import json
import os
import random
import sys
import time

import numpy as np

DT, SEED = float(sys.argv[4]), 1


def retick(model):
    from retick_runner import start

    run = start(model, seed=SEED, dt=DT, threads=int(os.environ.get("THREADS", 0)) or None)
    return run.step, lambda: run.simulation.cell_count


def cellmodeller2(model):
    import cellmodeller2 as cm

    controller, _ = cm.build_model(model, cm.ModelContext(cm.BackendKind.CPU, 0, SEED))
    return lambda: controller.step(DT), lambda: controller.simulation.cell_count


def cellmodeller(model):
    import pyopencl
    from CellModeller.Biophysics.BacterialModels.CLBacterium import CLBacterium
    from CellModeller.Simulator import Simulator

    def kept_kernel(program, name):
        setattr(program, name, kernel := make_kernel(program, name))
        return kernel

    make_kernel, pyopencl.Program.__getattr__ = pyopencl.Program.__getattr__, kept_kernel
    # The example leaves room for only 10,000 cells, which the last step would pass.
    defaults = CLBacterium.__init__.__defaults__
    CLBacterium.__init__.__defaults__ = (defaults[0], 10_500, *defaults[2:])
    # The first run compiles every kernel.
    for steps in (60, 0):
        random.seed(SEED)
        np.random.seed(SEED)
        simulator = Simulator(model, DT)
        for _ in range(steps):
            simulator.step()
    return simulator.step, lambda: len(simulator.cellStates)


if __name__ == "__main__":
    step, count = globals()[sys.argv[1]](sys.argv[2])
    steps, started = 0, time.perf_counter()
    while count() < int(sys.argv[3]):
        step()
        steps += 1
    print(json.dumps({"seconds": time.perf_counter() - started, "steps": steps, "cells": count()}))
