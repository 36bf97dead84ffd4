"""What the runner gives a model's `build` and `resume`."""

import functools
import random
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from retick import Config, Context, RetickError
from retick._backends import split_backend
from retick_colony._backends import engine_backend
from retick_colony._enums import BackendKind
from retick_colony._errors import BatchError
from retick_colony._simulation import Simulation

_NAMES = {kind.name.lower(): kind for kind in BackendKind}


class ModelContext(Context):
    """A `Context` that can also make a colony.

    `backend` is a `BackendKind`, or the name of an engine's back end. `seed` overrides `config`'s.
    """

    def __init__(
        self,
        backend: BackendKind | str = BackendKind.CPU,
        device_index: int = 0,
        seed: int | None = None,
        parameters: Mapping[str, object] = MappingProxyType({}),
        *,
        config: Config | None = None,
        threads: int | None = None,
        isa: str | None = None,
        dt: float | None = None,
    ) -> None:
        self._dt = dt
        try:
            kind = backend if isinstance(backend, BackendKind) else _NAMES.get(backend)
            name = str(backend) if kind is None else engine_backend(kind, device_index)
            super().__init__(
                (config or Config()).merge(seed=seed),
                parameters=parameters,
                backend=name,
                threads=threads,
                isa=isa,
            )
        except RetickError as error:
            raise BatchError(error.message) from None

    @property
    def backend(self) -> BackendKind:
        return _NAMES.get(split_backend(self._backend)[0], BackendKind.CPU)

    @property
    def device_index(self) -> int:
        return split_backend(self._backend)[1]

    @property
    def dt(self) -> float | None:
        """The time step that the run was given, if it was."""
        return self._dt

    @property
    def parameters(self) -> Mapping[str, Any]:
        """All that were given. Unlike `parameter`, it cannot tell the runner of a misspelt one."""
        self._requested = {**dict.fromkeys(self._parameters), **self._requested}
        return MappingProxyType(self._parameters)

    @functools.cached_property
    def rng(self) -> random.Random:
        """A stream seeded with `seed`, for a controller to keep."""
        return random.Random(self.seed)

    def simulation(self, *, reserved_capacity: int = 0, species_count: int = 0) -> Simulation:
        """A new colony, on an engine with this run's config, device and threads."""
        engine = self._engine(self.config.merge(math="fp32_pinned"))
        return Simulation(self.backend, reserved_capacity, species_count, engine=engine)
