"""The options of `detcheck` that compare two streams of hash lines, as Laige's does."""

import json
import os
from argparse import ArgumentParser, Namespace

from retick_cli._exits import FAILED, OK, Refusal, stage


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("two streams of hash lines").add_argument
    add("--scenario", choices=["synthetic", "synthetic-perturbed"], help="a built-in workload")
    add("--run-a", metavar="PROGRAM", help="run it and --run-b, with the arguments after --")
    add("--run-b", metavar="PROGRAM")
    add("--compare-combined", metavar="FILE", help="compare the kept stdout of those two again")


def is_wanted(arguments: Namespace) -> bool:
    return any(_modes(arguments))


def _modes(arguments: Namespace) -> list[bool]:
    runs = arguments.run_a is not None or arguments.run_b is not None
    return [arguments.scenario is not None, runs, arguments.compare_combined is not None]


def execute(arguments: Namespace) -> int:
    from retick_detcheck import _laige
    from retick_detcheck._streams import first_difference

    is_scenario, runs, _ = modes = _modes(arguments)
    if sum(modes) > 1 or (arguments.targets and not runs):
        raise Refusal("give only one of a model, --scenario, --run-a and --compare-combined")
    if not is_scenario and (arguments.ticks is not None or arguments.seed is not None):
        raise Refusal("--ticks and --seed are for --scenario; put a program's own after --")
    with stage("scenario"):
        if is_scenario:
            name = arguments.scenario
            seed = _laige.DEFAULT_SEED if arguments.seed is None else arguments.seed
            ticks = _laige.DEFAULT_TICKS if arguments.ticks is None else arguments.ticks
            if not 1 <= ticks <= _laige.MOST_LINES:
                raise Refusal(f"--ticks is {ticks}; a scenario takes 1 to {_laige.MOST_LINES}")
            labels = [f"{name}[seed={seed:#x} ticks={ticks} build=Release]"] * 2
            a, b = (
                _laige.synthetic(seed, ticks, perturbed=perturbed)
                for perturbed in (False, name != "synthetic")
            )
        elif runs:
            labels = [arguments.run_a, arguments.run_b]
            if None in labels:
                raise Refusal("--run-a and --run-b go together; give both")
            name = "_".join(os.path.basename(arguments.run_a).split())
            echo = len if arguments.json else lambda text: print(text, flush=True)
            a, b = _laige.run_both(labels, arguments.targets, echo)
        else:
            name, labels = "combined", ["run-a", "run-b"]
            a, b = _laige.split(arguments.compare_combined)
    agree, lines = _laige.verdict(name, labels, a, b)
    report = {
        "scenario": name,
        "result": "OK" if agree else "DIVERGED",
        "ticks": [len(a), len(b)],
        "first_diff_tick": first_difference(a, b),
    }
    print(json.dumps(report) if arguments.json else lines)
    return OK if agree else FAILED
