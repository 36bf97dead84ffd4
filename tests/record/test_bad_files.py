"""Files that are wrong although every checksum is right."""

import struct
import time

import msgpack
import pytest

import retick as rt
from tests.record import files, library
from tests.record.files import bodies
from tests.record.library import Refused


def program(records):
    return bodies(records, files.PROGRAM)[0]


def state(records):
    return bodies(records, files.STATE)[0]


def named(records, part, name):
    return next(entry for entry in program(records)[part] if entry["name"] == name)


def put(container, key, value):
    container[key] = value


def poke(records, column, layout, *values, keyframe=0):
    struct.pack_into(layout, files.columns(records, keyframe)[column], 0, *values)


def repeat_key(records, kind, replaced=None):
    record = next(record for record in records if record[0] == kind)
    pairs = list(record[1].items())
    pairs = [pairs[0] if key == replaced else (key, value) for key, value in pairs]
    record[1] = files.Raw(msgpack.Packer().pack_map_pairs(pairs + pairs[:1] * (not replaced)))


def swap_tables(records):
    tables = state(records)["tables"]
    tables[1], tables[2] = tables[2], tables[1]


def split_table(records):
    tables = state(records)["tables"]
    role, ranks, rows = tables[1]
    tables[1:2] = [[role, ranks, 1], [role, ranks, rows - 1]]


def drop_resource(records):
    names = [entry["name"] for entry in program(records)["types"]]
    tables = state(records)["tables"]
    tables.remove([files.STORE, [names.index("Score")], 1])


def change_plan(records, at, word):
    system = named(records, "systems", "drift")
    system["plan"] = system["plan"][:at] + struct.pack("<I", word) + system["plan"][at + 4 :]


GENERATION = 1 << 32
CHECKPOINT_FAULTS = {
    "format version 2.*newer Retick": lambda r: put(r[0][1], 1, 2),
    "program version 2.*newer Retick": lambda r: program(r).update(version=2, kernels=[]),
    "not a Retick checkpoint": lambda r: put(r[0][1], 0, "retick movie"),
    "unknown kind 63.*newer Retick": lambda r: r.insert(3, [63, None]),
    "unknown kind 'shader'": lambda r: put(named(r, "systems", "drift"), "kind", "shader"),
    "the program record belongs there": lambda r: r.pop(2),
    "oversized": lambda r: r.append(r[-1]),
    "16 keys.*unknown or repeated": lambda r: program(r).update(extra=1, more=2),
    "9 keys.*unknown or repeated": lambda r: repeat_key(r, files.STATE),
    "'tick' is unknown, repeated": lambda r: repeat_key(r, files.STATE, "seed"),
    "7 keys.*missing": lambda r: state(r).pop("seed"),
    "'a' is empty or repeated": lambda r: put(r[1], 1, files.Raw(b"\x82" + b"\xa1a\xa0" * 2)),
    "not UTF-8": lambda r: put(r[1], 1, files.Raw(b"\x81\xa1a\xa2\xc0\x80")),
    "length of 65537": lambda r: put(r[1][1], "model", "x" * 65537),
    "length of 4294967295": lambda r: put(r[1], 1, files.Raw(b"\xdf\xff\xff\xff\xff")),
    "seed is not a whole number": lambda r: put(program(r), "seed", -1),
    "tick_rate_hz is 0": lambda r: put(program(r), "tick_rate_hz", 0),
    "program does not match its digests": lambda r: put(program(r), "tick_rate_hz", 30),
    "memory limit.*entity_budget is 4000000000": lambda r: put(
        program(r), "entity_budget", 4_000_000_000
    ),
    "grid 'Floor' claims 40000 x 40000": lambda r: put(
        named(r, "types", "Floor")["grid"], 0, [40000, 40000]
    ),
    "initial value of the field 'position'": lambda r: put(
        named(r, "types", "Ball")["fields"][0], 3, 2**24
    ),
    "'Ball' is repeated": lambda r: program(r)["types"].insert(0, program(r)["types"][0]),
    "not the built-in type": lambda r: put(named(r, "types", "Position2D"), "fields", []),
    "bad radius": lambda r: put(named(r, "types", "Ball")["space"], 1, 0),
    "cycle": lambda r: put(named(r, "systems", "claim"), "after", ["mend"]),
    "plan of system 'drift' is refused.*version": lambda r: change_plan(r, 4, 2),
    "plan of system 'drift' is refused.*4294967295": lambda r: change_plan(r, 16, 2**32 - 1),
    "claims 1099511627776 bytes": lambda r: put(state(r), "bytes", 2**40),
    "claims 4000000000 rows": lambda r: put(state(r)["tables"][1], 2, 4_000_000_000),
    "do not add up": lambda r: put(state(r), "slots", 4_000_000_000),
    "tick is 9223372036854775808": lambda r: put(state(r), "tick", 2**63),
    "'Score' has 0 rows": drop_resource,
    "out of order": swap_tables,
    "listed twice": split_table,
    "does not belong in its table": lambda r: put(state(r)["tables"][1], 1, [0, 1]),
    "holds more than its state claims": lambda r: r[-1][1].append(0),
    "generation 0": lambda r: poke(r, "Ball:id", "<Q", 2),
    "beyond the last": lambda r: poke(r, "free:id", "<Q", GENERATION + 7),
    "shares its slot": lambda r: poke(r, "free:id", "<Q", 2 * GENERATION),
    "stamps of 'Touch' are unsorted": lambda r: poke(r, "Touch:stamp", "<2Q", 300, 299),
    "stamps of 'Touch' .* in the future": lambda r: put(state(r), "tick", 1),
    "players of 'Push' are unsorted": lambda r: poke(r, "Push:player", "<2Q", 3, 0),
    "players of 'Push' .* too high": lambda r: poke(r, "Push:player", "<2Q", 0, 2**31),
    "Ball.marks holds a bool": lambda r: poke(r, "Ball:marks", "B", 2),
    "Ball.mass holds a NaN": lambda r: poke(r, "Ball+Hot:mass", "<Q", 0xFFF8 << 48),
    "Floor.wear holds a NaN": lambda r: poke(r, "Floor:wear", "<I", 0x7F800001),
    "does not match its hash": lambda r: poke(r, "Ball:mass", "<d", 2.0),
}


