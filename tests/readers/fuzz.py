"""Fuzzes the readers that are written in Python. Each must give a result or a RetickError, soon.

Usage: python -m tests.readers.fuzz FOLDER [SECONDS [READER...]]

A change knows the file's syntax, and digests are made good after it, so that it gets far. An input
that is accepted or earns a new message is changed further. Findings are left in FOLDER.
SECONDS is processor time for each reader. Such a run carries on from the inputs of the last.
"""

import contextlib
import dataclasses
import faulthandler
import json
import logging
import pickle
import random
import re
import resource
import signal
import sys
import time
import traceback
import warnings
import zlib
from pathlib import Path

import structlog

from retick import RetickError
from retick_runner import start, start_from
from tests.legacy import models
from tests.readers.table import READERS

SHORT_RUN, MOST_CPU_SECONDS, MOST_MEMORY, LONGEST = 150, 20, 3 * 2**30, 2**18

NUMBERS = [0, 1, -1, 2, 3, 255, 4096, 0.5, -0.0, 1e-46, 5e-324, 3e38, 1e39, 1e308, 10**400]
NUMBERS += [2**bits + step for bits in (16, 24, 31, 32, 53, 63, 64) for step in (-1, 0)]
VALUES = [*NUMBERS, None, True, False, "", "a", "\0", "\ud800", "é" * 300, "../a", [], {}, [[]]]
VALUES += [float("inf"), float("nan"), {"a": None}, [0, 0, 0], [3e38, 3e38, 3e38], "1"]
WORDS = [*(str(each).encode() for each in NUMBERS), b"9" * 5000, b"\0", b"\xff", b"\xef\xbb\xbf"]
WORDS += b"""1e999 0x1p999 09 0b1 1979-05-27 nan inf true [] {} [[cell]] "" ''' ( ) { } [ ] ; , .
    /* # \\ ' " = - * / % << >> & ~ ? : ++ 'a' sizeof struct typedef goto enum void float4 const
    while(1) (int) (float[2]){1} 1.0/0 0.0/0 {[0]=1} ... case default""".split()
WORDS += [b"\r", b"\n", b"\n#define x x x\n"]
TOKEN = re.compile(rb'"[^"\n]*"|[\w.]+|\s+|.', re.DOTALL)


class Hang(BaseException):
    pass


def places(value):
    """Every container and key in a JSON value."""
    is_container = isinstance(value, dict | list)
    for key in (value if isinstance(value, dict) else range(len(value))) if is_container else ():
        yield value, key
        yield from places(value[key])


def change_json(data, other, rng):
    root = [json.loads(data)]
    # By kind first, or the numbers of a long array would take nearly every turn.
    kinds = {}
    for holder, key in places(root):
        kinds.setdefault(key if isinstance(key, str) else id(holder), []).append((holder, key))
    holder, key = rng.choice(rng.choice([*kinds.values()]))
    old, way = holder[key], rng.randrange(8)
    if way == 0:
        del holder[key]
    elif way == 1 and isinstance(holder, list):
        holder.insert(key, old)
    elif way == 2:
        donors = [*places([json.loads(other)])]
        donor, name = rng.choice([each for each in donors if each[1] == key] or donors)
        holder[key] = donor[name]
    elif way == 3:
        for _ in range(rng.choice((1, 28, 190))):
            holder[key] = [holder[key]]
    elif way < 6 and type(old) in (int, float):
        holder[key] = rng.choice([old + 1, old - 1, -old, rng.choice(NUMBERS)])
    else:
        holder[key] = rng.choice(VALUES)
    return json.dumps(root[0]).encode()


def change_tokens(data, other, rng):
    tokens, theirs = TOKEN.findall(data), TOKEN.findall(other)
    at, start = rng.randrange(len(tokens) + 1), rng.randrange(len(theirs) + 1)
    borrowed = theirs[start : start + rng.choice((1, 1, 3, 12))]
    new = rng.choice([[], [rng.choice(WORDS)], borrowed, borrowed, borrowed * rng.choice((2, 300))])
    tokens[at : at + rng.choice((0, 1, 1, len(borrowed)))] = new
    return b"".join(tokens)


