"""Hold a GPU to the processor's bits and to the speed targets, and write the result as JSON."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from retick_cli._exits import FAILED, OK, stage
from retick_cli._files import check_output
from retick_cli._options import whole_number

_VERSION = 1
_MATHS = ("fpx16_16", "fp32_pinned")
_STEER_TICKS = 10


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help="default: every scene, and edges")
    add("--output", required=True, metavar="FILE", help="the report, which ends in .json")
    add("--overwrite", action="store_true", help="replace the report if it exists")
    add("--backend", choices=["opencl", "cuda", "metal"], default="opencl")
    add("--device-index", type=whole_number(0, 2**32 - 1), default=0, metavar="N")
    add("--ticks", type=whole_number(1, 2**32 - 1), default=100, metavar="N", help="of each model")
    add(
        "--steer-count",
        type=whole_number(1, 2**28),
        default=1_000_000,
        metavar="N",
        help="the entities that are timed",
    )


def execute(arguments: Namespace) -> int:
    from dataclasses import asdict

    from retick._writing import write_whole
    from retick_budget._machine import this_machine
    from retick_checkpoint._provenance import package_version
    from retick_opencl._devices import choose
    from retick_opencl._listing import describe
    from retick_opencl._selftest import self_test

    check_output("--output", arguments.output, ".json", overwrite=arguments.overwrite)
    with stage("device"):
        device = choose(arguments.backend, arguments.device_index)
        verdict = self_test(device, again=True)
    print(f"{device}: {verdict.exactness}", flush=True)
    backend, checks = f"{device.kind}:{device.index}", []
    floats = {"f32": not verdict.failures, "f64": verdict.f64 == "exact"}
    with stage("conformance"):
        for part in (_matrix(arguments, backend, floats), _benchmarks(arguments, backend)):
            for check in part:
                checks.append(check)
                print(f"{check['result']:8}{check['name']}: {check['summary']}", flush=True)
    failures = sum(check["result"] == "failed" for check in checks)
    report = {
        "format": "retick-conformance",
        "version": _VERSION,
        "retick": package_version(),
        "machine": asdict(this_machine()),
        "device": {"backend": device.kind, **describe(device, again=False)},
        "ok": failures == 0,
        "checks": checks,
    }
    with stage("output"):
        write_whole(arguments.output, [json.dumps(report, indent=1).encode(), b"\n"])
    print(f"wrote {arguments.output} checks={len(checks)} failed={failures}")
    sys.stdout.flush()
    return FAILED if failures else OK


def _check(name: str, passed: bool | None, summary: str, **facts: object) -> dict[str, Any]:
    result = "skipped" if passed is None else "ok" if passed else "failed"
    return {"name": name, "result": result, "summary": summary, **facts}


def _matrix(
    arguments: Namespace, backend: str, floats: dict[str, bool]
) -> Iterator[dict[str, Any]]:
    from dataclasses import asdict

    import retick_detcheck
    from retick_detcheck._matrix import device_cells
    from retick_detcheck._subject import EDGES
    from retick_runner._models import open_model
    from retick_runner._scenes import scene_modules

    for model in arguments.models or [*scene_modules(), EDGES]:
        is_colony = model != EDGES and open_model(model).is_colony
        for math in _MATHS[is_colony:]:
            name = f"{model}, {math}"
            needed = floats if model == EDGES else ["f32"] * (math == "fp32_pinned")
            if lacking := [each for each in needed if not floats[each]]:
                yield _check(name, None, f"this device has no exact {' or '.join(lacking)}")
                continue
            result = retick_detcheck.check(
                model,
                ticks=arguments.ticks,
                math=math,
                matrix=device_cells(backend),
                require_all=True,
                timeout=600,
            )
            summary = f"{len(result.hashes)} hashes in each of {len(result.cells)} cells"
            cells = [asdict(cell) for cell in result.cells]
            yield _check(
                name,
                result.ok,
                summary if result.ok else f"\n{result}",
                digest=result.digest,
                cells=cells,
            )


def _benchmarks(arguments: Namespace, backend: str) -> Iterator[dict[str, Any]]:
    from retick_budget._samples import interleave
    from retick_opencl import _benchmarks as targets
    from retick_runner import load

    for scene in targets.QUIET_SCENES:
        with load(scene, backend=backend, math=_MATHS[0]) as engine:
            used = targets.steady_traffic(engine)
        moved = used.uploaded_bytes + used.downloaded_bytes
        yield _check(
            f"traffic of {scene}",
            moved < targets.QUIET_TICKS and used.waits <= 1,
            f"{targets.QUIET_TICKS} ticks: bytes={moved} waits={used.waits}",
            **vars(used),
        )
    with targets.steer_race(f"{backend},inexact", arguments.steer_count, _STEER_TICKS) as race:
        times = interleave(race.contenders(), ticks=_STEER_TICKS, rounds=21)
        agrees = race.agrees()
    ratio = times["script"] / times["by hand"]
    yield _check(
        f"steer, {arguments.steer_count} entities",
        ratio.median <= targets.MOST_STEER_RATIO,
        f"{times['script']} a tick, {ratio} times a hand-written kernel's",
        ratio=ratio.median,
        interval=ratio.interval,
        at_most=targets.MOST_STEER_RATIO,
        us_per_tick={name: each.median for name, each in times.items()},
        same_bits=agrees,
    )
