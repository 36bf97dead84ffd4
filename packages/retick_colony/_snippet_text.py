"""A CellModeller rate snippet as text: the little preprocessing that it needs, and its parse."""

import re
from dataclasses import dataclass
from typing import Any, NoReturn

from pycparser import CParser, c_parser

from retick_colony._errors import LegacyCompatibilityError

_TYPES = "typedef int bool, uint, uchar, size_t; typedef float half, float2, float3, float4;"
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DEFINE = re.compile(r"\s*#\s*define\s+([A-Za-z_]\w*)(?:\s+(.*))?")
_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_BUILT_IN = {"true": "1", "false": "0", "__constant": "const", "__private": "", "__global": ""}
_LONGEST_LINE = 100_000


@dataclass(frozen=True)
class Snippet:
    """`name` is that of the model's function which returned `text`."""

    name: str
    text: str

    def place(self, line: int) -> str:
        lines = self.text.split("\n")
        line = min(max(line, 1), len(lines))
        return f"line {line} of {self.name}(): {lines[line - 1].strip()}"

    def refuse(self, line: int, problem: str, fix: str) -> NoReturn:
        where, _, source = self.place(line).partition(": ")
        raise LegacyCompatibilityError(f"{where}: {problem}; {fix}\n    {source}") from None

    def parse(self) -> Any:
        """The snippet as a compound statement, whose lines are the snippet's own."""
        lines = self._preprocess()
        try:
            return _parse(lines)
        except c_parser.ParseError as error:
            found = re.match(r"[^:]*:(\d+)", str(error))
            line = int(found[1]) if found else _first_bad_line(lines)
            while line > 1 and (line > len(lines) or not lines[line - 1].strip()):
                line -= 1
            self.refuse(line, "this is not valid C", "look here and at the end of the line before")
        except RecursionError:
            self.refuse(1, "the snippet is nested too deeply", "split its longest expression")

    def _preprocess(self) -> list[str]:
        text = _COMMENT.sub(lambda found: " " + "\n" * found[0].count("\n"), self.text)
        macros = dict(_BUILT_IN)
        lines: list[str] = []

        def expand(source: str, hidden: frozenset[str] = frozenset()) -> str:
            def word(found: re.Match[str]) -> str:
                name = found[0]
                known = name in macros and name not in hidden
                return expand(macros[name], hidden | {name}) if known else name

            if len(expanded := _WORD.sub(word, source)) > _LONGEST_LINE:
                self.refuse(len(lines) + 1, "this line is too long", "split it")
            return expanded

        depth = 0
        for number, line in enumerate(text.replace("\r", " ").split("\n"), 1):
            if defined := _DEFINE.fullmatch(line):
                macros[defined[1]], line = defined[2] or "", ""
            elif re.match(r"\s*#\s*pragma\b", line):
                line = ""
            elif "#" in line:
                fix = "use `#define NAME value`, or build the text in Python"
                self.refuse(number, "this preprocessor line is not supported", fix)
            lines.append(line := expand(line))
            for brace in re.findall("[{}]", line):
                if (depth := depth + (1 if brace == "{" else -1)) < 0:
                    self.refuse(number, "this } closes nothing", "remove it")
        return lines


def _parse(lines: list[str]) -> Any:
    source = "\n".join([f"{_TYPES} void rates(void) {{", "#line 1", *lines, "}"])
    return CParser().parse(source, "snippet").ext[-1].body


def _first_bad_line(lines: list[str]) -> int:
    """For an error without a place: the line after the longest start that is valid by itself."""
    for count in range(len(lines) - 1, 0, -1):
        start = "".join(lines[:count])
        try:
            _parse([*lines[:count], "}" * (start.count("{") - start.count("}"))])
        except c_parser.ParseError:
            continue
        return count + 1
    return 1
