"""The text of docs/c-reference.md, from the headers that <retick/retick.h> includes."""

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "c-reference.md"
HEADERS = ROOT / "native" / "include" / "retick"
# In the order of reading. Any other header follows them.
FIRST = "retick base engine checkpoint values kernel loop log rollback program world reflect"

SCAFFOLDING = re.compile(
    r"^#ifndef RETICK_\w+_H\n#define \w+\n|^#include [^\n]*\n|^#if(?!ndef RETICK_).*?^#endif\n"
    r"|^#endif\n\Z",
    re.MULTILINE | re.DOTALL,
)

OPENING = """\
# C reference

`python -m tools.interface` writes this page from the headers. [Embedding in C](embedding-c.md) is
the guide. What `<retick/unstable.h>` adds is not here, since any release may change it.
"""


def headers() -> list[Path]:
    first = [HEADERS / f"{name}.h" for name in FIRST.split()]
    return first + sorted(set(HEADERS.glob("*.h")) - {*first, HEADERS / "unstable.h"})


def prose(lines: list[str]) -> str:
    """A comment as Markdown, with C names in code spans."""

    def marked(line: str) -> str:
        name = r"`[^`]*`|(<?\b(?:(?:rtk|RTK)_\w+(?:\.\w+)?(?:\(\))?|retick/\w+\.h>))"
        return re.sub(name, lambda found: f"`{found[1]}`" if found[1] else found[0], line)

    text = (line.removeprefix("///").removeprefix(" ") for line in lines)
    return "\n".join(line if line.startswith("    ") else marked(line) for line in text)


def entries(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each comment at the margin, with the declarations up to the next comment or blank line."""
    comment: list[str] = []
    code: list[str] = []
    depth = 0
    for line in [*SCAFFOLDING.sub("", text).splitlines(), ""]:
        is_comment = line.startswith("///")
        if depth == 0 and ((not line and (comment or code)) or (is_comment and code)):
            yield comment, code
            comment, code = [], []
        if is_comment:
            comment.append(line)
        elif line or depth:
            code.append(line.removeprefix("RTK_API "))
            depth += line.split("//")[0].count("{") - line.split("//")[0].count("}")


def dedented(code: list[str]) -> Iterator[str]:
    """Keep a function's wrapped parameters under the first, now that RTK_API is gone."""
    column = None
    for line in code:
        yield line if column is None else " " * column + line.lstrip()
        if column is None and re.match(r"\w[^;{]*\(.*,$", line):
            column = line.index("(") + 1
        elif ";" in line:
            column = None


def page() -> str:
    index, sections = ["| Header | Holds |", "|---|---|"], []
    for header in headers():
        (introduction, _), *rest = entries(header.read_text(encoding="utf-8"))
        summary = re.split(r"(?<=\.)\s", prose(introduction))[0].replace("\n", " ")
        index.append(f"| [{header.name}](#{header.stem}h) | {summary} |")
        sections += [f"## {header.name}", prose(introduction)]
        for comment, code in rest:
            block = "\n".join(["```c", *dedented(code), "```"]) if code else ""
            sections.append("\n".join(filter(None, [block, prose(comment)])))
    return "\n\n".join([OPENING.strip(), "\n".join(index), *sections]) + "\n"
