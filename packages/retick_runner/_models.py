"""From a model's path, name or `build` function to a run."""

import difflib
import importlib
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, fields
from types import ModuleType
from typing import Any

from retick import Config, Engine, RetickError
from retick._arguments import explains_misuse
from retick._log import emit
from retick._model_errors import model_code
from retick._model_files import check_digest, checked_digest, importing_beside, read_model
from retick._plugins import load_standing
from retick_checkpoint._json_rules import MAX_F32
from retick_colony import CheckpointBundle, ModelContext
from retick_colony._models import (
    call_model,
    check_model,
    is_runnable,
    model_provenance,
    run_model_file,
)
from retick_colony.legacy._models import COMPATIBILITY, LegacyModel, is_legacy_source
from retick_runner._colonies import ColonyRun
from retick_runner._origin import note_origin, overridden
from retick_runner._recipes import remember
from retick_runner._runs import Run
from retick_runner._scenes import scene_file, scene_hint, scene_modules

Build = Callable[[Any], object]


@dataclass(frozen=True)
class Model:
    """A model whose module has run, but whose `build` has not."""

    name: str
    build: Build
    config: Config = field(default_factory=Config)
    file: str | None = None
    sha256: str | None = None
    is_module: bool = False  # and not a function that was handed over
    resume: Callable[[Any, Any], object] | None = None
    dt: float | None = None
    is_legacy: bool = False

    @property
    def is_colony(self) -> bool:
        """Whether it looks like one. Only what `build` returns can tell for certain."""
        return self.dt is not None or self.resume is not None


ModelSource = str | os.PathLike[str] | Build | Model


@explains_misuse()
def load(
    model: ModelSource,
    *,
    seed: int | None = None,
    parameters: Mapping[str, object] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    math: str | None = None,
    isa: str | None = None,
) -> Any:
    """Build a model, as `start` does, and return what its `build` returned."""
    options: dict[str, Any] = {"backend": backend, "threads": threads, "math": math, "isa": isa}
    return start(model, seed=seed, parameters=parameters, **options).model


@explains_misuse()
def start(
    model: ModelSource,
    *,
    seed: int | None = None,
    parameters: Mapping[str, object] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    math: str | None = None,
    isa: str | None = None,
    dt: float | None = None,
    trust_pickles: bool = False,
) -> Run:
    """Build a model: a Python file, the name of a scene, or a `build` function.

    `seed` and `math` override the `config` of the model's module, and `dt` a colony's `dt`. Any
    fault is a `RetickError`; one in the model's own code gives its file and line, and has the
    original as its cause. `trust_pickles` lets a CellModeller model load that program's pickles.
    """
    opened = open_model(model, trust_pickles=trust_pickles)
    config = opened.config.merge(seed=seed, math=math)
    return build_run(
        opened, config, parameters=parameters, backend=backend, threads=threads, isa=isa, dt=dt
    )


def open_model(
    model: ModelSource,
    *,
    sha256: str | None = None,
    legacy: bool = False,
    trust_pickles: bool = False,
) -> Model:
    """Run a model's module. With `sha256`, none of it runs unless its file has that digest.

    A CellModeller model is told by its text, or by `legacy`.
    """
    if isinstance(model, Model):
        check_digest(model.name, model.sha256, sha256)
        return model
    if callable(model):
        names = getattr(model, "__globals__", {})
        config = names.get("config")
        name = getattr(model, "__name__", "the model")
        file = getattr(getattr(model, "__code__", None), "co_filename", None)
        source = read_model(file) if file and os.path.isfile(file) else None
        config = config if isinstance(config, Config) else Config()
        digest = checked_digest(name, source, sha256)
        return Model(name, model, config, file, digest, **_colony_members(names))
    if not isinstance(model, str | os.PathLike):
        raise RetickError(
            f"the model is {model!r}; give a file's path, a scene's name or a build function"
        )
    name = os.fspath(model)
    if isinstance(model, str) and not name.endswith(".py") and name in (scenes := scene_modules()):
        file = str(scene_file(name))
        digest = checked_digest(name, read_model(file), sha256)
        with model_code(name, file):
            module = importlib.import_module(scenes[name])
    else:
        file, source = os.path.abspath(name), read_model(name, scene_hint)
        digest = checked_digest(name, source, sha256)
        if legacy or is_legacy_source(source):
            old = LegacyModel(file, source, trust_pickles=trust_pickles)
            return Model(name, old.build, Config(), file, digest, resume=old.resume, is_legacy=True)
        with model_code(name, file):
            module = run_model_file(file, source)
    return _from_module(name, file, module, digest)


