"""Write the C source of `retick._ffi` from the public headers, so that nothing is declared twice.

Usage: generate_ffi.py INCLUDE_DIRECTORY CALLBACKS OUTPUT
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import cffi

COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
CPLUSPLUS = re.compile(r"^#\s*ifdef __cplusplus$.*?^#\s*endif", re.DOTALL | re.MULTILINE)
INCLUDE = re.compile(r'#\s*include\s+(?:<retick/|"(?:retick/)?)(\w+\.h)')
INTEGER = re.compile(r"#\s*define\s+(RTK_\w+)\s+[(~-]*(?:\d|U?INT\d+_|RTK_)")


def declarations(header: Path, seen: set[Path]) -> Iterator[str]:
    """Yield the lines of a header and of those it includes, without the preprocessor's part."""
    if header in seen:
        return
    seen.add(header)
    text = COMMENT.sub("", header.read_text(encoding="utf-8")).replace("\\\n", " ")
    for line in CPLUSPLUS.sub("", text).splitlines():
        if included := INCLUDE.match(line):
            yield from declarations(header.parent / included[1], seen)
        elif constant := INTEGER.match(line):
            if constant[1] != "RTK_API":
                yield f"#define {constant[1]} ..."
        elif not line.lstrip().startswith("#"):
            yield line.replace("RTK_API ", "")


def main(include: Path, callbacks: Path, output: Path) -> None:
    text = "\n".join(declarations(include / "retick" / "retick.h", set()))
    # Weak, so that a header can be shared before its functions exist. A test checks the exports.
    functions = re.findall(r"\b(rtk_\w+)\((?!\*)", text)
    source = "#include <retick/retick.h>\n" + "".join(f"#pragma weak {f}\n" for f in functions)
    builder = cffi.FFI()
    builder.cdef(text + "\n" + callbacks.read_text(encoding="utf-8"))
    builder.set_source("retick._ffi", source)
    builder.emit_c_code(str(output))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
