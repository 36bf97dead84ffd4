"""Follows a page from top to bottom in the working folder. docs/contributing.md has the marks."""

import argparse
import importlib.util
import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import pytest

import retick as rt
from retick_cli import main
from tests.manual import pages

CODE = ("python", "c", "sh")
DATA = {"json": json.loads, "toml": tomllib.loads, "yaml": str, "text": str}


def faults(blocks):
    """Why some example would go unrun without a reason, or could not run."""
    for at, block in enumerate(blocks):
        later = [c for each in blocks[at:] for c in each.commands if not each.mark("not run", c)]
        if block.language not in (*CODE, *DATA):
            yield f"{block.place}: fence it, as one of {', '.join([*CODE, *DATA])}"
        for verb, scope, value in block.marks:
            if verb != "output" and not value:
                yield f"{block.place}: the mark '{verb}' says nothing"
            if scope and not any(scope in command for command in block.commands):
                yield f"{block.place}: no command has '{scope}'"
        if block.language in CODE and not block.mark("not run"):
            for name in block.mark("file"):
                if not any(name in command.split() for command in later):
                    yield f"{block.place}: no later command uses {name}"
            if block.language == "c" and not block.mark("file"):
                yield f"{block.place}: give it a file for a later command to build"
        if block.language == "text" and re.search(r"^(\$|retick|pip|cc) ", block.text, re.M):
            yield f"{block.place}: a command belongs in a block of sh"
        try:
            if block.language == "python":
                compile(block.text, block.place, "exec")
            DATA.get(block.language, str)(block.text)
        except (SyntaxError, ValueError) as error:
            yield f"{block.place}: {error}"
        for command in block.commands:
            if block.mark("not run", command) and not parses(command):
                yield f"{block.place}: retick refuses '{command}'"


def own_arguments(command):
    """What `retick` is given, if the command is that alone and needs no shell."""
    program, *rest = shlex.split(command)
    is_plain = not re.search(r"[|$*<>&]", re.sub(r"'.*?'", "", command))
    known = {"retick": rest, "tools/retick": rest, "detcheck": ["detcheck", *rest]}
    return known.get(program) if is_plain else None


def parses(command):
    class Parsed(Exception):
        pass

    def parse_only(parser, *arguments, **options):
        found = parse(parser, *arguments, **options)
        if parser.prog == "retick" and not found[1]:
            raise Parsed
        return found

    parse, arguments = argparse.ArgumentParser.parse_known_args, own_arguments(command)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(argparse.ArgumentParser, "parse_known_args", parse_only)
        try:
            return arguments is None or main(arguments) == 0
        except Parsed:
            return True


def require(need):
    if need == "opencl":
        try:
            rt.Engine(backend="opencl").shutdown()
        except rt.RetickError as error:
            (pytest.fail if os.environ.get("RETICK_REQUIRE_OPENCL") else pytest.skip)(str(error))
    elif not (shutil.which(need) or importlib.util.find_spec(need)):
        pytest.skip(f"the rest of the page needs {need}")


def follow(page, request):
    found = list(faults(blocks := pages.blocks(page)))
    assert not found, "\n".join(found)
    reader = Reader(request)
    for block in blocks:
        reader.follow(block)


class Reader:
    def __init__(self, request):
        self.fixture = request.getfixturevalue
        self.capture, patch = self.fixture("capfd"), self.fixture("monkeypatch")
        self.sources = self.fixture("tmp_path_factory").mktemp("examples")
        self.module, self.shown = ModuleType("example"), ""
        patch.setitem(sys.modules, "example", self.module)
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.chdir(self.fixture("tmp_path"))

    def follow(self, block):
        for need in " ".join(block.mark("needs")).split():
            require(need)
        if block.mark("not run"):
            return
        if block.mark("output"):
            pattern = ".*?".join(map(re.escape, block.text.strip().split("…")))
            assert re.search(pattern, self.shown, re.DOTALL), f"{block.place}: got\n{self.shown}"
        elif block.mark("file"):
            with open(block.mark("file")[0], "a", encoding="utf-8") as file:
                file.write(block.text)
        elif block.language == "python":
            self.run_python(block)
            self.shown = "".join(self.capture.readouterr())
        elif block.language == "sh":
            wanted = (each for each in block.commands if not block.mark("not run", each))
            self.shown = "".join(self.run_command(block, each) for each in wanted)

    def run_python(self, block):
        # The compiler of scripts reads their source from a file.
        path = self.sources / f"{block.place.replace(':', '-')}.py"
        path.write_text(block.text, encoding="utf-8")
        names = vars(self.module)
        exec(compile(block.text, path, "exec"), names)
        for test in map(names.get, re.findall(r"^def (test_\w+)", block.text, re.M)):
            test(*map(self.fixture, inspect.signature(test).parameters))

    def run_command(self, block, command):
        whole = " ".join([command, *block.mark("adding", command)])
        if (arguments := own_arguments(whole)) is not None:
            code = main(arguments)
        else:
            code = subprocess.run(whole, shell=True, stdin=subprocess.DEVNULL).returncode
        shown = "".join(self.capture.readouterr())
        expected = int("".join(block.mark("exits", command)) or 0)
        assert code == expected, f"{block.place}: '{whole}' exited with {code}\n{shown}"
        return shown
