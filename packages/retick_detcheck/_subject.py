"""What is checked, described so that another process can open it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from retick import Config, RetickError
from retick._arguments import shown
from retick._model_files import run_file
from retick_runner import Run
from retick_runner._models import Build, Model, build_run, open_model

EDGES = "edges"

_LOG_MAGIC = b"\x93\x00\xc4"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """A log, or else a model and its settings."""

    name: str
    log: str | None = None
    model: str | None = None
    function: str | None = None
    """The name in the model's file of a function that stands for its `build`."""
    ticks: int | None = None
    seed: int | None = None
    math: str | None = None
    dt: float | None = None
    config: str | None = None
    parameters: Mapping[str, object] = field(default_factory=dict)
    sources: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    """Libraries for this machine that hold its kernels."""

    def open(self) -> Model:
        """Run the model's module."""
        assert self.model is not None
        if self.model == EDGES:
            return open_model(Path(__file__).with_name("_edges.py"))
        if self.function is None:
            return open_model(self.model)
        module = run_file(self.model, Path(self.model).read_bytes())
        return open_model(getattr(module, self.function))

    def start(self, model: Model, **execution: Any) -> Run:
        config = Config.load(self.config, base=model.config) if self.config else model.config
        config = config.merge(seed=self.seed, math=self.math)
        run = build_run(model, config, parameters=self.parameters, dt=self.dt, **execution)
        if self.plugins and not run.engine._program.plugins:
            for plugin in self.plugins:
                run.engine.load_plugin(plugin)
        return run


def subject_of(given: str | os.PathLike[str] | Build, **settings: Any) -> Subject:
    sources = settings.pop("sources", ())
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    for source in map(os.fspath, sources):
        if not os.path.isfile(source) or not source.endswith(".c"):
            raise RetickError(f"there is no C file {source!r}; give its path", code="io_error")
    settings["parameters"] = dict(settings.get("parameters") or {})
    subject = Subject(name="", sources=tuple(map(os.path.abspath, sources)), **settings)
    if callable(given):
        file = getattr(getattr(given, "__code__", None), "co_filename", "")
        name = getattr(given, "__qualname__", "")
        if not os.path.isfile(file) or getattr(given, "__globals__", {}).get(name) is not given:
            raise RetickError(
                f"other processes cannot find {shown(given)}; define it at the top level of a "
                "file, and pass what varies as parameters"
            )
        label = Path(file).stem + ("" if name == "build" else f".{name}")
        return replace(subject, name=label, model=os.path.abspath(file), function=name)
    if not isinstance(given, str | os.PathLike):
        raise RetickError(
            f"the model is {shown(given)}; give a file, a scene's name, a log or a build function"
        )
    path = os.fspath(given)
    if not is_log(path):
        return replace(subject, name=Path(path).stem, model=path)
    for name in ("seed", "math", "dt", "config", "parameters"):
        if getattr(subject, name) not in (None, {}):
            raise RetickError(f"{path} is a log, whose {name} cannot change; leave that out")
    return replace(subject, name=Path(path).stem, log=os.path.abspath(path))


def is_log(path: str) -> bool:
    """Whether it is meant as one. The reader says what is wrong with it."""
    if path.lower().endswith((".rtl", ".rtl.partial")):
        return True
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(4).startswith((_LOG_MAGIC, b"LGRP"))
    except OSError:
        return False
