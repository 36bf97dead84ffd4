"""A colony's checkpoints: portable JSON, or for big colonies a `.rtk` file that holds the same."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import retick_checkpoint
from retick import RetickError
from retick._arguments import shown
from retick._files import FilePath, path_bytes
from retick._floats import pinned
from retick_checkpoint import CheckpointError
from retick_checkpoint._checkpoints import read_attachment, save_attached
from retick_checkpoint._colony_json import (
    CHECKPOINT_VERSION,
    ColonyDocument,
    blaming,
    is_json,
    read_colony_json,
    write_colony_json,
)
from retick_checkpoint._colony_schema import BACKEND, labels
from retick_checkpoint._json_rules import any_object, anything, check_at, closed, one_of
from retick_checkpoint._json_text import canonical, check_depth, json_copy, parse
from retick_colony._channels import UNNAMED, ChannelMetadata, ChannelMetadataError, checked_labels
from retick_colony._context import ModelContext
from retick_colony._enums import BackendKind
from retick_colony._simulation import Simulation, is_colony
from retick_colony._world_json import (
    backend_to_json,
    restore_simulation,
    simulation_to_json,
    split_controller,
)

_ATTACHMENT = {"format": "retick-colony", "version": 1}
_attachment_rule = closed(
    {
        **{key: one_of(value) for key, value in _ATTACHMENT.items()},
        "source_backend": closed(BACKEND),
        "provenance": any_object,
        "controller": anything,
        "channel_metadata": anything,
    }
)


@dataclass(frozen=True)
class CheckpointSourceBackend:
    """Where a checkpoint was written. It has no say in where it is restored."""

    kind: str
    name: str
    device: str
    device_index: int
    native: bool


@dataclass(frozen=True)
class CheckpointBundle:
    """All that a checkpoint holds. `provenance` is data from anyone: escape it to show it."""

    simulation: Simulation
    controller: Any
    provenance: dict[str, Any]
    schema_version: int
    source_backend: CheckpointSourceBackend
    channel_metadata: ChannelMetadata = UNNAMED


def is_binary_name(path: FilePath) -> bool:
    return os.fsdecode(path_bytes(path)).lower().endswith(".rtk")


def save_checkpoint(
    simulation: Simulation,
    path: FilePath,
    *,
    provenance: Mapping[str, Any] | None = None,
    controller: object = None,
    channel_metadata: ChannelMetadata = UNNAMED,
) -> None:
    """Write version 9 JSON, or an engine checkpoint if `path` ends in `.rtk`.

    `controller` is a controller's `controller_state()`. Whatever happens, the file is whole.
    """
    if not isinstance(simulation, Simulation):
        raise CheckpointError(
            f"simulation is {shown(simulation)}; give a Simulation, as controller.simulation is, "
            "and the controller's controller_state() as `controller`"
        )
    if not isinstance(provenance, Mapping | None):
        raise CheckpointError(f"provenance is {shown(provenance)}; give a dict of JSON values")
    try:
        counts = simulation.species_count, simulation.signal_count
        parts: dict[str, Any] = {
            "source_backend": backend_to_json(simulation),
            "provenance": dict(provenance or {}),
            "channel_metadata": checked_labels(channel_metadata).to_json(*counts),
        }
    except ChannelMetadataError as error:
        raise CheckpointError(error.message) from None
    if is_binary_name(path):
        with blaming(path):
            attachment = canonical(json_copy({**_ATTACHMENT, **parts, "controller": controller}))
            check_depth(attachment)
        try:
            save_attached(simulation.engine, path, attachment)
        except RetickError as error:
            raise CheckpointError(error.message, code=error.code) from None
        return
    check_fits_json(simulation, path)
    with pinned():
        data, controller = simulation_to_json(simulation, controller)
    document = ColonyDocument(simulation=data, controller=controller, **parts)
    write_colony_json(document, path)


def check_fits_json(simulation: Simulation, path: FilePath) -> None:
    engine = simulation.engine
    if engine._program.systems or engine.world.count() > simulation.cell_count:
        raise CheckpointError(
            f"{os.fspath(path)}: the colony's engine has systems or entities of the model's own, "
            "which JSON cannot hold; save it in a file that ends in .rtk"
        )


class SavedColony:
    """A checkpoint that has been read and checked, but not yet put on a device."""

    def __init__(self, path: FilePath, *, memory_limit: int | None = None) -> None:
        self._path, self._memory_limit = path, memory_limit
        self._document: ColonyDocument | None = None
        self._parts: dict[str, Any] = {}
        self.version = CHECKPOINT_VERSION
        if is_json(path) or not (os.path.isfile(path) and _starts_as_binary(path)):
            self._document = document = read_colony_json(path)
            self._parts, self.version = dict(vars(document)), document.version
            with blaming(path):
                self._parts["controller"], self._extension = split_controller(
                    document.simulation, document.controller
                )
            return
        try:
            attachment = read_attachment(path)
        except RetickError as error:
            raise CheckpointError(error.message, code=error.code) from None
        if attachment:
            with blaming(path):
                self._parts = parse(attachment)
                _attachment_rule(self._parts)

    @property
    def provenance(self) -> dict[str, Any]:
        return self._parts.get("provenance", {})  # type: ignore[no-any-return]

    @property
    def controller(self) -> Any:
        return self._parts.get("controller")

    def bundle(self, context: ModelContext) -> CheckpointBundle:
        """Make the simulation, on the context's device."""
        if self._document is None:
            simulation = self._load_engine(context)
        else:
            data = self._document.simulation
            simulation = context.simulation(species_count=data["world"]["species_count"])
            with blaming(self._path):
                restore_simulation(simulation, data, self._extension)
        metadata = UNNAMED
        if (names := self._parts.get("channel_metadata")) is not None:
            with blaming(self._path):
                rule = labels(simulation.species_count, simulation.signal_count)
                check_at("channel_metadata", rule, names)
            metadata = ChannelMetadata(**names)
        source = self._parts.get("source_backend") or backend_to_json(simulation)
        return CheckpointBundle(
            simulation,
            self.controller,
            self.provenance,
            self.version,
            CheckpointSourceBackend(**source),
            metadata,
        )

    def _load_engine(self, context: ModelContext) -> Simulation:
        try:
            engine = retick_checkpoint.load(
                self._path, memory_limit=self._memory_limit, **context._engine_options()
            )
        except RetickError as error:
            raise CheckpointError(error.message, code=error.code) from None
        if not is_colony(engine):
            raise CheckpointError(
                f"{os.fspath(self._path)} holds no colony; load it with retick_checkpoint.load()"
            )
        return Simulation.from_engine(engine)


def _starts_as_binary(path: FilePath) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(1) == b"\x93"
    except OSError:
        return False


def load_checkpoint_bundle(
    path: FilePath, *, backend: BackendKind | str = BackendKind.CPU, device_index: int = 0
) -> CheckpointBundle:
    """Read a checkpoint of either form. Nothing in it is imported or run."""
    return SavedColony(path).bundle(ModelContext(backend, device_index))


def load_checkpoint(
    path: FilePath, *, backend: BackendKind | str = BackendKind.CPU, device_index: int = 0
) -> Simulation:
    """Read a checkpoint that holds only a simulation. It refuses to drop a controller or labels."""
    bundle = load_checkpoint_bundle(path, backend=backend, device_index=device_index)
    for key, held in (
        ("controller", bundle.controller is not None),
        ("channel_metadata", bundle.channel_metadata._has_labels),
    ):
        if held:
            raise CheckpointError(
                f"$.{key}: load_checkpoint() would drop the {key.replace('_', ' ')}; use "
                f"load_checkpoint_bundle() (in {os.fspath(path)})"
            )
    return bundle.simulation
