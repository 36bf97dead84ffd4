"""Checkpoints: an engine's program and state, in a file or in bytes."""

from collections.abc import Mapping

from retick import Engine, RetickError
from retick._arguments import explains_misuse, shown
from retick._backends import Backend
from retick._core import Options
from retick._ffi import ffi, lib
from retick._files import FilePath, Source, encode, path_bytes
from retick_checkpoint._description import taken
from retick_checkpoint._provenance import Notes, origin_in


@explains_misuse()
def save(engine: Engine, path: FilePath, *, provenance: Mapping[str, str] | None = None) -> None:
    """Seal the program and write a checkpoint. Whatever happens, the file at `path` is whole.

    `provenance` adds notes of your own to ours.
    """
    save_attached(engine, path, b"", provenance)


def save_attached(
    engine: Engine, path: FilePath, attachment: bytes, provenance: Mapping[str, str] | None = None
) -> None:
    """As `save`, with bytes that are no part of the world, such as a controller's state."""
    name = path_bytes(path)
    with checked_engine(engine)._core as pointer:
        notes, data = Notes(engine, provenance), ffi.from_buffer(attachment)
        status = lib.rtk_checkpoint_save_attached(pointer, notes.struct, data, len(data), name)
        engine._core.check(status)


def read_attachment(path: FilePath) -> bytes:
    """What `save_attached` was given; nothing for any other checkpoint."""
    source, size = Source(path=path), ffi.new("size_t *")
    source.read(lib.rtk_checkpoint_read_attachment, ffi.NULL, 0, size)
    data = bytearray(size[0])
    source.read(lib.rtk_checkpoint_read_attachment, ffi.from_buffer(data), len(data), size)
    return bytes(data)


@explains_misuse()
def dumps(engine: Engine, *, provenance: Mapping[str, str] | None = None) -> bytes:
    """Return the bytes that `save` would write."""
    with checked_engine(engine)._core:
        notes = Notes(engine, provenance)
        return bytes(encode(engine._core, notes.struct))


@explains_misuse()
def load(
    path: FilePath,
    *,
    backend: str = "auto",
    threads: int | None = None,
    isa: str | None = None,
    memory_limit: int | None = None,
) -> Engine:
    """Make an engine from a checkpoint, which needs no model.

    It knows classes by their declared names, and has its own in `world.types`. If it has host
    systems, it can be read but not stepped: see `restore`. `memory_limit` is the most bytes that
    the file may claim, by default 1 GiB more than eight times its size.
    """
    options = Options(threads, isa)
    return _load(Source(path=path, options=options, memory_limit=memory_limit), backend, options)


@explains_misuse()
def loads(
    data: bytes | bytearray | memoryview,
    *,
    backend: str = "auto",
    threads: int | None = None,
    isa: str | None = None,
    memory_limit: int | None = None,
) -> Engine:
    """As `load`, from what `dumps` returned."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise RetickError(f"loads() got {shown(data)}; give bytes, or give a path to load()")
    options = Options(threads, isa)
    whole = data.tobytes() if isinstance(data, memoryview) and not data.c_contiguous else data
    return _load(Source(data=whole, options=options, memory_limit=memory_limit), backend, options)


@explains_misuse()
def restore(engine: Engine, path: FilePath, *, memory_limit: int | None = None) -> None:
    """Put a checkpoint's state into an engine that you built with the same program.

    That is how a world gets the code of its host systems back.
    """
    checked_engine(engine)
    with load(path, backend="interp", threads=1, memory_limit=memory_limit) as saved:
        if saved.program_digest != engine.program_digest:
            raise RetickError(
                f"{path} holds the program {saved.program_digest:016x}, but the engine's is "
                f"{engine.program_digest:016x}; build it with the types, systems and settings "
                "that were saved, which `retick inspect` lists"
            )
        with engine._core as target, saved._core as source:
            engine._core.check(lib.rtk_engine_copy_state(target, source))
        engine._origin = engine._origin or saved._origin


def checked_engine(engine: object) -> Engine:
    if not isinstance(engine, Engine):
        raise RetickError(f"engine is {shown(engine)}; give an rt.Engine")
    return engine


def _load(source: Source, backend: str, options: Options) -> Engine:
    chosen = Backend(backend)
    created, described = ffi.new("rtk_engine **"), ffi.new("rtk_description **")
    source.read(lib.rtk_checkpoint_load, created, described)
    try:
        engine = Engine._adopt(created[0], chosen, options)
    finally:
        provenance = taken(described[0]).provenance
    engine._origin = origin_in(provenance)
    return engine
