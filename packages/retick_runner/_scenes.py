"""The installed scenes: modules named in the entry-point group `retick.scenes`."""

import difflib
import importlib.metadata
import importlib.util
from pathlib import Path

from retick import RetickError


def scene_modules() -> dict[str, str]:
    """Return each scene's module by the scene's name, in order of name."""
    points = importlib.metadata.entry_points(group="retick.scenes")
    return dict(sorted((point.name, point.module) for point in points))


def scene_file(name: str) -> Path:
    """Return a scene's source file, without running it."""
    modules = scene_modules()
    if name not in modules:
        raise RetickError(f"there is no scene {name!r}; {scene_hint(name)}")
    spec = importlib.util.find_spec(modules[name])
    if spec is None or spec.origin is None:
        raise RetickError(
            f"the scene {name!r} names the module {modules[name]}, which is missing; "
            "install its package again",
            code="io_error",
        )
    return Path(spec.origin)


def scene_hint(name: str) -> str:
    names = list(scene_modules())
    close = difflib.get_close_matches(name, names, n=1)
    return (
        f"did you mean the scene {close[0]!r}?" if close else f"the scenes are {', '.join(names)}"
    )