def change_bytes(data, other, rng):
    at, start, size = rng.randint(0, len(data)), rng.randint(0, len(other)), 1 << rng.randrange(4)
    new = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size), other[start:][:size], b""])
    return data[:at] + new + data[at + rng.choice((0, size, size, size)) :]


def mutant(reader, corpus, rng):
    data = rng.choice(corpus)
    ways = [change_bytes] * 3 + [change_tokens]
    if reader.is_text:
        ways = (
            [change_bytes] + [change_tokens] * 4 + [change_json] * 15 * (reader.suffix == ".json")
        )
    # What an earlier change has broken cannot be parsed or sealed, and goes in as it is.
    unparsable = contextlib.suppress(
        ValueError, TypeError, LookupError, OverflowError, RecursionError
    )
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        with unparsable:
            data = rng.choice(ways)(data, rng.choice(corpus), rng)[:LONGEST]
    with unparsable:
        data = reader.seal(data)
    return data


def outcome(reader, path):
    """None if it is accepted, or else the form of the message."""
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
    try:
        reader.read(str(path))
    except RetickError as error:
        return re.sub(r"'.*'|\d+|\n.*", "", error.message)[:200]
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return None


def fuzz(name, reader, folder, seconds=None):
    """Returns the number of inputs tried, and a file for each place that failed."""
    rng, end = random.Random(None if seconds else 1), time.process_time() + (seconds or 0)
    # After a crash, this file is the finding.
    path, samples = folder / f"{name}-latest{reader.suffix}", reader.samples()
    accepted, refused, findings, runs = [], {}, {}, 0
    if (kept := folder / f"{name}.corpus").exists() and seconds:
        accepted, refused = pickle.loads(kept.read_bytes())
    while time.process_time() < end if seconds else runs < SHORT_RUN:
        corpus = rng.choice([samples, accepted, accepted, [*refused.values()]]) or samples
        path.write_bytes(data := mutant(reader, corpus, rng))
        runs += 1
        try:
            if (message := outcome(reader, path)) is None:
                accepted.insert(rng.randint(0, len(accepted)), data)
                del accepted[500:]
            elif len(refused) < 2000:
                refused.setdefault(message, data)
        except (Exception, Hang) as error:
            place = type(error), traceback.extract_tb(error.__traceback__)[-1][:2]
            if place not in findings:
                findings[place] = path.with_stem(f"{name}-finding-{zlib.crc32(data):08x}")
                findings[place].write_bytes(data)
                print(f"{findings[place]}:\n{traceback.format_exc(-4)[-2000:]}", flush=True)
    if seconds:
        kept.write_bytes(pickle.dumps((accepted, refused)))
    return runs, [*findings.values()]


def resuming(model, folder):
    """A colony's checkpoint with its controller's state, which only a model has read."""

    def samples():
        with start(model, backend="interp", threads=1) as run:
            run.step(2)
            run.save(folder / "saved.json")
        return [json.dumps(json.loads((folder / "saved.json").read_bytes())).encode()]

    def read(path):
        with start_from(path, model, backend="interp", threads=1):
            pass

    return dataclasses.replace(READERS["colony"], read=read, samples=samples)


def targets(folder):
    # Python parses models, and libFuzzer has the C readers.
    ours = {name: READERS[name] for name in READERS if name not in ("model", "checkpoint", "log")}
    legacy = models.write(models.EVERYTHING, name=folder / "legacy.py")
    return ours | {"controller": resuming("growth", folder), "legacy": resuming(legacy, folder)}


def main(folder, seconds=None, *names):
    def hang(*_):
        raise Hang

    faulthandler.enable()
    warnings.simplefilter("error")
    signal.signal(signal.SIGPROF, hang)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    failed, readers = False, targets(Path(folder))
    for name in names or readers:
        runs, findings = fuzz(name, readers[name], Path(folder), seconds and float(seconds))
        print(f"{name}: {runs} runs, {len(findings)} findings", flush=True)
        failed = failed or bool(findings)
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
