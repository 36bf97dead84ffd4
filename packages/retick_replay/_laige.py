"""Checks and describes Laige's replay logs (LGRP). They hold no state, so they cannot be played."""

import os
import struct
from typing import NoReturn

from retick import RetickError
from retick._reading import damage_as_text, read_bytes

MAGIC = b"LGRP"
MAX_BYTES = 128 * 2**20
MAX_PAYLOAD = 2**20

_HEADER = struct.Struct("<4sHHQIQIQ")
_FRAME = struct.Struct("<QI")
_TRAILER = struct.Struct("<QQ")
_MATHS = {0: "fpx16_16", 1: "fp32_pinned"}


def is_laige_log(path: str) -> bool:
    try:
        if not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return file.read(len(MAGIC)) == MAGIC
    except (OSError, ValueError):
        return False


def describe_laige_log(path: str) -> dict[str, object]:
    """The header and the counts of a log that passes every check."""
    data = read_bytes(path, MAX_BYTES, "that is the format's limit of 128 MiB")

    def refuse(problem: str) -> NoReturn:
        cause = f"; {damage}" if (damage := damage_as_text(data)) else ""
        raise RetickError(f"{path}: this Laige log {problem}{cause}", code="malformed_input")

    if len(data) < _HEADER.size + _TRAILER.size:
        refuse(f"is cut short: it has {len(data)} bytes, and the least is 56")
    _, version, reserved, seed, rate, schema, math, config = _HEADER.unpack_from(data)
    if version != 1:
        refuse(f"has version {version}; only version 1 is known")
    if reserved:
        refuse(f"has {reserved} in its reserved field, which must be 0")
    at, end, frames, payload = _HEADER.size, len(data) - _TRAILER.size, 0, 0
    while at < end:
        frames += 1
        if at + _FRAME.size > end:
            refuse(f"is cut short or damaged: frame {frames} runs into the trailer")
        tick, size = _FRAME.unpack_from(data, at)
        if tick != frames:
            refuse(f"is damaged: frame {frames}, at byte {at}, says that it is tick {tick}")
        if size > MAX_PAYLOAD:
            refuse(f"is damaged: frame {frames} claims {size} bytes, over the limit of 1 MiB")
        at, payload = at + _FRAME.size + size, payload + size
        if at > end:
            refuse(f"is cut short or damaged: frame {frames} runs into the trailer")
    count, checksum = _TRAILER.unpack_from(data, end)
    if count != frames:
        refuse(f"is cut short or damaged: it has {frames} frames, but its trailer counts {count}")
    if checksum != (actual := _fnv(memoryview(data)[:end])):
        refuse(f"is damaged: its checksum is {checksum:016x}, but its bytes give {actual:016x}")
    return {
        "kind": "laige_log",
        "size": len(data),
        "format_version": version,
        "frames": frames,
        "payload_bytes": payload,
        "seed": seed,
        "tick_rate_hz": rate,
        "math": _MATHS.get(math, "unknown"),
        "math_backend_id": math,
        "component_schema_hash": f"{schema:016x}",
        "config_hash": f"{config:016x}",
        "checksum": f"{checksum:016x}",
    }


def _fnv(data: memoryview) -> int:
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
    return value
