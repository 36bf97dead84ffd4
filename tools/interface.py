"""Write interface.txt and both references, unless that would take back a promise.

Run it as `python -m tools.interface`, where Retick and its extra `gym` are installed.
"""

import argparse
import enum
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pycparser import CParser, c_ast, c_generator

from retick._config_keys import KEYS
from retick._ffi import ffi, lib
from retick._observers import HOOKS
from retick_cli import _main, _plugin
from tools import describe_c_api, generate_ffi, generate_reference
from tools.generate_reference import ROOT

LISTING = ROOT / "interface.txt"
HEAD = """\
# What later releases keep. `python -m tools.interface` writes this file.
# After each | comes an optional keyword, a choice, or = for a property that can be set.
# _ is a parameter with no name. C layouts are those of 64-bit targets.
"""
# The special methods that users call through syntax.
SYNTAX = re.compile(
    r"__(call|contains|enter|iter|len|[gs]etitem|neg|r?(add|sub|mul|truediv|pow))__"
)
# The flags through which detcheck and bench drive other programs of ours.
OUR_OWN = re.compile(r"rtk-play --(follow|save|separate-memory|stress)|pytest --retick-results")
STANDARD_TYPES = "bool size_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t"


def line(subject: str, options: Iterable[str] = ()) -> str:
    return " | ".join([subject, *options])


def promises(listing: str) -> set[str]:
    lines = (text.split(" | ") for text in listing.splitlines() if text and text[0] != "#")
    return {line(head, each) for head, *rest in lines for each in [(), *zip(rest, strict=True)]}


def broken(old: str, new: str) -> list[str]:
    return sorted(promises(old) - promises(new))


def is_plain(value: object) -> bool:
    return value is None or value == () or type(value) in (bool, int, float, str)


def shown(value: object) -> str:
    if isinstance(value, enum.Enum):
        return value.name
    return repr(value) if is_plain(value) else "..."


