"""Write the C source of `retick._ffi` from the public headers, so that nothing is declared twice.

Usage: generate_ffi.py INCLUDE_DIRECTORY CALLBACKS OUTPUT CHECK

CHECK receives a program that links only if every declared function is defined.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import cffi

COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
CPLUSPLUS = re.compile(r"^#\s*ifdef __cplusplus$.*?^#\s*endif", re.DOTALL | re.MULTILINE)
INCLUDE = re.compile(r'#\s*include\s+"(retick/[\w/]+\.h)')
INTEGER = re.compile(r"#\s*define\s+(RTK_\w+)\s+[(~-]*(?:\d|U?INT\d+_|RTK_)")

# Each argument costs cffi about as much as a small tick, so the commonest call takes only one.
GLUE_DECLARATIONS = "int step_once(rtk_engine *engine);"
GLUE = """
/* The ticks that ran, or else the status, negated. */
static int step_once(rtk_engine *engine)
{
    static const rtk_step_def def = {.size = sizeof def, .ticks = 1};
    uint64_t ran;
    rtk_status status = rtk_engine_step(engine, &def, &ran);
    return status == RTK_OK ? (int)ran : -(int)status;
}
"""


def declarations(include: Path, header: str, seen: set[str]) -> Iterator[str]:
    """Yield the lines of a header and of those it includes, without the preprocessor's part."""
    if header in seen:
        return
    seen.add(header)
    text = COMMENT.sub("", (include / header).read_text(encoding="utf-8")).replace("\\\n", " ")
    for line in CPLUSPLUS.sub("", text).splitlines():
        if included := INCLUDE.match(line):
            yield from declarations(include, included[1], seen)
        elif constant := INTEGER.match(line):
            if not constant[1].endswith("_API"):
                # Only a plain number can be the length of an array.
                value = line.split()[-1] if re.fullmatch(r"\S+ \w+ \d+\s*", line) else "..."
                yield f"#define {constant[1]} {value}"
        elif not line.lstrip().startswith("#"):
            yield line.replace("RTK_API ", "")


def main(include: Path, callbacks: Path, output: Path, check: Path) -> None:
    text = "\n".join(declarations(include, "retick/unstable.h", set()))
    source = "#include <retick/unstable.h>\n"
    functions = re.findall(r"\b(rtk_\w+)\((?!\*)", re.sub(r"typedef [^;{]*;", "", text))
    uses = "".join(f"    used = (void (*)(void)){name};\n" for name in functions)
    check.write_text(f"{source}void (*volatile used)(void);\nint main(void)\n{{\n{uses}}}\n")
    builder = cffi.FFI()
    builder.cdef(text + GLUE_DECLARATIONS + callbacks.read_text(encoding="utf-8"))
    builder.set_source("retick._ffi", source + GLUE)
    builder.emit_c_code(str(output))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
