"""A model, packed to travel to a machine that shares no disk with this one."""

import ast
import hashlib
import io
import os
import pickle
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import FunctionType

from retick import RetickError
from retick._files import FilePath, path_bytes
from retick._source import Origin
from retick._writing import write_whole
from retick_runner._fingerprint import annotation_names, fingerprint
from retick_runner._models import Build, Model, open_model


@dataclass(frozen=True)
class Parcel:
    """A model's file with the modules beside it that it imports, or else a pickled function."""

    name: str
    sha256: str
    """Of the file; for a function, of its code and all that it refers to."""
    files: Mapping[str, bytes]
    pickled: bytes | None
    check: str
    """The digest of what is sent."""
    plugins: tuple[bytes, ...] = ()

    @property
    def identity(self) -> str:
        """Equal for two parcels, even from different processes, if they hold the same model."""
        own = self.check if self.pickled is None else self.sha256
        return own + "".join(hashlib.sha256(plugin).hexdigest() for plugin in self.plugins)


def pack(model: str | os.PathLike[str] | Build) -> tuple[Parcel, Model]:
    opened = open_model(model)
    if callable(model):
        sha256 = fingerprint((model, opened.config, opened.resume))
        data = _pickled(replace(opened, file=None, sha256=sha256))
        return Parcel(opened.name, sha256, {}, data, _check({}, data)), opened
    assert opened.file is not None and opened.sha256 is not None
    file = Path(opened.file)
    files = {file.name: file.read_bytes()}
    # A scene's neighbours are installed, and so is anything else that it imports.
    if os.path.isfile(model):
        _add_imports(file.parent, files[file.name], files)
    return Parcel(file.name, opened.sha256, files, None, _check(files, None)), opened


def with_plugins(parcel: Parcel, paths: Iterable[FilePath]) -> Parcel:
    if isinstance(paths, str | bytes | os.PathLike):
        raise RetickError(f"plugins is {paths!r}; give a list of paths")
    plugins = []
    for name in (os.fsdecode(path_bytes(path)) for path in paths):
        if not os.path.isfile(name) or not os.access(name, os.R_OK):
            raise RetickError(f"there is no plugin {name!r}; give its path", code="io_error")
        plugins.append(Path(name).read_bytes())
    return replace(parcel, plugins=tuple(plugins))


def plugin_files(parcel: Parcel, folder: str) -> list[str]:
    """Each has one name for good, since a process keeps every library that it has loaded."""
    paths = []
    for plugin in parcel.plugins:
        paths.append(os.path.join(folder, f"plugin-{hashlib.sha256(plugin).hexdigest()}.so"))
        if not os.path.exists(paths[-1]):
            write_whole(paths[-1], [plugin])
    return paths


@contextmanager
def unpacked(parcel: Parcel) -> Iterator[tuple[str, str]]:
    """Check a parcel, and give the folder that holds its files for the block, and its model's."""
    if _check(parcel.files, parcel.pickled) != parcel.check:
        raise RetickError(f"{parcel.name} did not arrive whole: its digest differs; run it again")
    with tempfile.TemporaryDirectory(prefix="retick-") as folder:
        write_files(parcel, Path(folder, "model"))
        yield folder, os.path.join(folder, "model", parcel.name)


def opened(parcel: Parcel, file: str) -> Model:
    """Run the module of a parcel that is `unpacked`, unless its digest is wrong."""
    if parcel.pickled is None:
        return open_model(file, sha256=parcel.sha256)
    model: Model = pickle.loads(parcel.pickled)
    return model


def write_files(parcel: Parcel, folder: Path) -> None:
    for name, data in parcel.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _check(files: Mapping[str, bytes], pickled: bytes | None) -> str:
    parts = [(name, hashlib.sha256(files[name]).hexdigest()) for name in sorted(files)]
    return hashlib.sha256(ascii(parts).encode() + (pickled or b"")).hexdigest()


def _add_imports(folder: Path, source: bytes, files: dict[str, bytes]) -> None:
    names = set()
    with suppress(SyntaxError, ValueError):  # It is reported if the model really imports it.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module.partition(".")[0])
    for name in sorted(names):
        for path in [*folder.glob(f"{name}.py"), *sorted(folder.glob(f"{name}/**/*.py"))]:
            if (relative := path.relative_to(folder).as_posix()) not in files:
                files[relative] = path.read_bytes()
                _add_imports(folder, files[relative], files)


def _pickled(model: Model) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> object:
            if isinstance(value, Origin):
                # It holds a notebook's whole namespace, of which it needs a few names.
                names = {name: value.globals[name] for name in annotation_names(value)}
                return object.__new__, (Origin,), {**vars(value), "globals": names}
            return super().reducer_override(value)

    # The function's own module may exist on this machine alone.
    home = (
        sys.modules.get(model.build.__module__) if isinstance(model.build, FunctionType) else None
    )
    is_new = home is not None and home.__name__ not in cloudpickle.list_registry_pickle_by_value()
    if is_new:
        cloudpickle.register_pickle_by_value(home)
    try:
        Pickler(output := io.BytesIO()).dump(model)
    except Exception as error:
        raise RetickError(
            f"{model.name} cannot be sent to workers, since it uses something that cannot be "
            f"pickled ({error}); make that inside the function, or put the model in a file"
        ) from error
    finally:
        if is_new:
            cloudpickle.unregister_pickle_by_value(home)
    return output.getvalue()
