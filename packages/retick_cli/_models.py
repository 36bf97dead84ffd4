"""Builds or resumes the model that a command's options name."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from retick_cli._exits import Refusal, say, stage
from retick_cli._files import reading

if TYPE_CHECKING:
    from retick import Config, ConfigWatcher
    from retick_checkpoint import Description
    from retick_runner import Run


def given_parameters(arguments: Namespace) -> dict[str, object]:
    names = [name for name, _ in arguments.parameter]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"--parameter {repeated[0]} is given more than once; keep one")
    return dict(arguments.parameter)


def backend_of(arguments: Namespace) -> str:
    """The back end with its device, as an engine takes them."""
    name: str = arguments.backend
    index = getattr(arguments, "device_index", 0)
    if name in ("opencl", "cuda", "metal"):
        return f"{name}:{index}{',inexact' * getattr(arguments, 'allow_inexact', False)}"
    if index != 0:
        raise Refusal(
            f"--device-index is {index}, but {name} is the processor; add --backend opencl"
        )
    return name


def execution(arguments: Namespace) -> dict[str, Any]:
    isa = None if arguments.isa == "auto" else arguments.isa
    return {"backend": backend_of(arguments), "threads": arguments.threads, "isa": isa}


def _legacy(arguments: Namespace) -> dict[str, Any]:
    return {
        "legacy": getattr(arguments, "legacy_model", None) is not None,
        "trust_pickles": getattr(arguments, "trust_legacy_pickle", False),
    }


def configure(arguments: Namespace, base: "Config") -> tuple["Config", "ConfigWatcher | None"]:
    """Lay the config file over `base`, and the flags over that."""
    from retick import ConfigWatcher

    with stage("config"):
        watcher = None if arguments.config is None else ConfigWatcher(arguments.config, base=base)
        config = watcher.config if watcher else base
        return config.merge(seed=arguments.seed, math=arguments.math), watcher


def build(
    arguments: Namespace, *, like: "Description | None" = None
) -> tuple["Run", "ConfigWatcher | None"]:
    """Build the model. What the run of the file `like` was given holds unless an option differs."""
    from retick import Context
    from retick_runner._models import Model, build_run, open_model
    from retick_runner._origin import recorded_overrides, recorded_parameters

    given = given_parameters(arguments)
    with stage("log"):
        defaults = (like and recorded_parameters(like.provenance)) or {}
        settings = recorded_overrides(like.config, like.provenance) if like else {}
    with stage("model"):
        empty = Model("the empty world", Context.engine)
        model = (
            empty if arguments.model is None else open_model(arguments.model, **_legacy(arguments))
        )
    config, watcher = configure(arguments, model.config.merge(**settings))
    with stage("engine" if model is empty else "model"):
        run = build_run(
            model,
            config,
            parameters={**defaults, **given},
            optional=defaults.keys() - given.keys(),
            dt=getattr(arguments, "dt", None),
            **execution(arguments),
        )
    return run, watcher


def resume(arguments: Namespace) -> tuple["Run", "ConfigWatcher | None"]:
    import retick_runner
    from retick._plugins import require_code
    from retick_replay._identity import SETTINGS
    from retick_runner._colonies import ColonyRun

    with reading("resume", arguments.resume):
        run = retick_runner.start_from(
            arguments.resume,
            arguments.model,
            parameters=given_parameters(arguments),
            memory_limit=arguments.memory_limit,
            **_legacy(arguments),
            dt=getattr(arguments, "dt", None),
            **execution(arguments),
        )
        require_code(run.engine._program)
    if isinstance(run, ColonyRun):
        if arguments.parameter:
            raise Refusal("a colony's --parameter values come from its checkpoint; leave them out")
        if arguments.seed not in (None, run.engine.config.seed):
            say("run", "--seed is ignored: a colony's seed comes from its checkpoint")
        arguments.seed = None
    config, watcher = configure(arguments, run.engine.config)
    for name in SETTINGS:
        saved, wanted = getattr(run.engine.config, name), getattr(config, name)
        if saved != wanted:
            raise Refusal(
                f"resume: invalid_argument | {name} is {saved} in {arguments.resume}, and a "
                f"resumed run cannot make it {wanted}; leave that setting out"
            )
    return run, watcher
