"""Make a colony checkpoint of the cells in a CellModeller pickle."""

import json
from argparse import ArgumentParser, Namespace

from retick_cli import _files
from retick_cli._exits import OK, Refusal, say, stage


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--time", type=float, metavar="T", help="the colony's time")
    add("--dt", type=float, metavar="T", help="the run's step; the time is stepNum times this")

    add = parser.add_argument
    add("input", metavar="FILE", help="the pickle")
    add("--output", required=True, metavar="CHECKPOINT", help="ends in .json, or in .rtk")
    add("--trust-legacy-pickle", action="store_true", help="required: you trust its source")
    add("--native-state-only", action="store_true", help="required: only cells are imported")
    add("--overwrite", action="store_true", help="replace CHECKPOINT if it exists")
    add("--json", action="store_true", help="print the result as JSON")


def execute(arguments: Namespace) -> int:
    if not (arguments.trust_legacy_pickle and arguments.native_state_only):
        raise Refusal(
            "give --trust-legacy-pickle if you trust the file's source, and --native-state-only to "
            "accept that only geometry, species and lineage are imported"
        )
    output = arguments.output
    suffix = ".rtk" if output.lower().endswith(".rtk") else ".json"
    _files.check_apart({"--output": output}, [arguments.input])
    _files.check_output("--output", output, suffix, overwrite=arguments.overwrite)
    from retick_colony import import_legacy_pickle, save_checkpoint

    with stage("pickle"):
        result = import_legacy_pickle(
            arguments.input,
            time=arguments.time,
            dt=arguments.dt,
            trusted=True,
            native_state_only=True,
        )
    with stage("output"):
        save_checkpoint(result.simulation, output, provenance=result.provenance)
    cells, dropped = result.simulation.cell_count, result.dropped_cell_fields
    if arguments.json:
        print(json.dumps({"output": output, "cells": cells, **result.provenance["legacy_pickle"]}))
        return OK
    for limitation in result.provenance["legacy_pickle"]["limitations"]:
        say(arguments.command, limitation)
    if dropped:
        say(arguments.command, f"dropped from the cells: {', '.join(dropped)}")
    print(f"wrote {output} cells={cells} dropped_fields={len(dropped)}")
    return OK
