"""The text of docs/python-reference.md, from the signatures and docstrings of the public names."""

import ast
import enum
import importlib
import inspect
import sys
import textwrap
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "python-reference.md"
HEAD = """\
# Python reference

Every public name, with its signature and docstring. A name that is not here is private. Start with
the [embedding guide](embedding-python.md); [scripts.md](scripts.md) explains the names that scripts
use. `python -m tools.interface` writes this page, and a test holds it to the code.
"""
# Classes that only Retick makes. Their constructors are private, and so they can gain fields.
RESULTS = {
    "retick": "HostSystem Rows RunReport Snapshot System World",
    "retick_checkpoint": "Description",
    "retick_colony": "ContactGraph ExternalContactGraph LegacyCell LegacyModelAdapter "
    "MechanicsSolveResult RateExpression RelaxationReport",
    "retick_detcheck": "CellResult Finding Result Value",
    "retick_opencl": "Device Traffic",
    "retick_profiler": "Frame Memory Profile Row Stats",
    "retick_replay": "DesyncError Diff Difference MismatchError",
    "retick_runner": "JobSummary Run RunJob RunManifest SweepProgress",
}


def is_result(cls: type) -> bool:
    return cls.__name__ in RESULTS.get(cls.__module__.partition(".")[0], "").split()


def project() -> dict[str, Any]:
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def packages() -> list[str]:
    names = [Path(path).name for path in project()["tool"]["scikit-build"]["wheel"]["packages"]]
    names.remove("retick_cli")
    return [name for name in names if hasattr(importlib.import_module(name), "__all__")]


@cache
def definitions(module: str) -> dict[str, ast.stmt]:
    """A module's functions and classes. Of several overloads, the implementation comes last."""
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    kinds = ast.FunctionDef | ast.ClassDef
    nodes = [node for node in ast.walk(tree) if isinstance(node, kinds) and node.col_offset == 0]
    return {node.name: node for node in nodes}


def definition_of(value: object) -> ast.stmt | None:
    module = getattr(value, "__module__", "")
    is_ours = module.startswith("retick") and (inspect.isclass(value) or inspect.isfunction(value))
    return definitions(module).get(getattr(value, "__name__", "")) if is_ours else None


def signature(name: str, node: ast.FunctionDef) -> str:
    def is_shown(argument: ast.arg) -> bool:
        return argument.arg not in ("self", "cls") or argument.annotation is not None

    given = node.args
    pairs = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    keywords = [pair for pair in pairs if not pair[0].arg.startswith("_")]
    arguments = ast.arguments(
        posonlyargs=list(filter(is_shown, given.posonlyargs)),
        args=list(filter(is_shown, given.args)),
        vararg=given.vararg,
        kwonlyargs=[argument for argument, _ in keywords],
        kw_defaults=[default for _, default in keywords],
        kwarg=given.kwarg,
        defaults=given.defaults,
    )
    result = ast.unparse(node.returns).strip("'") if node.returns else "None"
    if any(ast.unparse(each).endswith("property") for each in node.decorator_list):
        return f"{name}: {result}"
    listed = ast.unparse(arguments).replace("=", " = ")
    return f"{name}({listed})" + f" -> {result}" * (result != "None")


def item(title: str, node: ast.FunctionDef | None = None) -> str:
    text = " ".join((ast.get_docstring(node) or "").split()) if node else ""
    wrapped = textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  ")
    return f"- `{title}`" + f"\n{wrapped}" * bool(text)


def lineage(cls: type) -> list[ast.ClassDef]:
    return [node for node in map(definition_of, cls.__mro__) if isinstance(node, ast.ClassDef)]


def describe_class(name: str, cls: type) -> Iterator[str]:
    bases = [base.__name__ for base in cls.__bases__ if issubclass(base, BaseException)]
    yield f"\n### {name}" + "".join(f" ({base})" for base in bases) + "\n"
    if text := ast.get_docstring(lineage(cls)[0]):
        yield f"{text}\n"
    if is_result(cls):
        yield "Only Retick makes one.\n"
    if issubclass(cls, enum.Enum):
        yield textwrap.fill(", ".join(f"`{member}`" for member in cls.__members__), 100)
        return
    yield from (text for member, text in members_of(name, cls).items() if member[0] != "_")


def members_of(name: str, cls: type) -> dict[str, str]:
    """The entry for each member that our own source gives a class. `name` is its constructor's."""
    nodes = lineage(cls)
    members: dict[str, str] = {}
    for node in (each for owner in reversed(nodes) for each in owner.body):
        if isinstance(node, ast.AnnAssign):
            members[ast.unparse(node.target)] = item(ast.unparse(node))
        elif isinstance(node, ast.FunctionDef):
            title = name if node.name == "__init__" else node.name
            if not any(ast.unparse(each).endswith(".setter") for each in node.decorator_list):
                members[title] = item(signature(title, node), node)
    if is_result(cls):
        members.pop(name, None)
    if isinstance(fields := getattr(cls, "_fields", None), dict):  # a colony's record
        members.pop(name, None)
        for key, field in fields.items():
            shown = field.default
            if isinstance(shown, enum.Enum):
                shown = f"{type(shown).__name__}.{shown.name}"
            elif hasattr(shown, "_fields"):
                shown = f"{type(shown).__name__}()"
            members[key] = item(f"{key} = {shown}")
    attributes = {
        node.attr
        for owner in nodes
        for node in ast.walk(owner)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    }
    return members | {each: item(each) for each in sorted(attributes - members.keys())}


def describe_package(name: str) -> Iterator[str]:
    package = importlib.import_module(name)
    yield f"\n## {name}\n\n{inspect.getdoc(package)}\n"
    values = {each: getattr(package, each) for each in sorted(package.__all__)}
    nodes = {each: definition_of(value) for each, value in values.items()}
    if others := ", ".join(f"`{each}`" for each, node in nodes.items() if node is None):
        yield textwrap.fill(f"Constants and type names: {others}.", 100) + "\n"
    for each, node in nodes.items():
        if isinstance(node, ast.FunctionDef):
            yield item(signature(each, node), node)
    for each, node in nodes.items():
        if isinstance(node, ast.ClassDef):
            yield from describe_class(each, values[each])


def page() -> str:
    text = "\n".join([HEAD, *(line for name in packages() for line in describe_package(name))])
    return text.replace("\n\n\n", "\n\n").rstrip() + "\n"
