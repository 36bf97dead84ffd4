"""Writes fixtures/colony: one colony in each version of the JSON format, and as a .rtk file.

Run it from the root, as `python -m tests.controllers.make_fixtures`, only if a format changes
before a release.
"""

import json
from pathlib import Path

import retick_colony as rc
from tests.controllers.models import everything, saved, signed

FOLDER = Path(__file__).parents[2] / "fixtures" / "colony"


def drop_what_came_with(version, document):
    simulation = document["simulation"]
    spec = (simulation.get("signal_grid") or {}).get("spec")
    added = {
        9: [(document, "channel_metadata")],
        8: [(simulation["constraints"], "boxes"), (simulation["constraints"], "cylinders")],
        7: [(spec, "reaction")],
        6: [(cell, "fixed") for cell in simulation["world"]["cells"]],
        5: [(spec, "integration"), (spec, "solver")],
        4: [(document, "controller")],
        3: [(simulation, "coupled_rate_plan")],
        2: [(simulation, "signal_grid")],
    }
    added[8] += [(spec, "obstacles"), (spec, "velocity_field")]
    for holder, key in added[version]:
        del holder[key]


if __name__ == "__main__":
    labels = rc.ChannelMetadata(species=("réd", None), signals=("",))
    options = {"controller": {"count": 2**64 - 1}, "channel_metadata": labels}
    document = saved(everything(), FOLDER / "v9.json", **options)
    rc.save_checkpoint(everything(), FOLDER / "v9.rtk", **options)
    for version in range(8, 0, -1):
        drop_what_came_with(version + 1, document)
        name = "cellmodeller2" if version % 2 else "microsimulator"
        document |= {"version": version, "format": f"{name}-checkpoint"}
        text = json.dumps(signed(document), sort_keys=True, separators=(",", ":"))
        (FOLDER / f"v{version}.json").write_text(text + "\n")
