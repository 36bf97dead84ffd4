"""Print the options that build a C host or a plugin against this installation."""

import json
import os
import shlex
from argparse import ArgumentParser, Namespace

from retick_cli._exits import OK, Refusal


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--cflags", action="store_true", help="for the compiler")
    add("--libs", action="store_true", help="for the linker; the program finds the library here")
    add("--static", action="store_true", help="with --libs: link the library into the program")
    add("--cmake-dir", action="store_true", help="the retick_DIR for CMake's find_package(retick)")
    add("--version", action="store_true", help="the library's version")
    add("--json", action="store_true", help="print all of these as JSON")


def execute(arguments: Namespace) -> int:
    from retick import _paths
    from retick._core import text
    from retick._ffi import lib
    from retick.native import HOST_FLAGS

    folder = _paths.library().parent
    shared = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lretick"]
    static = [os.fspath(folder / "libretick.a"), "-pthread", "-lm"]
    answers = {
        "cflags": [f"-I{_paths.include_directories()[0]}", *HOST_FLAGS],
        "libs": static if arguments.static else shared,
        "cmake_dir": [os.fspath(folder / "cmake" / "retick")],
        "version": [text(lib.rtk_version())],
    }
    wanted = [word for key, words in answers.items() if getattr(arguments, key) for word in words]
    if arguments.json:
        single = {key: answers[key][0] for key in ("cmake_dir", "version")}
        print(json.dumps(answers | single))
    elif not wanted:
        raise Refusal("give an option, as in: cc host.c $(retick config --cflags --libs)")
    else:
        print(shlex.join(wanted) if arguments.cflags or arguments.libs else " ".join(wanted))
    return OK