def call(name: str, function: Callable[..., object], *, skip: int = 0) -> str:
    """A signature without its annotations, whose text differs between versions of Python."""
    needed, options = [], []
    for each in list(inspect.signature(function).parameters.values())[skip:]:
        default = "" if each.default is each.empty else f"={shown(each.default)}"
        if each.kind is each.KEYWORD_ONLY and default:
            options += [each.name + default] * (each.name[0] != "_")
        else:
            spelling = {"POSITIONAL_ONLY": "_", "VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
            spelling["KEYWORD_ONLY"] = f"{each.name}="
            needed.append(spelling.get(each.kind.name, each.name) + default)
    return line(f"{name}({', '.join(needed)})", options)


def python_class(name: str, cls: Any) -> Iterator[str]:
    yield f"class {name}"
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{key} = {each.value!r}" for key, each in cls.__members__.items())
        return
    if issubclass(cls, Exception):
        bases = (base.__name__ for base in cls.__mro__[1 : cls.__mro__.index(Exception)])
        yield from (f"class {name}({base})" for base in bases)
    members = generate_reference.members_of("", cls)
    has_constructor = members.pop("", None) or hasattr(cls, "__match_args__")
    if has_constructor and not generate_reference.is_result(cls):
        yield call(name, cls)
    for member in sorted(members):
        if member[0] == "_" and not SYNTAX.fullmatch(member):
            continue
        found, title = inspect.getattr_static(cls, member, None), f"{name}.{member}"
        if isinstance(found, classmethod | staticmethod):
            yield call(title, getattr(cls, member))
        elif inspect.isfunction(found):
            yield call(title, found, skip=1)
        else:
            yield line(title, ["="] * (isinstance(found, property) and found.fset is not None))


def python_names() -> Iterator[str]:
    for package in map(importlib.import_module, generate_reference.packages()):
        for name in sorted(package.__all__):
            value, title = getattr(package, name), f"{package.__name__}.{name}"
            if generate_reference.definition_of(value) is None:
                yield title
            elif inspect.isclass(value):
                yield from python_class(title, value)
            else:
                yield call(title, value)


def c_text(node: Any) -> str:
    """A declaration without the names of its parameters, which no caller depends on."""

    def strip(part: Any) -> None:
        for parameter in part.params if isinstance(part, c_ast.ParamList) else ():
            while not isinstance(parameter, c_ast.TypeDecl):
                parameter = parameter.type
            parameter.declname = None
        for child in part:
            strip(child)

    strip(node)
    return str(c_generator.CGenerator().visit(node))


def c_constant(name: str) -> str:
    return name if "_VERSION" in name else f"{name} = {getattr(lib, name)}"


def c_names() -> Iterator[str]:
    lines = list(generate_ffi.declarations(describe_c_api.HEADERS.parent, "retick/retick.h", set()))
    yield from (c_constant(text.split()[1]) for text in lines if text.startswith("#"))
    standard = [f"typedef int {name};" for name in STANDARD_TYPES.split()]
    source = "\n".join([*standard, *(text for text in lines if not text.startswith("#"))])
    for node in CParser().parse(source).ext[len(standard) :]:
        inner = getattr(node.type, "type", node.type)
        if isinstance(inner, c_ast.Enum):
            yield f"enum {inner.name}"
            yield from (c_constant(each.name) for each in inner.values.enumerators)
        elif isinstance(inner, c_ast.Struct) and inner.decls:
            name = f"struct {inner.name}"
            # The library allocates a description, so that alone may grow.
            yield name + f": {ffi.sizeof(name)} bytes" * (inner.name != "rtk_description")
            for field in inner.decls:
                if field.name != "reserved":
                    yield f"{name} at {ffi.offsetof(name, field.name)}: {c_text(field)}"
        else:
            yield c_text(node)


def commands() -> Iterator[str]:
    for name, module in _main.COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        module.add_arguments(parser)
        _plugin.add_argument(name, parser)
        yield f"retick {name}"
        for action in parser._actions:
            value = " VALUE" * (action.nargs != 0)
            for word in [flag + value for flag in action.option_strings] or [action.dest.upper()]:
                yield line(f"retick {name} {word}", map(str, action.choices or ()))


def quoted(pattern: str, files: str) -> list[str]:
    texts = (path.read_text(encoding="utf-8") for path in ROOT.glob(files))
    return sorted({found for text in texts for found in re.findall(pattern, text)})


def surroundings() -> Iterator[str]:
    project, plugin = generate_reference.project()["project"], "packages/retick_pytest/*.py"
    kinds = {
        "rtk-play": quoted(r'"(--[a-z-]+)"', "native/player/*"),
        "pytest": quoted(r'"(--retick-[a-z-]+)"', plugin),
        "fixture": quoted(r"@pytest.fixture.*\ndef (\w+)", plugin),
        "variable": quoted(r'"((?:RETICK|LAIGE)_[A-Z_]+)"', "packages/**/*.py"),
        "program": project["scripts"],
        "extra": project["optional-dependencies"],
        "scene": project["entry-points"]["retick.scenes"],
        "entry points": sorted(
            {"retick.modules", "retick.scenes"} & project["entry-points"].keys()
        ),
        "observer hook": HOOKS,
        "config key": [f"{key.path} as {key.name}" for key in KEYS],
        "plugin symbol": quoted(r'"(retick_plugin)"', "packages/retick/_plugins.py"),
        "retick": quoted(r'"(--[a-z-]+)", action', "packages/retick_cli/_main.py"),
    }
    lines = (f"{kind} {name}" for kind, names in kinds.items() for name in names)
    return (text for text in lines if not OUR_OWN.fullmatch(text))


def listing() -> str:
    sections = {
        "Python": python_names(),
        "C": c_names(),
        "Commands": commands(),
        "Around them": surroundings(),
    }
    return HEAD + "".join(
        "\n".join([f"\n# {title}", *lines, ""]) for title, lines in sections.items()
    )


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.interface", description=__doc__)
    parser.add_argument("--break", dest="force", action="store_true", help="write in any case")
    is_forced, new = parser.parse_args(argv).force, listing()
    if not is_forced and (lost := broken(LISTING.read_text(encoding="utf-8"), new)):
        print("Users may rely on these. Restore them, or pass --break.", *lost, sep="\n  ")
        return 1
    LISTING.write_text(new, encoding="utf-8")
    for reference in (describe_c_api, generate_reference):
        reference.PAGE.write_text(reference.page(), encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
