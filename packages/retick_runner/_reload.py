"""Hot reload: follows a model's files, and gives a running engine the systems that they define."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace

from retick import Config, Engine, RetickError, ScriptError
from retick._files import FilePath
from retick._log import emit
from retick._plugins import follow
from retick._program import Program
from retick_replay._blame import system_digests
from retick_runner._models import build_run, open_model
from retick_runner._recipes import Recipe, Stamps, recipe_of, stamps_of

# An editor may save in several writes, so a change must last from one look to the next.
_LOOK_SECONDS = 0.05
_FIXED_SETTINGS = ("math", "tick_rate_hz", "entity_budget")


class Reloader:
    """Swaps a saved model's systems into an engine between ticks, and keeps the state.

    Attach it to an engine that runs in frames, or call `poll` between steps. It follows the file
    that the engine was loaded from, and the modules beside it that this imports; for an engine that
    you built yourself, give the `model` and its `parameters`. A model that does not compile, or
    whose schema has changed, leaves the old systems running; the fault is kept in `error` and given
    to `on_error`, or else logged.
    """

    def __init__(
        self,
        model: FilePath | None = None,
        *,
        parameters: Mapping[str, object] | None = None,
        on_error: Callable[[RetickError], object] | None = None,
    ) -> None:
        self.reloads = 0
        self.error: RetickError | None = None
        self._on_error = on_error or _log_failure
        self._parameters = parameters
        self._recipe: Recipe | None = None
        if model is not None:
            file = os.path.abspath(model)
            if not os.path.isfile(file):
                message = f"the model {os.fspath(model)!r} is not a file; give its path"
                raise RetickError(message, code="io_error")
            self._recipe = Recipe(file, None, {}, stamps_of([file]))
        self._seen: Stamps = {}
        self._next_look = 0.0
        self._building: Future[Engine] | None = None

    def on_attach(self, engine: Engine) -> None:
        self._recipe_for(engine)

    def poll(self, engine: Engine) -> bool:
        """Swap if a saved change is ready, and say whether that happened. It never waits.

        The model is built and compiled on another thread, while the old systems go on.
        """
        recipe = self._recipe_for(engine)
        if self._building is None and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            before, self._seen = self._seen, stamps_of(recipe.stamps)
            if before == self._seen != recipe.stamps:
                self._start(engine)
        if self._building is None or not self._building.done():
            return False
        try:
            self._swap(engine, self._building)
        except RetickError as error:
            self._on_error(error)
        return self.error is None

    on_frame = poll

    def reload(self, engine: Engine) -> None:
        """Build the model as it is now, wait for that, and swap. A fault is raised."""
        if self._building is not None:
            self._building.exception()
        self._swap(engine, self._start(engine))

    def _recipe_for(self, engine: Engine) -> Recipe:
        self._recipe = self._recipe or recipe_of(engine)
        if self._recipe is None:
            raise RetickError(
                "this engine was not loaded from a model's file; name the file, as in "
                'Reloader("game.py")'
            )
        return self._recipe

    def _start(self, engine: Engine) -> "Future[Engine]":
        recipe = self._recipe_for(engine)
        self._recipe = recipe = replace(recipe, stamps=stamps_of(recipe.stamps))
        self._building = built = Future[Engine]()
        # Compiling the same plans here first fills the cache that the engine will look in.
        backend = "native" if engine.backend == "native" else "interp"
        settings = engine.config, backend, engine.isa

        def build() -> None:
            try:
                built.set_result(self._build(recipe, engine._program, *settings))
            except BaseException as error:
                built.set_exception(error)

        threading.Thread(target=build, name="retick-reload", daemon=True).start()
        return built

    def _build(
        self, recipe: Recipe, running: Program, config: Config, backend: str, isa: str
    ) -> Engine:
        model = open_model(recipe.file)
        # A setting that the run overrode holds, unless the file has changed it.
        for name in _FIXED_SETTINGS:
            if recipe.config and getattr(model.config, name) != getattr(recipe.config, name):
                config = config.merge(**{name: getattr(model.config, name)})
        given = recipe.parameters if self._parameters is None else self._parameters
        run = build_run(
            model, config, parameters=given, optional=given, backend=backend, threads=1, isa=isa
        )
        source = run.engine
        # It never runs, so the observers that the model attached have nothing to finish.
        source._observers.hooks["on_finish"].clear()
        if not isinstance(run.model, Engine):
            raise RetickError(
                f"{os.path.basename(recipe.file)} has changed, and a colony's controller cannot "
                "be replaced while it runs; restart it"
            )
        follow(running, source._program)
        source.step(0)
        return source

    def _swap(self, engine: Engine, built: "Future[Engine]") -> None:
        recipe = self._recipe_for(engine)
        files = dict(recipe.stamps)
        try:
            with built.result() as source:
                newer = recipe_of(source)
                files = (newer.stamps if newer else {}) | files
                before = system_digests(engine)
                engine.replace_program(source)
        except RetickError as error:
            if isinstance(error, ScriptError) and error.file:
                files = stamps_of([error.file]) | files
            self.error = error
            raise
        finally:
            self._building, self._recipe = None, replace(recipe, stamps=files)
        self.reloads += 1
        self.error = None
        after = system_digests(engine)
        changed = ",".join(name for name in before | after if before.get(name) != after.get(name))
        message = f"{os.path.basename(recipe.file)} was reloaded"
        emit("info", "model", "reloaded", message, tick=engine.tick, changed=changed)


def _log_failure(error: RetickError) -> None:
    emit("error", "model", "reload_failed", f"the old systems go on: {error}")
