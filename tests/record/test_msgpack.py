"""Files that another MessagePack library has rewritten, in each form that the format allows."""

import io
import struct

import msgpack
import pytest
from xxhash import xxh3_64_intdigest

from tests.record import files, library


def head(first_tag, widths, number, least, bits=lambda width: 8 * width):
    fitting = [each for each in widths if number >> bits(each) == 0]
    width = next((each for each in fitting if each >= least), fitting[-1])
    return bytes([first_tag + widths.index(width)]) + number.to_bytes(width, "big")


def pack(value, least, signed):
    """Gives every number and length at least `least` bytes."""

    def packed(items):
        return b"".join(pack(item, least, signed) for item in items)

    match value:
        case bool() | None | float():
            return msgpack.packb(value, use_single_float=signed)
        case int() if signed and value < 2**63:
            return head(0xD0, [1, 2, 4, 8], value, least, lambda width: 8 * width - 1)
        case int():
            return head(0xCC, [1, 2, 4, 8], value, least)
        case str():
            return head(0xD9, [1, 2, 4], len(value.encode()), least) + value.encode()
        case bytes():
            return head(0xC4, [1, 2, 4], len(value), least) + value
        case list():
            return head(0xDC, [2, 4], len(value), least) + packed(value)
    return head(0xDE, [2, 4], len(value), least) + packed(sum(value.items(), ()))


def rewritten(data, encode):
    """The end record's size is fixed, and the others keep their checksums' form."""
    records, keyframes, out = files.read(data), [], b""
    for kind, body in records:
        if kind == files.STATE:
            keyframes.append([body["tick"], len(out)])
        elif kind == files.INDEX:
            body, root = keyframes, len(out)
        if kind == files.END:
            numbers = b"".join(map(files.wide, [root, *body[1:5]]))
            out += files.frame(len(out), kind, files.Raw(b"\x96" + numbers + b"\xc2"))
            continue
        if kind != files.DATA:
            assert msgpack.unpackb(encode(body)) == body
        start = bytes([0x93, kind]) + encode(bytes(body) if kind == files.DATA else encode(body))
        out += start + files.wide((xxh3_64_intdigest(start) + len(out)) % 2**64)
    return out


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("least", [1, 2, 4, 8])
def test_any_width_and_either_family_of_number_is_read(checkpoint, log, least, signed):
    def encode(value):
        return pack(value, least, signed)

    assert library.load(rewritten(checkpoint, encode)) == library.load(checkpoint)
    assert library.play(rewritten(log, encode)) == library.play(log)
    assert library.play(rewritten(log, encode), seek=5) == library.play(log, seek=5)


def test_we_write_the_shortest_forms_but_for_hashes(checkpoint, log):
    for data in (checkpoint, log):
        for kind, body, _ in msgpack.Unpacker(io.BytesIO(data)):
            if kind not in (files.DATA, files.END):
                assert msgpack.packb(msgpack.unpackb(body)) == body


@pytest.mark.parametrize("budget", [b"\x02", b"\xca" + struct.pack(">f", 2), msgpack.packb(2.0)])
def test_a_float_may_be_narrow_or_an_integer(checkpoint, budget):
    records = files.read(checkpoint)
    records[2][1]["systems"][0]["budget_ms"] = 2.0
    due = files.write(records)
    records[2][1] = files.Raw(msgpack.packb(records[2][1]).replace(msgpack.packb(2.0), budget))
    assert library.load(files.write(records)) == library.load(due)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        *((("seed", -(2**n), "seed is not a whole number")) for n in (0, 7, 15, 31, 63)),
        ("seed", 5.0, "seed is not a whole number"),
        ("seed", msgpack.ExtType(1, b"\5"), "seed is not a whole number"),
        ("seed", msgpack.Timestamp(5), "seed is not a whole number"),
        ("seed", files.Raw(b"\xc1"), "seed is not a whole number"),
        ("deterministic", 1, "deterministic is not true or false"),
        ("types", {}, "types is not an array"),
    ],
)
def test_a_value_of_another_type_is_refused_by_name(checkpoint, key, value, cause):
    records = files.read(checkpoint)
    records[2][1][key] = value
    records[2][1] = files.Raw(msgpack.packb(records[2][1]).replace(b"\xc4\x01\xc1", b"\xc1"))
    with pytest.raises(library.Refused, match=cause):
        library.load(files.write(records))


def test_text_and_bytes_are_not_taken_for_each_other(checkpoint):
    records = files.read(checkpoint)
    old_style = files.Raw(msgpack.packb(records[2][1], use_bin_type=False))
    with pytest.raises(library.Refused, match="is not bytes"):
        library.load(files.write([*records[:2], [files.PROGRAM, old_style], *records[3:]]))
    records[2][1]["types"][0]["name"] = b"Ball"
    with pytest.raises(library.Refused, match="name is not text"):
        library.load(files.write(records))
