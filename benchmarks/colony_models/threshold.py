"""A growing colony, written for CellModeller2, whose regulation reads every cell in Python."""

import cellmodeller2 as cm


def regulate(step):
    due, seen = [], step.state.get("seen", 0)
    for cell in step.cells:
        if cell.id > seen:
            step.state["seen"] = max(cell.id, step.state.get("seen", 0))
            x, y = (step.rng.uniform(-1e-3, 1e-3) for _ in range(2))
            axis = cell.direction
            turned = cm.Vec3(axis.x + x, axis.y + y, axis.z)
            step.simulation.set_cell_geometry(cell.id, cell.position, turned, cell.length)
        if cell.length > 2.5 + 0.5 * (cell.id * 0.618 % 1):
            due.append(cm.DivisionRequest(cell.id))
    return cm.StepPlan(divisions=tuple(due))


def build(context):
    colony = context.simulation()
    colony.add_cell(cm.CellInit())
    return cm.NativeController(
        colony,
        model_id="threshold",
        model_version=1,
        rng=context.rng,
        regulate=regulate,
        mechanics=cm.MechanicsConfig(),
    )
