"""An engine's settings: from code, from a version 1 file, and reloaded while it runs."""

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from retick import _json
from retick._arguments import explains_misuse, shown
from retick._config_keys import KEYS, Key, integer, refuse
from retick._errors import ErrorCode, RetickError
from retick._log import emit

_BY_PATH = {tuple(key.path.split(".")): key for key in KEYS}
_OBJECTS = {path[:-1] for path in _BY_PATH} - {()}


@dataclass(frozen=True, kw_only=True)
class Budgets:
    system_time_default_ms: float = 1.5
    draw_calls_per_frame: int = 30
    particles_per_frame: int = 4096

    def __post_init__(self) -> None:
        _normalise(self, "budgets")


@dataclass(frozen=True, kw_only=True)
class Camera:
    fov_degrees: float = 45.0
    zoom: float = 1.0
    follow_lerp_per_sec: float = 8.0

    def __post_init__(self) -> None:
        _normalise(self, "camera")


def _normalise(holder: object, block: str | None) -> None:
    for key in KEYS:
        if key.block == block:
            value = getattr(holder, key.name)
            fields = {key.name: value} if key.name == "tick_rate_hz" else {}
            object.__setattr__(holder, key.name, key.check(value, file=None, **fields))


@explains_misuse(**{key.name: f"use Config().merge({key.name}=...)" for key in KEYS if key.block})
@dataclass(frozen=True, kw_only=True)
class Config:
    """An engine's settings. Every instance is valid: a bad value raises `RetickError`.

    The keys in `budgets` and `camera` are set with `merge`, as in `Config().merge(zoom=2.0)`.
    """

    tick_rate_hz: int = 60
    entity_budget: int = 0  # 0 means no cap
    churn_per_frame_budget: int = 256  # 0 means no warning
    seed: int = 0
    deterministic: bool = True
    math: str = "fpx16_16"
    budgets: Budgets = Budgets()
    camera: Camera = Camera()
    asset_roots: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _normalise(self, None)
        for block, kind in (("budgets", Budgets), ("camera", Camera)):
            if not isinstance(value := getattr(self, block), kind):
                wanted = f"another config's {block}; to set one of its keys, use merge(key=value)"
                refuse(block, block, value, wanted, None)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, base: "Config | None" = None) -> "Config":
        """Read a config file. Keys that it leaves out come from `base`, or else the defaults."""
        file = _checked_path(path)
        return _parse(_read(file), file, base or cls())

    def merge(self, **leaves: object) -> "Config":
        """Return a copy with the given leaves replaced, such as `seed=7, zoom=2.0`.

        A leaf that is None stays as it was.
        """
        names = [key.name for key in KEYS]
        for name in leaves:
            if name not in names:
                hint = _suggest(name, names) or f"; the keys are {', '.join(names)}"
                raise RetickError(f"a config has no key {name!r}{hint}")
        given = (key for key in KEYS if leaves.get(key.name) is not None)
        return _with(self, {key: key.check(leaves[key.name]) for key in given})


class ConfigWatcher:
    """Follows a config file. There is no thread: the host polls.

    `config` is the file's latest accepted content, over `base` as in `Config.load`.
    """

    def __init__(self, path: str | os.PathLike[str], *, base: Config | None = None) -> None:
        self.path = _checked_path(path)
        self._base = base or Config()
        self._data = _read(self.path)
        self.config = _parse(self._data, self.path, self._base)

    def poll(self, live: Config) -> Config:
        """Return `live` with the keys that have been edited since the last accepted poll.

        Raises `RetickError`, and applies nothing, if the file is unreadable or invalid, or if a
        key that affects the simulation has changed.
        """
        try:
            data = _read(self.path)
        except RetickError:
            emit("warn", "config", "hot_reload_read_failed", "nothing changes", path=self.path)
            raise
        if data == self._data:
            return live
        edited = _parse(data, self.path, self._base)
        changes = {k: _get(edited, k) for k in KEYS if _get(edited, k) != _get(self.config, k)}
        for key, new in changes.items():
            if not key.reloads:
                old = _get(self.config, key)
                fields = {"key": key.path, "old": old, "new": new}
                emit("error", "config", "hot_reload_rejected", "nothing changes", **fields)
                raise RetickError(
                    f"{self.path}: {key.path} changed from {old} to {new}, which a running engine "
                    "cannot follow; change it back, or restart"
                )
        self._data, self.config = data, edited
        if changes:
            fields = {"keys": ",".join(key.path for key in changes), "count": len(changes)}
            emit("info", "config", "hot_reload_applied", "the config was reloaded", **fields)
        return _with(live, changes)


def _get(config: Config, key: Key) -> object:
    return getattr(getattr(config, key.block) if key.block else config, key.name)


def _with(config: Config, values: Mapping[Key, Any]) -> Config:
    changes: dict[str, Any] = {}
    for key, value in values.items():
        if key.block:
            block = changes.get(key.block, getattr(config, key.block))
            changes[key.block] = replace(block, **{key.name: value})
        else:
            changes[key.name] = value
    return replace(config, **changes)


def _checked_path(path: object) -> str:
    # open() would take a number for a file descriptor, and close it.
    if not isinstance(path, str | bytes | os.PathLike):
        raise RetickError(f"the config's path is {shown(path)}; give the name of a JSON file")
    return os.fsdecode(path)


def _read(path: str) -> bytes:
    try:
        return _json.read_bytes(path)
    except RetickError as error:
        fields: dict[str, object] = {"path": path}
        if error.code == ErrorCode.MALFORMED_INPUT:
            fields["bound_bytes"] = _json.MAX_BYTES
        emit("warn", "config", "file_read_failed", "the file was not read", **fields)
        raise


def _parse(data: bytes, file: str, base: Config) -> Config:
    document = _json.parse(data, file)
    if not isinstance(document, dict):
        emit("warn", "config", "not_an_object", "the top level was refused")
        raise RetickError(
            f"{file}: the top level is a JSON {_json.kind(document)}; "
            'it must be an object such as {"version": 1}'
        )
    if "version" not in document:
        emit("warn", "config", "version_missing", "the file has no version")
        raise RetickError(f'{file}: the key "version" is missing; add "version": 1')
    written = document.pop("version")
    version = integer(0, 2**53).normalise(written)
    if version is None:
        refuse("version", "version", written, "the number 1", file)
    if version != 1:
        fields = {"version": version, "supported": 1}
        emit("warn", "config", "version_unsupported", "the version was refused", **fields)
        raise RetickError(f"{file}: version is {version}; this Retick reads only version 1")
    return _with(base, dict(_leaves(document, (), file)))


def _leaves(
    members: Mapping[str, object], parent: tuple[str, ...], file: str
) -> Iterator[tuple[Key, object]]:
    for name, value in members.items():
        path = (*parent, name)
        if key := _BY_PATH.get(path):
            yield key, key.check(value, file=file)
        elif path in _OBJECTS:
            if not isinstance(value, dict):
                refuse(name, name, value, "an object", file)
            yield from _leaves(value, path, file)
        else:
            emit("warn", "config", "unknown_key", f"skipped{_hint(name)}", key=name)


def _hint(name: str) -> str:
    """Point a misspelt or misplaced key to its place in a file."""
    places = {name: name for (name,) in _OBJECTS}
    for key in KEYS:
        *block, leaf = key.path.split(".")
        place = f'"{leaf}" inside "{block[0]}"' if block else leaf
        places |= dict.fromkeys((key.name, leaf, key.path), place)
    close = difflib.get_close_matches(name, places, n=1)
    return f"; did you mean {places[close[0]]}?" if close else ""


def _suggest(name: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, names, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