@pytest.mark.parametrize("cause", CHECKPOINT_FAULTS)
def test_a_bad_checkpoint_is_refused_with_its_cause(cause, checkpoint):
    records = files.read(checkpoint)
    CHECKPOINT_FAULTS[cause](records)
    with pytest.raises(Refused, match=cause) as caught:
        library.load(files.write(records))
    expected = "budget_exhausted" if "memory limit" in cause else "malformed_input"
    assert str(caught.value).startswith(expected)


def command(records, kind):
    return next(body for body in bodies(records, files.COMMAND) if body[0] == kind)


def first(records, kind):
    return next(record for record in records if record[0] == kind)


SPAWN, DESPAWN, FEED = 1, 2, 6
LOG_FAULTS = {
    "memory limit.*adds 4000000000 rows": lambda r: put(
        command(r, SPAWN), slice(1, None), [4_000_000_000, 0, b"", [0], []]
    ),
    "memory limit.*adds 2000000000 rows": lambda r: put(command(r, FEED), 1, 2_000_000_000),
    "8 bytes are not 9 entities": lambda r: put(command(r, DESPAWN), 1, 9),
    "entities are null": lambda r: put(command(r, DESPAWN), 3, b""),
    "is not alive": lambda r: put(command(r, DESPAWN), 3, b"\xff" * 8),
    "a type is 200": lambda r: put(command(r, SPAWN), 4, [200]),
    "has no field 9": lambda r: put(command(r, FEED)[5][0], 1, 9),
    "3 bytes are not 1 values": lambda r: put(command(r, FEED)[5][0], 2, b"abc"),
    "kind is 99": lambda r: put(command(r, FEED), 0, 99),
    "outside what system 'reward' may": lambda r: put(first(r, files.CHANGE)[1], 3, 2**64 - 1),
    "change record.*outside what": lambda r: put(first(r, files.CHANGE)[1], slice(1, 3), [1, 0]),
    "mismatch.*0000000000000007 at tick 1,": lambda r: put(first(r, files.TICK), 1, 7),
    "not the state after tick 4": lambda r: put(bodies(r, files.STATE)[1], "hash", 7),
    "does not belong there": lambda r: r.insert(6, r[1]),
    "claims to reach tick 1099511627776": lambda r: put(r[-1][1], 1, 2**40),
    "the log's end disagrees": lambda r: put(r[-1][1], 1, 11),
}


@pytest.mark.parametrize("cause", LOG_FAULTS)
def test_a_bad_log_is_refused_with_its_cause(cause, log):
    records = files.read(log)
    LOG_FAULTS[cause](records)
    with pytest.raises(Refused, match=cause):
        library.play(files.write(records))


