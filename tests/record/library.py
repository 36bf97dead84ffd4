"""The C readers and writers, with nothing of the Python packages in between."""

import contextlib
import os

from retick._core import text
from retick._ffi import ffi, lib


class Refused(Exception):
    """Its text is the status's name, then the message."""


def check(status, message):
    if status != lib.RTK_OK:
        raise Refused(f"{text(lib.rtk_status_name(status))}: {text(message)}")


def encode(engine):
    size = ffi.new("size_t *")
    with engine._core as pointer:
        engine._core.check(lib.rtk_checkpoint_encode(pointer, ffi.NULL, ffi.NULL, 0, size))
        buffer = ffi.new("char[]", size[0])
        engine._core.check(lib.rtk_checkpoint_encode(pointer, ffi.NULL, buffer, len(buffer), size))
    return bytes(ffi.buffer(buffer))


def start_recording(engine, path, keyframe_ticks=0):
    definition = ffi.new("rtk_recorder_def *", lib.rtk_recorder_def_default())
    definition.path = _kept = ffi.new("char[]", os.fsencode(path))
    definition.keyframe_ticks = keyframe_ticks
    with engine._core as pointer:
        engine._core.check(lib.rtk_recorder_start(pointer, definition))


def hash_of(pointer):
    found = ffi.new("uint64_t *")
    check(lib.rtk_engine_hash(pointer, found), lib.rtk_engine_error(pointer))
    return found[0]


@contextlib.contextmanager
def source(data):
    definition = ffi.new("rtk_load_def *", lib.rtk_load_def_default())
    definition.data = _kept = ffi.from_buffer(data)
    definition.data_size = len(data)
    definition.engine.threads = 1
    yield definition, ffi.new("char[]", lib.RTK_MESSAGE_SIZE)


def load(data):
    """Return the hash of a checkpoint's state."""
    engine = ffi.new("rtk_engine **")
    with source(data) as (definition, message):
        check(lib.rtk_checkpoint_load(definition, engine, ffi.NULL, message, len(message)), message)
    found = hash_of(engine[0])
    lib.rtk_engine_destroy(engine[0])
    return found


def describe(data):
    """Return a log's last complete tick, and what is wrong after it."""
    found = ffi.new("rtk_description **")
    with source(data) as (definition, message):
        check(lib.rtk_file_describe(definition, found, message, len(message)), message)
    answer = found[0].last_tick, text(found[0].damage)
    lib.rtk_description_destroy(found[0])
    return answer


@contextlib.contextmanager
def player(data, verify=True):
    created = ffi.new("rtk_player **")
    with source(data) as (definition, message):
        check(lib.rtk_player_create(definition, verify, created, message, len(message)), message)
        try:
            yield created[0]
        finally:
            lib.rtk_player_destroy(created[0])


def play(data, *, verify=True, seek=None):
    """Return the hash at the end of a log, or at the tick `seek`."""
    with player(data, verify) as opened:
        if seek is None:
            status = lib.rtk_player_step(opened, 2**63, ffi.NULL, ffi.NULL)
        else:
            status = lib.rtk_player_seek(opened, seek)
        found = hash_of(lib.rtk_player_engine(opened))
        check(status, lib.rtk_player_error(opened))
        return found
