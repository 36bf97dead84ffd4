"""From a model's path, name or `build` function to an engine."""

import difflib
import hashlib
import importlib
import linecache
import os
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from types import ModuleType
from typing import Any

from retick import Config, Context, Engine, ErrorCode, RetickError, ScriptError
from retick._floats import pinned
from retick._log import emit
from retick_runner._origin import note_origin
from retick_runner._recipes import remember
from retick_runner._runs import Run
from retick_runner._scenes import scene_file, scene_hint, scene_modules
from retick_runner._source import importing_beside, is_model_code, run_file

Build = Callable[[Any], object]

MAX_MODEL_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Model:
    """A model whose module has run, but whose `build` has not."""

    name: str
    build: Build
    config: Config = field(default_factory=Config)
    file: str | None = None
    sha256: str | None = None
    is_module: bool = False  # and not a function that was handed over


def load(
    model: str | os.PathLike[str] | Build,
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


def start(
    model: str | os.PathLike[str] | Build,
    *,
    seed: int | None = None,
    parameters: Mapping[str, object] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    math: str | None = None,
    isa: str | None = None,
    dt: float | None = None,
) -> Run:
    """Build a model: a Python file, the name of a scene, or a `build` function.

    `seed` and `math` override the `config` of the model's module, and `dt` a colony's `dt`. Any
    fault is a `RetickError`; one in the model's own code gives its file and line, and has the
    original as its cause.
    """
    opened = open_model(model)
    config = opened.config.merge(seed=seed, math=math)
    return build_run(
        opened, config, parameters=parameters, backend=backend, threads=threads, isa=isa, dt=dt
    )


def open_model(model: str | os.PathLike[str] | Build, *, sha256: str | None = None) -> Model:
    """Run a model's module. With `sha256`, none of it runs unless its file has that digest."""
    if callable(model):
        config = getattr(model, "__globals__", {}).get("config")
        name = getattr(model, "__name__", "the model")
        file = getattr(getattr(model, "__code__", None), "co_filename", None)
        source = _read(file) if file and os.path.isfile(file) else None
        config = config if isinstance(config, Config) else Config()
        return Model(name, model, config, file, _digest(name, source, sha256))
    if not isinstance(model, str | os.PathLike):
        raise RetickError(
            f"the model is {model!r}; give a file's path, a scene's name or a build function"
        )
    name = os.fspath(model)
    if isinstance(model, str) and not name.endswith(".py") and name in (scenes := scene_modules()):
        file = str(scene_file(name))
        digest = _digest(name, _read(file), sha256)
        with _model_code(name, file):
            module = importlib.import_module(scenes[name])
    else:
        file, source = os.path.abspath(name), _read(name)
        digest = _digest(name, source, sha256)
        with _model_code(name, file):
            module = run_file(file, source)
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
    context = Context(config, parameters=parameters, backend=backend, threads=threads, isa=isa)
    neighbours = importing_beside(model.file) if model.file else nullcontext()
    with _model_code(model.name, model.file, parameters), neighbours:
        engine = model.build(context)
    if not isinstance(engine, Engine):
        raise RetickError(
            f"{model.name}: build() returned {engine!r:.60}; "
            "return the engine that context.engine() gives"
        )
    _check_built(model, config, engine)
    requested = sorted(context.requested)
    if unused := [name for name in parameters if name not in (*requested, *optional)]:
        engine.shutdown()
        if close := difflib.get_close_matches(str(unused[0]).lower(), requested, n=1):
            fix = f"did you mean {close[0]!r}?"
        else:
            fix = f"it takes {', '.join(requested) or 'none'}"
        raise RetickError(f"{model.name} has no parameter {unused[0]!r}; {fix}")
    used = {name: value for name, value in parameters.items() if name in requested}
    note_origin(engine, os.path.basename(model.name), model.sha256, used)
    if model.file and model.is_module:
        remember(engine, model.file, model.config, used)
    return Run(engine, engine)


def _digest(name: str, source: bytes | None, expected: str | None) -> str | None:
    digest = None if source is None else hashlib.sha256(source).hexdigest()
    if expected is not None and digest != expected:
        raise RetickError(
            f"{name} is not the model that was saved: its SHA-256 digest is {digest or 'unknown'}, "
            f"and the checkpoint's is {expected!a:.70}; give the file as it was then"
        )
    return digest


def _read(name: str) -> bytes:
    try:
        with open(name, "rb") as file:
            source = file.read(MAX_MODEL_BYTES + 1)
    except (OSError, ValueError) as error:
        if os.path.isfile(f"{name}.py"):
            fix = f"did you mean {name}.py?"
        else:
            fix = f"give a Python file or a scene; {scene_hint(name)}"
        reason = getattr(error, "strerror", None) or error
        raise RetickError(
            f"cannot read the model {name!r}: {reason}; {fix}", code="io_error"
        ) from None
    if name.endswith(".json"):
        raise RetickError(
            f"{name} is not a Python file; to use it as a config, give it to --config"
        )
    if name.endswith((".rtk", ".rtl")):
        use = "retick run --resume" if name.endswith(".rtk") else "retick replay"
        raise RetickError(f"{name} is not a Python file; give it to `{use}`")
    if len(source) > MAX_MODEL_BYTES:
        raise RetickError(f"{name} is over 256 MiB; give a model's Python file")
    if source[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise RetickError(
            f"{name} is in UTF-16, which Python cannot run; save it as UTF-8",
            code="malformed_input",
        )
    return source


def _from_module(name: str, file: str, module: ModuleType, sha256: str | None) -> Model:
    build = getattr(module, "build", None)
    if not callable(build):
        raise RetickError(f"{name} has no function build; add def build(context: rt.Context)")
    config = getattr(module, "config", Config())
    if not isinstance(config, Config):
        raise RetickError(
            f"{name}: config is {config!r:.60}; make it an rt.Config(...), or give it another name"
        )
    return Model(name, build, config, file, sha256, is_module=True)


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


@contextmanager
def _model_code(
    name: str, file: str | None, parameters: Mapping[str, object] | None = None
) -> Iterator[None]:
    """Run a model's code with pinned floats, and say where in that code any error arose."""
    try:
        with pinned():
            yield
    except ScriptError:
        raise
    except SyntaxError as error:
        raise ScriptError(
            f"{type(error).__name__}: {error.msg}",
            file=error.filename or name,
            line=error.lineno,
            source=error.text,
            code="malformed_input",
        ) from error
    except (Exception, SystemExit) as error:
        raise located(error, name, file, parameters or {}) from error


def located(
    error: BaseException, name: str, file: str | None, parameters: Mapping[str, object]
) -> RetickError:
    """Any exception as a `RetickError` that shows the last line of the model that it passed."""
    if isinstance(error, RetickError):
        message, code = str(error), error.code
    else:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        code = ErrorCode.INVALID_ARGUMENT
        if isinstance(error, MemoryError):
            code = ErrorCode.OUT_OF_MEMORY
        if given := ", ".join(f"{key}={value!r:.40}" for key, value in parameters.items()):
            message += f"; check the parameters ({given})"
    text = f"{name}: {message}"
    for frame, line in traceback.walk_tb(error.__traceback__):
        path = frame.f_code.co_filename
        if path == file or is_model_code(frame.f_globals):
            source = linecache.getline(path, line)
            text = str(ScriptError(message, file=path, line=line, source=source))
    return RetickError(text, code=code)
