"""A result in words. The other formats are made of the same sentences."""

import os
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, repeat

from retick._errors import printable
from retick_detcheck._results import CellResult, Finding, Result, Value

UNVERIFIED = "played, not verified"


def as_text(result: Result) -> str:
    width = max(len(cell.name) for cell in result.cells)
    lines = [result_line(result), f"  {settings(result)}"]
    lines += [
        f"  {cell.verdict:<12} {cell.name:<{width}}  {remark(cell)}".rstrip()
        for cell in result.cells
    ]
    lines.append(f"  {tally(result)}")
    for names, account in accounts(result):
        lines += ["", f"{', '.join(names)}:", textwrap.indent(account, "  ")]
    return "\n".join(printable(line) for text in lines for line in text.split("\n"))


def outcome(result: Result) -> str:
    return "OK" if result.ok else "FAILED" if result.first_diff_tick is None else "DIVERGED"


def result_line(result: Result) -> str:
    """In the shape of Laige's."""
    start = f"detcheck scenario={result.name} result={outcome(result)}"
    if result.first_diff_tick is not None:
        return f"{start} first_diff_tick={result.first_diff_tick}"
    return f"{start} ticks={len(result.hashes)}"


def settings(result: Result) -> str:
    last = result.first_tick + len(result.hashes) - 1
    given = "".join(f", {name}={value}" for name, value in result.parameters.items())
    return (
        f"{result.math}, seed {result.seed}{given}, ticks {result.first_tick} to {last}, "
        f"stream {result.digest[:16]}"
    )


def tally(result: Result) -> str:
    verdicts = [cell.verdict for cell in result.cells]
    text = f"{verdicts.count('OK')} of {len(verdicts)} cells agree"
    if skipped := verdicts.count("SKIPPED"):
        is_failure = any(cell.verdict == "SKIPPED" for cell in result.failures)
        text += f"; {skipped} skipped, which {'fails the check' if is_failure else 'prove nothing'}"
    return text


def remark(cell: CellResult) -> str:
    """What a table says of a cell beside its verdict."""
    if cell.verdict == "SKIPPED":
        return cell.detail
    words = [f"{cell.seconds:.2f} s"] if cell.seconds else []
    if cell.first_diff_tick is not None:
        words.append(f"at tick {cell.first_diff_tick}")
    if cell.verdict == "OK" and cell.detail:
        words.append(cell.detail)
    if cell.unverified:
        words.append(f"{UNVERIFIED}: {', '.join(cell.unverified)}")
    return "; ".join(words)


def accounts(result: Result) -> list[tuple[list[str], str]]:
    """What went wrong, earliest first, each with the cells that it went wrong in."""
    names: dict[object, list[str]] = defaultdict(list)
    texts: dict[object, str] = {}
    failed = (cell for cell in result.failures if cell.verdict != "SKIPPED")
    for cell in sorted(failed, key=lambda cell: cell.first_diff_tick or 0):
        # A clock gives each cell other values, but it is one fault.
        found = cell.finding
        key = (found.tick, found.cause, found.name, found.lines) if found else account(cell)
        names[key].append(cell.name)
        texts.setdefault(key, account(cell))
    return [(names[key], texts[key]) for key in texts]


def account(cell: CellResult) -> str:
    return "\n".join(filter(None, [*(_lines(cell.finding) if cell.finding else ()), cell.detail]))


def _lines(found: Finding) -> Iterator[str]:
    yield headline(found)
    file = found.file.removeprefix(os.path.join(os.getcwd(), ""))
    for line, text in zip(found.lines, chain(found.source, repeat("")), strict=False):
        yield f"{file}:{line}" + (f": {text}" if text else "")
    yield from map(_sentence, found.values)
    if sum(found.counts.values()) > 1:
        yield "in all: " + ", ".join(f"{name} x {count}" for name, count in found.counts.items())
    yield from (f"note: {note}" for note in found.notes)
    if found.logs:
        yield f"that tick alone: {' and '.join(found.logs)}"
    if found.reproduce:
        yield f"to see it again: {found.reproduce}"


def headline(found: Finding) -> str:
    start = f"first differs at tick {found.tick}"
    return {
        "system": f"{start}, in system '{found.name}' (tick.index {found.tick - 1})",
        "command": f"{start}, in the command: {found.name}",
        "build": f"{start}, in what build() made",
        "unknown": start,
    }[found.cause]


def _sentence(value: Value) -> str:
    expected, actual = (
        f"{decimal} ({bits})" if bits else decimal
        for decimal, bits in (
            (value.expected, value.expected_hex),
            (value.actual, value.actual_hex),
        )
    )
    distance = "" if value.ulps is None else f", {value.ulps} ulp{'s' * (value.ulps != 1)} apart"
    return f"{value.place}: expected {expected}, got {actual}{distance}"
