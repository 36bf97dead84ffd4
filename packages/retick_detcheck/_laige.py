"""The forms of Laige's `laige-detcheck`: two streams of hash lines, and one verdict on them."""

import re
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence

from retick import RetickError
from retick._reading import read_text
from retick_detcheck._streams import LINE, first_difference
from retick_replay._laige import _fnv

DEFAULT_SEED, DEFAULT_TICKS, MOST_LINES = 0x1DE7C0DE, 256, 65536

_MOST_BYTES = 66 * MOST_LINES
_MOST_COMBINED_BYTES = 2**28
_MASK = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15
_ONE = 1 << 16


def verdict(
    name: str, labels: Sequence[str], a: Sequence[str], b: Sequence[str]
) -> tuple[bool, str]:
    """Whether two streams agree, and the result lines."""
    tick = first_difference(a, b)
    if tick is None:
        head, details = f"OK ticks={len(a)}", labels
    elif tick == min(len(a), len(b)):
        head = f"DIVERGED first_diff_tick={tick}"
        details = [f"stream ends: {len(side)} ticks" for side in (a, b)]
    else:
        head, details = f"DIVERGED first_diff_tick={tick}", [f"{tick} {x[tick]}" for x in (a, b)]
    lines = f"detcheck scenario={name} result={head}\n  run-a: {details[0]}\n  run-b: {details[1]}"
    return tick is None, lines


def parse(text: str, side: str) -> list[str]:
    lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
    if not text or len(lines) > MOST_LINES:
        raise RetickError(
            f"{side} has {'over ' + str(MOST_LINES) if text else 'no'} lines; it must print one "
            f"`<tick> <hash>` for each of 1 to {MOST_LINES} ticks",
            code="malformed_input",
        )
    hashes = []
    for tick, line in enumerate(lines):
        if not (found := LINE.fullmatch(line)) or int(found[1]) != tick:
            raise RetickError(
                f"line {tick + 1} of {side} is {line[:64]!a}; it must be `{tick} ` and 16 "
                "lower-case hex digits, and nothing else may go to stdout",
                code="malformed_input",
            )
        hashes.append(found[2])
    return hashes


def run_both(
    programs: Sequence[str], arguments: Sequence[str], echo: Callable[[str], object]
) -> list[list[str]]:
    """Run each in turn. `echo` gets what they print between markers, as `split` reads it."""
    outputs = []
    for letter, program in zip("AB", programs, strict=True):
        code, text = _run([program, *arguments], f"run-{letter.lower()}")
        ended = text if text.endswith("\n") or not text else f"{text}\n"
        echo(f"@@DETCHK-RUN-{letter}-BEGIN@@\n{ended}@@DETCHK-RUN-{letter}-END {code}@@")
        outputs.append((code, text, f"run-{letter.lower()} ({program})"))
    return [_checked(*output) for output in outputs]


def _run(command: Sequence[str], side: str) -> tuple[int, str]:
    try:
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
            assert child.stdout is not None
            data = child.stdout.read(_MOST_BYTES + 1)
            if len(data) > _MOST_BYTES:
                child.kill()
                raise RetickError(f"{side} prints over {MOST_LINES} lines; give it fewer ticks")
    except (OSError, ValueError) as error:
        raise RetickError(
            f"{side} cannot run {command[0]!r}: {getattr(error, 'strerror', None) or error}; give "
            "the path of a program, and put its arguments after --",
            code="io_error",
        ) from None
    code = child.returncode
    return code if code >= 0 else 128 - code, data.decode("ascii", "backslashreplace")


def split(path: str) -> list[list[str]]:
    """The two streams of a file that holds what `run_both` echoed."""
    text = read_text(path, _MOST_COMBINED_BYTES, errors="backslashreplace")
    streams = []
    for letter in "AB":
        begin = re.search(rf"@@DETCHK-RUN-{letter}-BEGIN@@[ \t]*\n", text)
        ending = re.compile(rf"@@DETCHK-RUN-{letter}-END (-?[0-9]{{1,10}})@@")
        if not begin or not (end := ending.search(text, begin.end())):
            raise RetickError(
                f"{path} lacks a marker of run {letter}; give the stdout of --run-a and --run-b",
                code="malformed_input",
            )
        lines = text[begin.end() : end.start()]
        streams.append(_checked(int(end[1]), lines, f"run-{letter.lower()}"))
    return streams


def _checked(code: int, text: str, side: str) -> list[str]:
    if code:
        raise RetickError(f"{side} exited with status {code}; a scenario must exit with 0")
    return parse(text, side)


def generator(seed: int) -> Iterator[int]:
    """Laige's xorshift128+, seeded through splitmix64's finaliser."""

    def mix(z: int) -> int:
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _MASK
        z = (z ^ z >> 27) * 0x94D049BB133111EB & _MASK
        return z ^ z >> 31

    a, b = (mix(seed + n * _GOLDEN & _MASK) for n in (1, 2))
    while True:
        x = a ^ (a << 23 & _MASK)
        a, b = b, x ^ b ^ x >> 18 ^ b >> 5
        yield a + b & _MASK


def synthetic(seed: int, ticks: int, *, perturbed: bool) -> list[str]:
    """32 bodies in a box that wraps. They stay on whole numbers, so Q16.16 is only their form."""
    draws = generator(seed)

    def below(count: int) -> int:
        return next(draw for draw in draws if draw < 2**64 - 2**64 % count) % count

    bodies = [[8 * (i // 8), 8 * (i % 8), below(5) - 2, below(5) - 2] for i in range(32)]
    hashes = []
    for tick in range(ticks):
        for body in bodies:
            for axis in (0, 1):
                place = body[axis] + body[axis + 2]
                body[axis] = place - 64 if place >= 64 else place + 64 if place < 0 else place
        nudged = bodies[below(32)]
        nudged[0] += below(8) - 4
        bodies[3][0] += perturbed and tick == 7
        words = [tick, seed, *(value * _ONE & 0xFFFFFFFF for body in bodies for value in body)]
        data = struct.pack(f">{len(words)}Q", *words)
        hashes.append(f"{_fnv(memoryview(data)):016x}")
    return hashes
