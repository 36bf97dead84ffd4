"""Reads and writes both formats from docs/formats.md alone, with msgpack and xxhash."""

import struct

import msgpack
from xxhash import xxh3_64_intdigest

HEADER, PROVENANCE, PROGRAM, STATE, DATA, COMMAND, CHANGE, TICK, FAILURE, INDEX, END = range(11)
REPLACEMENT, ATTACHMENT = 11, 96
FREE_LIST, COMPONENTS, STORE = range(3)
SCALAR_SIZES = {1: 1, 2: 4, 3: 4, 4: 8, 5: 8, 6: 4, 7: 4, 8: 8, 9: 8}
STORE_KEYS = {2: [], 3: ["player"], 4: ["target", "stamp"], 5: [], 6: []}


class Raw(bytes):
    """A body that is packed already."""


def walk(data):
    """Yield each record's offset, kind and decoded body, and check its checksum."""
    unpacker = msgpack.Unpacker()
    unpacker.feed(data)
    offset = 0
    for kind, body, checksum in unpacker:
        end = unpacker.tell()
        assert checksum == (xxh3_64_intdigest(data[offset : end - 9]) + offset) % 2**64
        yield offset, kind, bytearray(body) if kind in (DATA, ATTACHMENT) else msgpack.unpackb(body)
        offset = end
    assert offset == len(data)


def read(data):
    return [[kind, body] for _, kind, body in walk(data)]


def wide(number):
    return b"\xcf" + struct.pack(">Q", number)


def frame(offset, kind, body):
    packed = body if kind in (DATA, ATTACHMENT) or isinstance(body, Raw) else msgpack.packb(body)
    start = b"\x93" + msgpack.packb(kind) + msgpack.packb(bytes(packed))
    return start + wide((xxh3_64_intdigest(start) + offset) % 2**64)


def write(records, *, index=None):
    """Frame the records. A log gets a new index, which `index(entries, offset)` may change."""
    data, keyframes = b"", []
    for kind, body in records:
        if kind == STATE and isinstance(body, dict):
            keyframes.append([body.get("tick"), len(data)])
        if kind == END:
            root = len(data)
            data += frame(root, INDEX, index(keyframes, root) if index else keyframes)
            numbers = b"".join(map(wide, [root, *body[1:5]]))
            body = Raw(b"\x96" + numbers + msgpack.packb(body[5]))
        if kind != INDEX:
            data += frame(len(data), kind, body)
    return data


def bodies(records, kind):
    return [body for found, body in records if found == kind]


def columns(records, keyframe=0):
    """Map "Types:column" to a writable view of it, in a state that fits one data record."""
    types = bodies(records, PROGRAM)[0]["types"]
    rest, found = memoryview(bodies(records, DATA)[keyframe]), {}
    for role, ranks, rows in bodies(records, STATE)[keyframe]["tables"]:
        members = [types[rank] for rank in ranks]
        keys = STORE_KEYS[members[0]["kind"]] if role == STORE else ["id"]
        sizes = [(key, 8) for key in keys]
        for member in members:
            for name, scalar, width, length, _ in member["fields"]:
                for lane in range(width):
                    column = f"{name}{lane if width > 1 else ''}"
                    sizes.append((column, SCALAR_SIZES[scalar] * length))
        table = "free" if role == FREE_LIST else "+".join(member["name"] for member in members)
        for name, size in sizes:
            found[f"{table}:{name}"], rest = rest[: size * rows], rest[size * rows :]
    assert len(rest) == 0
    return found
