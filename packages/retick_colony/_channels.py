"""Names for a colony's species and signals. They are for people, and change no result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from retick import RetickError
from retick._arguments import shown
from retick_checkpoint._colony_schema import labels
from retick_checkpoint._json_rules import array, check_at, nullable, string
from retick_checkpoint._json_text import Fault, json_copy

Labels = tuple[str | None, ...]


class ChannelMetadataError(RetickError, ValueError):
    """Labels that are not text, or are not one for each channel."""


@dataclass(frozen=True)
class ChannelMetadata:
    """A label or None for each channel of a group; or None for a group that is unspecified."""

    species: Labels | None = None
    signals: Labels | None = None

    def __post_init__(self) -> None:
        for name in ("species", "signals"):
            if (group := getattr(self, name)) is None:
                continue
            if isinstance(group, str | bytes) or not isinstance(group, Sequence):
                raise ChannelMetadataError(
                    f"{name} is {shown(group)}; give a tuple with a label or None for each channel"
                )
            try:
                check_at(name, array(nullable(string)), list(group))
                check_at(name, json_copy, list(group))
            except Fault as fault:
                raise ChannelMetadataError(
                    f"channel_metadata{fault.path}: {fault.reason}"
                ) from None
            object.__setattr__(self, name, tuple(group))

    @property
    def _has_labels(self) -> bool:
        return any(label is not None for label in (*(self.species or ()), *(self.signals or ())))

    def resolved(self, species_count: int, signal_count: int) -> "ChannelMetadata":
        """The same with both groups spelt out, once their lengths have been checked."""
        groups = []
        for name, count in (("species", species_count), ("signals", signal_count)):
            group = getattr(self, name)
            if group is not None and len(group) != count:
                raise ChannelMetadataError(
                    f"channel_metadata.{name} has {len(group)} labels, but the simulation has "
                    f"{count} {name}; give one for each, with None for one that has no name"
                )
            groups.append((None,) * count if group is None else group)
        return ChannelMetadata(*groups)

    def to_json(self, species_count: int, signal_count: int) -> dict[str, Any]:
        whole = self.resolved(species_count, signal_count)
        return {"species": list(whole.species or ()), "signals": list(whole.signals or ())}

    @classmethod
    def from_json(cls, value: Any, species_count: int, signal_count: int) -> "ChannelMetadata":
        try:
            check_at("channel_metadata", labels(species_count, signal_count), value)
        except Fault as fault:
            raise ChannelMetadataError(str(fault)) from None
        return cls(value["species"], value["signals"])


UNNAMED = ChannelMetadata()


def checked_labels(metadata: object) -> ChannelMetadata:
    if not isinstance(metadata, ChannelMetadata):
        raise ChannelMetadataError(f"channel_metadata is {shown(metadata)}; give a ChannelMetadata")
    return metadata
