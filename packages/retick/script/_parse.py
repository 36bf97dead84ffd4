"""The parse pass: a function's syntax tree, with everything that no script may hold refused."""

from __future__ import annotations

import ast
import collections
import dis
import functools
import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import NoReturn

from retick._errors import ScriptError
from retick._source import Origin

_STATE = "keep values that change in a component or a resource"
_HELPER = "define it outside, with @rt.function"
_FAILURES = "test with if, or fail the tick with rt.check(condition, message)"
_CONTAINERS = "use a tuple, or a fixed array such as [0] * 8"
_PLAIN = "write a plain def that returns"

_REFUSED: dict[type[ast.AST], tuple[str, str]] = {
    ast.Global: ("a global variable is outside the world, where a replay cannot see it", _STATE),
    ast.Nonlocal: (
        "a nonlocal variable is outside the world, where a replay cannot see it",
        _STATE,
    ),
    ast.Import: ("scripts cannot import", "import at the top of the file"),
    ast.ImportFrom: ("scripts cannot import", "import at the top of the file"),
    ast.FunctionDef: ("scripts cannot define functions", _HELPER),
    ast.AsyncFunctionDef: ("scripts cannot be async", _PLAIN),
    ast.Lambda: ("scripts have no lambda", _HELPER),
    ast.ClassDef: ("scripts cannot define classes", "define it outside the script"),
    ast.Try: ("scripts have no exceptions", _FAILURES),
    ast.TryStar: ("scripts have no exceptions", _FAILURES),
    ast.Raise: ("scripts have no exceptions", _FAILURES),
    ast.With: ("scripts have no with statement", "do input and output in an @rt.host_system"),
    ast.Delete: ("scripts have no del", "remove an entity with commands.despawn(entity)"),
    ast.Match: ("scripts have no match statement", "use if and elif"),
    ast.Yield: ("scripts cannot yield", _PLAIN),
    ast.YieldFrom: ("scripts cannot yield", _PLAIN),
    ast.Dict: ("scripts have no dicts", _CONTAINERS),
    ast.DictComp: ("scripts have no dicts", _CONTAINERS),
    ast.Set: ("scripts have no sets", _CONTAINERS),
    ast.SetComp: ("scripts have no sets", _CONTAINERS),
    ast.JoinedStr: ("scripts cannot format text", "log values with rt.trace('label', x, y)"),
    ast.Slice: ("scripts have no slices", "loop over range(start, stop) and index"),
    ast.MatMult: ("scripts have no @ operator", "use rt.dot(a, b)"),
}


@dataclass(frozen=True, eq=False)
class Script:
    """A parsed function. `assigned` counts the places that bind each of its locals."""

    function: FunctionType
    origin: Origin
    tree: ast.FunctionDef
    assigned: Mapping[str, int]


def parse(function: FunctionType, origin: Origin, title: str) -> Script:
    """Parses the text that was captured when the function was decorated."""

    def refuse(line: int, message: str, fix: str) -> NoReturn:
        raise ScriptError(
            f"{title}: {message}", file=origin.file, line=line, source=origin.text(line), fix=fix
        )

    code = function.__code__
    if hasattr(function, "__wrapped__"):
        refuse(origin.line, "another decorator has wrapped it", "remove that decorator")
    if code.co_name == "<lambda>":
        refuse(origin.line, "a lambda cannot be a script", "write it as a def")
    if not origin.lines:
        refuse(
            origin.line,
            "Python has not kept its source",
            "define it in a file or a notebook cell, not through exec(), %%time, -c or stdin",
        )
    tree, twin = _definitions(origin.lines).get((code.co_name, origin.line), (None, None))
    if tree is None or (twin is not None and not _same_code(code, twin)):
        refuse(origin.line, "its file has changed since Python loaded it", "load the file again")
    if isinstance(tree, ast.AsyncFunctionDef):
        refuse(tree.lineno, *_REFUSED[ast.AsyncFunctionDef])
    arguments = tree.args
    if extra := arguments.vararg or arguments.kwarg:
        refuse(extra.lineno, f"*{extra.arg} takes any number of values", "name each parameter")
    parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    assigned = collections.Counter(parameter.arg for parameter in parameters)
    for node, line in _nodes(tree):
        if type(node) in _REFUSED:
            refuse(line, *_REFUSED[type(node)])
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            assigned[node.id] += 1
    return Script(function, origin, tree, assigned)


def _nodes(function: ast.FunctionDef) -> Iterator[tuple[ast.AST, int]]:
    stack: list[tuple[ast.AST, int]] = [(node, node.lineno) for node in reversed(function.body)]
    while stack:
        node, line = stack.pop()
        line = getattr(node, "lineno", line)
        yield node, line
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.comprehension):
            children.remove(node.target)  # it is no local of the function
        stack += [(child, line) for child in reversed(children)]


_Definition = tuple[ast.FunctionDef | ast.AsyncFunctionDef, CodeType | None]


@functools.lru_cache(maxsize=8)
def _definitions(lines: tuple[str, ...]) -> dict[tuple[str, int], _Definition]:
    """A file's functions, by name and first line, each with the code that it compiles to."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    text = "".join(lines)
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
            codes = [compile(text, "", "exec", flags=flags, dont_inherit=True)]
    except (SyntaxError, ValueError):
        return {}
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    twins = {(code.co_name, code.co_firstlineno): code for code in codes}
    found: dict[tuple[str, int], _Definition] = {}
    nodes: list[ast.AST] = [module]
    for node in nodes:
        nodes += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            key = node.name, min(part.lineno for part in [node, *node.decorator_list])
            found[key] = node, twins.get(key)
    return found


def _same_code(ours: CodeType, theirs: CodeType) -> bool:
    """Whether the text is what Python compiled; a nested def can run long after its file's edit.

    Bytecode varies with what surrounds a function, so only names, constants and operators count.
    """
    if any(name.startswith("@py") for name in ours.co_varnames):
        return True  # pytest has rewritten an assert
    left, right = _essence(ours), _essence(theirs)
    return len(left) == len(right) and all(map(_same_part, left, right))


def _essence(code: CodeType) -> list[object]:
    kept = {*dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hasconst, *dis.hascompare}
    return [
        step.argval
        for step in dis.get_instructions(code)
        if step.opcode in kept or step.opname in ("BINARY_OP", "CONTAINS_OP")
    ]


def _same_part(ours: object, theirs: object) -> bool:
    if isinstance(ours, CodeType) and isinstance(theirs, CodeType):
        return _same_code(ours, theirs)
    if isinstance(ours, tuple) and isinstance(theirs, tuple):
        return len(ours) == len(theirs) and all(map(_same_part, ours, theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        # The host may have had another rounding mode when it loaded the file.
        return repr(ours) == repr(theirs) or math.isclose(ours, theirs, abs_tol=1e-300)
    return ours == theirs
