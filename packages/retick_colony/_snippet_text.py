"""A CellModeller rate snippet as text: the little preprocessing that it needs, and its parse."""

import bisect
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from pycparser import CParser, c_parser

from retick._errors import printable
from retick._reading import nesting, plain
from retick_colony._errors import LegacyCompatibilityError

_TYPES = "typedef int bool, uint, uchar, size_t; typedef float half, float2, float3, float4;"
_COMMENT = re.compile(r"/\*.*?(?:\*/|(\Z))|//[^\n]*", re.DOTALL)
_DEFINE = re.compile(r"\s*#\s*define\s+([A-Za-z_]\w*)(?:\s+(.*))?")
_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_BUILT_IN = {"true": "1", "false": "0", "__constant": "const", "__private": "", "__global": ""}
_HUGE_TOKEN = re.compile(r"(?<![\w.])[\w.]{1001}")  # the lexer's time is its length squared
_PLACE = re.compile(r"[^:]*:(\d+)")
_LONGEST, _DEEPEST = 2**18, 63


@dataclass(frozen=True)
class Snippet:
    """`name` is that of the model's function which returned `text`."""

    name: str
    text: str

    @cached_property
    def _lines(self) -> list[str]:
        return plain(self.text[: _LONGEST + 1]).split("\n")

    def place(self, line: int) -> str:
        line = min(max(line, 1), len(self._lines))
        source = self._lines[line - 1].strip()[:200].expandtabs(4)
        return f"line {line} of {self.name}(): {printable(source)}"

    def refuse(self, line: int, problem: str, fix: str) -> NoReturn:
        where, _, source = self.place(line).partition(": ")
        raise LegacyCompatibilityError(f"{where}: {problem}; {fix}\n    {source}") from None

    def parse(self) -> Any:
        """The snippet as a compound statement, whose lines are the snippet's own."""
        try:
            lines = self._preprocess()
            if nesting("".join(lines).encode(errors="replace")) > _DEEPEST:
                self.refuse(1, f"brackets are nested more than {_DEEPEST} deep", "use variables")
            return _parse(lines)
        except c_parser.ParseError as error:
            found = _PLACE.match(str(error))
            line = int(found[1]) if found else _first_bad_line(lines)
            while line > 1 and (line > len(lines) or not lines[line - 1].strip()):
                line -= 1
            self.refuse(line, "this is not valid C", "look here and at the end of the line before")
        except RecursionError:
            self.refuse(1, "the snippet is nested too deeply", "split its longest expression")

    def _preprocess(self) -> list[str]:
        def blank(comment: re.Match[str]) -> str:
            if comment[1] is not None:
                line = comment.string.count("\n", 0, comment.start()) + 1
                self.refuse(line, "this comment has no end", "close it with */")
            return " " + "\n" * comment[0].count("\n")

        too_long = f"the snippet is too long: over {_LONGEST:,} characters, with its macros"
        if (room := _LONGEST - len(self.text)) < 0:
            self.refuse(1, too_long, "shorten it with a loop")
        if "\0" in self.text:
            self.refuse(1, "it has NULs, as UTF-16 has when read as UTF-8", "save it as UTF-8")
        text = _COMMENT.sub(blank, plain(self.text).replace("\xa0", " "))
        macros = dict(_BUILT_IN)
        lines: list[str] = []

        def expand(source: str, hidden: frozenset[str] = frozenset()) -> str:
            def word(found: re.Match[str]) -> str:
                nonlocal room
                if (name := found[0]) not in macros or name in hidden:
                    return name
                if (room := room - len(macros[name])) < 0:
                    self.refuse(len(lines) + 1, too_long, "use variables")
                return expand(macros[name], hidden | {name})

            return _WORD.sub(word, source)

        depth = 0
        for number, line in enumerate(text.split("\n"), 1):
            if defined := _DEFINE.fullmatch(line):
                macros[defined[1]], line = defined[2] or "", ""
            elif re.match(r"\s*#\s*pragma\b", line):
                line = ""
            elif "#" in line:
                fix = "use `#define NAME value`, or build the text in Python"
                self.refuse(number, "this preprocessor line is not supported", fix)
            lines.append(line := expand(line))
            if _HUGE_TOKEN.search(line):
                self.refuse(number, "a name or a number has over 1,000 characters", "shorten it")
            for brace in re.findall("[{}]", line):
                if (depth := depth + (1 if brace == "{" else -1)) < 0:
                    self.refuse(number, "this } closes nothing", "remove it")
        return lines


def _parse(lines: list[str]) -> Any:
    source = "\n".join([f"{_TYPES} void rates(void) {{", "#line 1", *lines, "}"])
    return CParser().parse(source, "snippet").ext[-1].body


def _first_bad_line(lines: list[str]) -> int:
    """For an error without a place: the first line that the parser does not get beyond."""

    def fails_within(count: int) -> bool:
        try:
            _parse([*lines[:count], "@"])  # an error that has a place, if it is reached
        except c_parser.ParseError as error:
            return not _PLACE.match(str(error))
        return False

    return bisect.bisect_left(range(len(lines)), True, key=fails_within)