INDEX_FAULTS = {
    "above the most allowed": lambda entries, root: [[0, root]],
    "no entry for tick 9": lambda entries, root: [],
    "not to a keyframe": lambda entries, root: [[0, len(files.frame(0, 0, ["retick log", 1]))]],
    "the index has it at tick 3": lambda entries, root: [[3, entries[1][1]]],
    "is damaged": lambda entries, root: [[0, entries[1][1] + 1]],
}


@pytest.mark.parametrize("cause", INDEX_FAULTS)
def test_a_bad_index_is_refused_with_its_cause(cause, log):
    with pytest.raises(Refused, match=cause):
        library.play(files.write(files.read(log), index=INDEX_FAULTS[cause]), seek=9)


def test_a_seek_reads_only_its_own_keyframe(log, recording):
    records = files.read(log)
    poke(records, "Ball:id", "<Q", 2, keyframe=1)
    data = files.write(records)
    assert library.play(data, seek=9) == recording[1][9]
    with pytest.raises(Refused, match="generation 0"):
        library.play(data, seek=5)


def test_tables_cannot_multiply_a_budget_beyond_the_memory_limit(checkpoint):
    records = files.read(checkpoint)
    program(records).update(entity_budget=20_000_000, hash_version=0)
    with pytest.raises(Refused, match=r"budget_exhausted.*memory limit.*entity_budget"):
        library.load(files.write(records))


def test_very_many_tables_are_judged_quickly():
    with rt.Engine(backend="interp") as engine:
        records = files.read(library.encode(engine))
    tag = {"name": "", "kind": 1, "fields": [], "grid": None, "space": None}
    program(records)["types"] += [{**tag, "name": f"Tag{i:02}"} for i in range(16)]
    program(records)["hash_version"] = 0
    sets = sorted([i + 1 for i in range(16) if n >> i & 1] for n in range(2**16))
    tables = [[files.COMPONENTS, ranks, 1] for ranks in sets]
    state(records).update(slots=len(sets), entities=len(sets), bytes=8 * len(sets), tables=tables)
    ids = struct.pack(f"<{len(sets)}Q", *range(GENERATION, GENERATION + len(sets)))
    records.append([files.DATA, ids])
    start = time.process_time()
    library.load(files.write(records))
    tables.reverse()
    with pytest.raises(Refused, match="out of order"):
        library.load(files.write(records))
    assert time.process_time() - start < 10


@pytest.mark.parametrize("read", [library.load, library.play, library.describe])
def test_other_files_are_refused_by_name(read):
    with pytest.raises(Refused, match=r"Laige log \(LGRP\)"):
        read(b"LGRP\x01\x00" + bytes(50))
    with pytest.raises(Refused, match="not a Retick checkpoint or log"):
        read(b'{"version": 1}')


def test_a_record_beyond_the_size_of_the_file_is_refused(checkpoint):
    second = list(files.walk(checkpoint))[1][0]
    with pytest.raises(Refused, match="claims 4294967311 bytes, and only 7 are left"):
        library.load(checkpoint[:second] + b"\x93\x01\xc6\xff\xff\xff\xff")


def test_each_format_is_refused_in_place_of_the_other(checkpoint, log):
    with pytest.raises(Refused, match="is a log, not a checkpoint"):
        library.load(log)
    with pytest.raises(Refused, match="is a checkpoint, not a log"):
        library.play(checkpoint)


def test_a_log_with_bytes_after_its_end_is_refused_and_loses_no_tick(log):
    with pytest.raises(Refused, match="oversized"):
        library.play(log + bytes(100))
    last_tick, damage = library.describe(log + bytes(100))
    assert last_tick == 10 and "oversized" in damage


def test_a_record_that_is_lost_whole_is_noticed(log):
    offsets = [at for at, kind, _ in files.walk(log) if kind == files.TICK]
    last_tick, damage = library.describe(log[: offsets[2]] + log[offsets[2] + 22 :])
    assert last_tick == 2 and "checksum" in damage


@pytest.mark.parametrize("part", ["arithmetic", "hash"])
def test_another_version_opens_and_resumes_but_is_not_verified(part, checkpoint, log, recording):
    def aged(data):
        records = files.read(data)
        program(records).update({f"{part}_version": 0, "digest": 1})
        return files.write(records)

    assert library.load(aged(checkpoint)) == library.load(checkpoint)
    assert library.play(aged(log), verify=False, seek=9) == recording[1][9]
    refusal = rf"cannot be verified: it was made with {part} version 0 \(now 1\);"
    with pytest.raises(Refused, match=refusal), library.player(aged(log)):
        pass
