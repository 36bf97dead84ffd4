"""Where the installed C library, its headers and its sources are."""

import importlib.util
import sys
from pathlib import Path


def c_root() -> Path:
    """Return the directory of `include/`, `lib/`, and the folders of C sources."""
    # In an editable install, what was built lies beside the extension, not beside this file.
    spec = importlib.util.find_spec("retick._ffi")
    if spec is None or spec.origin is None:
        raise ImportError("retick's C core is not built; run tools/setup in the checkout")
    return Path(spec.origin).parent / "_c"


def include_directories() -> tuple[Path, Path]:
    """Return the search paths for `<retick/retick.h>` and for `"ops/ops.h"`."""
    root = c_root()
    return root / "include", root


def library() -> Path:
    """Return the shared library that the extension has loaded."""
    return c_root() / "lib" / ("libretick.dylib" if sys.platform == "darwin" else "libretick.so")
