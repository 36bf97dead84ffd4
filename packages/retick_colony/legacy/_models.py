"""From a CellModeller model's file to a controller."""

import ast
import os
import sys
from typing import Any

from retick import RetickError
from retick._arguments import advice, shown
from retick._files import FilePath
from retick._model_errors import model_code
from retick._model_files import checked_digest, importing_beside, read_model, run_file
from retick_checkpoint._json_text import Fault
from retick_colony._checkpoints import CheckpointBundle
from retick_colony._context import ModelContext
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._models import check_resume_context, model_provenance
from retick_colony.legacy import _payload
from retick_colony.legacy._adapter import LegacyModelAdapter
from retick_colony.legacy._loading import pickle_modules
from retick_colony.legacy._options import Growth
from retick_colony.legacy._simulator import Simulator
from retick_colony.legacy._stand_ins import cellmodeller_modules, explaining_imports
from retick_colony.legacy._streams import Streams

COMPATIBILITY = {"compatibility": "legacy-python-callbacks-v1"}


def is_legacy_source(source: bytes) -> bool:
    """Whether a file has `setup` and no `build`, and imports CellModeller. None of it is run."""
    if b"CellModeller" not in source:
        return False
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return False
    functions = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    return "setup" in functions and "build" not in functions


class LegacyModel:
    """The `build` and `resume` of a CellModeller model. Each runs the file afresh, once seeded."""

    def __init__(self, file: str, source: bytes, *, trust_pickles: bool = False) -> None:
        self._file, self._source, self._trust_pickles = file, source, trust_pickles

    def build(self, context: ModelContext) -> LegacyModelAdapter:
        names = [growth.value for growth in Growth]
        if (name := context.parameter("growth", Growth.YIELDING.value)) not in names:
            raise LegacyCompatibilityError(f"growth is {shown(name)}; {advice(name, names)}")
        return self._set_up(context, Growth(name))

    def resume(self, context: ModelContext, checkpoint: CheckpointBundle) -> LegacyModelAdapter:
        try:
            growth = _payload.checked_growth(checkpoint.controller)
            # `setup` runs as it first did, on a colony that is then put aside.
            scratch = ModelContext("interp", config=context.config, threads=1, dt=context.dt)
            adapter = self._set_up(scratch, growth)
            adapter.simulation.engine.shutdown()
            _payload.restore(adapter, checkpoint.simulation, checkpoint.controller)
            if adapter._integrator is not None:
                adapter._integrator.attach(adapter.simulation, adapter._namespace, resumed=True)
        except Fault as fault:
            raise LegacyCompatibilityError(
                f"the checkpoint is not of this CellModeller model: {fault.within('controller')}"
            ) from None
        return adapter

    def _set_up(self, context: ModelContext, growth: Growth) -> LegacyModelAdapter:
        streams, modules = Streams(context.seed, context.rng), cellmodeller_modules()
        namespace = modules.namespace(pickle_modules(self._source, self._trust_pickles))
        # The interpreter's own would close its standard input.
        namespace["__builtins__"].update(exit=sys.exit, quit=sys.exit)
        with streams.active(), modules.installed(), explaining_imports():
            module = run_file(self._file, self._source, namespace)
            for name in ("setup", "init", "update"):
                if not callable(getattr(module, name, None)):
                    raise LegacyCompatibilityError(
                        f"the model has no function {name}; a CellModeller model defines "
                        "setup(sim), init(cell) and update(cells)"
                    )
            simulator = Simulator(module, context, growth, streams, self._trust_pickles)
            module.setup(simulator)
        adapter = simulator._ready("setup()")
        adapter._push()
        adapter._counts_steps = b"stepNum" in self._source
        adapter._setup_ids = list(adapter.cells)
        adapter._first_globals = _payload.encoded_globals(vars(module))
        return adapter


def build_legacy_model(
    path: FilePath, context: ModelContext, *, trust_pickles: bool = False
) -> tuple[LegacyModelAdapter, dict[str, Any]]:
    """Set a CellModeller model up, and return its controller with the provenance.

    Its growth yields to pressure unless the context's parameter `growth` is "free" or "extending".
    """
    return _open(path, context, None, trust_pickles)


def resume_legacy_model(
    path: FilePath, context: ModelContext, bundle: CheckpointBundle, *, trust_pickles: bool = False
) -> tuple[LegacyModelAdapter, dict[str, Any]]:
    """Go on from a checkpoint. None of the file runs unless it is the one that was saved."""
    return _open(path, context, bundle, trust_pickles)


def _open(
    path: FilePath, context: ModelContext, bundle: CheckpointBundle | None, trust_pickles: bool
) -> tuple[LegacyModelAdapter, dict[str, Any]]:
    name, file = os.fspath(path), os.path.abspath(path)
    try:
        source = read_model(name)
        recorded = None if bundle is None else check_resume_context(bundle.provenance, context)
        sha256 = checked_digest(name, source, recorded)
        model = LegacyModel(file, source, trust_pickles=trust_pickles)
        with model_code(name, file), importing_beside(file):
            adapter = model.build(context) if bundle is None else model.resume(context, bundle)
    except RetickError as error:
        raise LegacyCompatibilityError(str(error), code=error.code) from error.__cause__
    return adapter, {"model": {**model_provenance(file, sha256, context), **COMPATIBILITY}}
