"""C text with the library's headers written into it."""

import re
from pathlib import Path

from retick import _paths

_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)


def with_includes(source: str) -> str:
    """Put each header in place of its first `#include "…"`. The public ones stay included."""
    root = _paths.c_root()
    seen: set[Path] = set()

    def expand(text: str, folder: Path) -> str:
        def contents(found: re.Match[str]) -> str:
            if found[1].startswith("retick/"):
                return found[0]
            path = (root if "/" in found[1] else folder) / found[1]
            if path in seen:
                return ""
            seen.add(path)
            return expand(path.read_text(encoding="utf-8"), path.parent)

        return _INCLUDE.sub(contents, text)

    return expand(source, root)