def build_run(
    model: Model,
    config: Config,
    *,
    parameters: Mapping[str, object] | None,
    backend: str,
    threads: int | None,
    isa: str | None,
    dt: float | None = None,
    optional: Collection[str] = (),
) -> Run:
    """Run a model's `build`. It must ask for every parameter that is not `optional`."""
    parameters = {} if parameters is None else parameters
    context = ModelContext(
        backend, config=config, dt=dt, parameters=parameters, threads=threads, isa=isa
    )
    built = run_model(model, context, None)
    if is_runnable(built):
        check_model(model.name, built, context, None)
        run: Run = colony_run(model, built, context)
    elif not isinstance(built, Engine):
        raise RetickError(
            f"{model.name}: build() returned {built!r:.60}; return the engine that "
            "context.engine() gives, a colony from context.simulation(), or its controller: an "
            "object with `simulation`, step(dt) and controller_state()"
        )
    elif dt is not None:
        built.shutdown()
        raise RetickError(
            f"dt is for a colony, and {model.name} is not one; leave it out, or set tick_rate_hz"
        )
    else:
        run = Run(built, built)
    engine = run.engine
    _check_built(model, config, engine)
    load_standing(engine._program)
    requested = sorted(context.requested)
    if unused := [name for name in parameters if name not in (*requested, *optional)]:
        engine.shutdown()
        if close := difflib.get_close_matches(str(unused[0]).lower(), requested, n=1):
            fix = f"did you mean {close[0]!r}?"
        else:
            fix = f"it takes {', '.join(requested) or 'none'}"
        raise RetickError(f"{model.name} has no parameter {unused[0]!r}; {fix}")
    used = {name: value for name, value in parameters.items() if name in requested}
    overrides = overridden(model.config, config)
    note_origin(engine, os.path.basename(model.name), model.sha256, used, overrides)
    if model.file and model.is_module:
        remember(engine, model.file, model.config, used)
    return run


def run_model(model: Model, context: ModelContext, checkpoint: CheckpointBundle | None) -> Any:
    """Call a model's `build`, or with a checkpoint its `resume`."""
    neighbours = importing_beside(model.file) if model.file else nullcontext()
    with model_code(model.name, model.file, context._parameters), neighbours:
        return call_model(model.name, vars(model), context, checkpoint)


def colony_run(model: Model, built: Any, context: ModelContext) -> ColonyRun:
    facts = model_provenance(model.file, model.sha256, context)
    facts |= COMPATIBILITY if model.is_legacy else {}
    run = ColonyRun(built, model.name, {"model": facts})
    # A CellModeller model sets its own on the `sim` that it is given.
    default = built.dt if model.is_legacy else model.dt
    run.dt = default if context.dt is None else context.dt
    run._can_resume = model.resume is not None or built is run.simulation
    return run


def _from_module(name: str, file: str, module: ModuleType, sha256: str | None) -> Model:
    build = getattr(module, "build", None)
    if not callable(build):
        raise RetickError(f"{name} has no function build; add def build(context: rt.Context)")
    config = getattr(module, "config", Config())
    if not isinstance(config, Config):
        raise RetickError(
            f"{name}: config is {config!r:.60}; make it an rt.Config(...), or give it another name"
        )
    return Model(name, build, config, file, sha256, is_module=True, **_colony_members(vars(module)))


def _colony_members(names: Mapping[str, Any]) -> dict[str, Any]:
    """A module's `resume` and `dt`. A model that is no colony may use the names otherwise."""
    resume, dt = names.get("resume"), names.get("dt")
    is_time = isinstance(dt, int | float) and 0 <= dt <= MAX_F32
    return {"resume": resume if callable(resume) else None, "dt": dt if is_time else None}


def _check_built(model: Model, config: Config, engine: Engine) -> None:
    if engine.is_shut_down:
        raise RetickError(
            f"{model.name}: build() returned an engine that has shut down; "
            "make it without `with`, and leave running it to the caller"
        )
    for name in (each.name for each in fields(Config)):
        wanted, used = getattr(config, name), getattr(engine.config, name)
        if wanted not in (used, getattr(model.config, name)):
            message = "build() did not use this setting; make its engine with context.engine()"
            emit("warn", "config", "override_ignored", message, key=name, given=wanted, used=used)
