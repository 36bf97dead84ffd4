"""A colony's JSON checkpoint, as plain data: versions 1 to 9 are read, and 9 is written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from retick import RetickError
from retick._errors import printable
from retick._files import FilePath
from retick._floats import pinned
from retick_checkpoint import _json_text
from retick_checkpoint._colony_schema import BACKEND, MIGRATIONS, labels, simulation_rule
from retick_checkpoint._json_rules import (
    Rule,
    any_object,
    anything,
    check_at,
    closed,
    integer,
    one_of,
    string,
)
from retick_checkpoint._json_text import Fault
from retick_checkpoint._provenance import package_version

CHECKPOINT_FORMAT = "microsimulator-checkpoint"
CHECKPOINT_VERSION = 9

# The parts that have a digest, with the version that brought each.
_DIGESTED = {"simulation": 1, "controller": 4, "channel_metadata": 9}
_NO_CHECKPOINT = "this key is missing, so this is not a colony's checkpoint"


class CheckpointError(RetickError, ValueError):
    """A colony's checkpoint that cannot be read or written. The message has the JSON path."""


@dataclass(frozen=True, kw_only=True)
class ColonyDocument:
    """The parts of a JSON checkpoint, in the shape of version 9 whatever `version` was stored.

    `channel_metadata` is None for an older file. `provenance` is from anyone: escape it to show it.
    """

    simulation: dict[str, Any]
    source_backend: dict[str, Any]
    provenance: dict[str, Any]
    controller: Any = None
    channel_metadata: dict[str, Any] | None = None
    version: int = CHECKPOINT_VERSION


def named(identifier: str) -> Rule:
    """One of MicroSimulator's identifiers, which it once spelt with its earlier name."""
    return one_of(identifier, identifier.replace("microsimulator", "cellmodeller2"))


def producer() -> dict[str, str]:
    return {"name": "retick", "version": package_version() or "0+unknown"}


@contextmanager
def blaming(path: FilePath, error: type[RetickError] = CheckpointError) -> Iterator[None]:
    """Turn a `Fault` into an error that names its place, and then its file.

    Floats are pinned meanwhile, since a host's rounding mode would change how digits are read.
    """
    try:
        with pinned():
            yield
    except Fault as fault:
        name = os.fspath(path) if isinstance(path, os.PathLike) else path
        text = f"{fault} (in {name})" if fault.path else f"{name}: {fault.reason}"
        raise error(printable(text), code=fault.code) from None


def is_json(path: FilePath) -> bool:
    """Whether a checkpoint is to be read as JSON: by how it starts, or else by its name."""
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                if start := file.read(256):
                    return _starts_as_json(start) or (start[0] != 0x93 and _named(path))
    except (OSError, ValueError):
        pass
    return _named(path)


def _starts_as_json(start: bytes) -> bool:
    """In any encoding, which a binary file that was saved as text has too."""
    return start.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")[:1] in b"{["


def _named(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".json")


def read_colony_json(path: FilePath) -> ColonyDocument:
    """Read a checkpoint, verify it by the rules of its own version, and migrate it."""
    with blaming(path):
        document = _json_text.parse(_json_text.read_file(path))
        version = _version_of(document)
        _verify(document, version)
    for step in range(version, CHECKPOINT_VERSION):
        MIGRATIONS[step](document)
    parts = (*_DIGESTED, "source_backend", "provenance")
    return ColonyDocument(version=version, **{name: document[name] for name in parts})


def write_colony_json(document: ColonyDocument, path: FilePath) -> None:
    """Write version 9, unless it would be refused. Whatever happens, the file is whole."""
    with blaming(path):
        free = {"provenance": document.provenance, "controller": document.controller}
        whole = {
            "format": CHECKPOINT_FORMAT,
            "version": CHECKPOINT_VERSION,
            "producer": producer(),
            "source_backend": document.source_backend,
            "simulation": document.simulation,
            "channel_metadata": document.channel_metadata,
            "integrity": {"algorithm": "sha256", **dict.fromkeys(_DIGESTED, "")},
            **_json_text.json_copy(free),
        }
        _check_envelope(whole, CHECKPOINT_VERSION)
        check_at("simulation", simulation_rule(CHECKPOINT_VERSION), document.simulation)
        counts = _channel_counts(document.simulation)
        if document.channel_metadata is None:
            whole["channel_metadata"] = {
                "species": [None] * counts[0],
                "signals": [None] * counts[1],
            }
        check_at("channel_metadata", labels(*counts), whole["channel_metadata"])
        whole["integrity"].update({name: _digest_of(whole, name) for name in _DIGESTED})
        _json_text.write_file(path, _json_text.indented(whole))


def _version_of(document: Any) -> int:
    if not isinstance(document, dict):
        raise Fault("$ is not an object, so this is not a colony's checkpoint")
    if "version" not in document:
        raise Fault(_NO_CHECKPOINT, ".version")
    version = document["version"]
    if type(version) is int and version in (10, 11):
        raise Fault(
            f"version {version} is not supported: MicroSimulator's versions 10 and 11 exist in two "
            "conflicting forms; save the colony with a release that writes version 9",
            ".version",
        )
    check_at("version", integer(1, CHECKPOINT_VERSION), version)
    return int(version)


def _check_envelope(document: dict[str, Any], version: int) -> list[str]:
    digested = [name for name, since in _DIGESTED.items() if since <= version]
    # Another kind of file is better told so than told of its keys.
    if "format" not in document:
        raise Fault(_NO_CHECKPOINT, ".format")
    check_at("format", named(CHECKPOINT_FORMAT), document["format"])
    envelope = {
        **dict.fromkeys(("format", "version", *digested), anything),
        "producer": any_object,
        "source_backend": closed(BACKEND),
        "provenance": any_object,
        "integrity": closed({"algorithm": one_of("sha256"), **dict.fromkeys(digested, string)}),
    }
    closed(envelope)(document)
    return digested


def _digest_of(document: dict[str, Any], name: str) -> str:
    try:
        return _json_text.digest(document[name])
    except Fault as fault:
        raise fault.within(name) from None


def _verify(document: dict[str, Any], version: int) -> None:
    for name in _check_envelope(document, version):
        if (found := _digest_of(document, name)) != document["integrity"][name]:
            raise Fault(
                f"digest mismatch: $.{name} has the digest {found}, so the file was damaged or "
                "edited; use another copy",
                f".integrity.{name}",
            )
    check_at("simulation", simulation_rule(version), document["simulation"])
    if "channel_metadata" in document:
        counts = _channel_counts(document["simulation"])
        check_at("channel_metadata", labels(*counts), document["channel_metadata"])


def _channel_counts(simulation: dict[str, Any]) -> tuple[int, int]:
    grid = simulation["signal_grid"]
    return simulation["world"]["species_count"], grid["spec"]["signal_count"] if grid else 0
