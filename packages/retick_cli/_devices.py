"""List the devices of each back end, and whether they give the processor's bits."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from retick_cli._exits import OK


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--retest", action="store_true", help="run each self-test again, whatever is cached")
    add("--json", action="store_true", help="print the list as JSON")


def execute(arguments: Namespace) -> int:
    from retick_opencl._devices import KINDS
    from retick_opencl._listing import listing

    host = {"index": 0, "name": "host"}
    backends = [{"backend": "cpu", "available": True, "devices": [host]}]
    backends += [listing(kind, again=arguments.retest and kind == KINDS[0]) for kind in KINDS]
    if arguments.json:
        print(json.dumps(backends))
    else:
        print(*(line for backend in backends for line in _lines(backend)), sep="\n")
    return OK


def _lines(backend: dict[str, Any]) -> list[str]:
    name, lines = backend["backend"], []
    for device in backend["devices"]:
        lines.append(f"{name}:{device['index']} {device['name']}")
        if "platform" in device:
            size = f"{device['memory_bytes'] / 2**30:.1f} GiB for a world"
            lines.append(f"    {device['platform']}, driver {device['driver']}, {size}")
            lines.append(f"    {device.get('error') or _verdict(device)}")
    if not lines:
        lines = [f"{name}: unavailable"] + [f"    {backend['reason']}"] * (name == "opencl")
    return lines


def _verdict(device: dict[str, Any]) -> str:
    notes = [f"fails {', '.join(device['failures'])}"] if device["failures"] else []
    if device["fallbacks"] and not notes:
        notes = [f"for {', '.join(device['fallbacks'])}"]
    return f"{device['exactness']} ({'; '.join([*notes, 'f64 ' + device['f64']])})"
