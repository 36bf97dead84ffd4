"""Results as files: JSON, which can be read back, and Markdown, JUnit XML and HTML."""

import dataclasses
import html
import json
import os
import re
import typing
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from retick import RetickError
from retick._errors import printable
from retick._files import FilePath, path_bytes
from retick._json import depth
from retick._reading import read_text
from retick._writing import write_whole
from retick_checkpoint._json_text import MAX_DEPTH
from retick_detcheck import _text
from retick_detcheck._results import CellResult, Result

FORMAT, VERSION = "retick-detcheck", 1
JSON_NAME = "matrix.json"

_MOST_BYTES = 2**30
_HASH = re.compile("[0-9a-f]{16}")
_COLUMNS = ("Cell", "Verdict", "Machine", "Toolchain", "Flags", "Stream", "Remark")
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-size: 0.9em }
th, td { padding: 0.2em 0.7em; border-bottom: 1px solid #8884; text-align: left }
td:first-child { white-space: nowrap }
pre { padding: 0.8em; background: #8881; border-left: 4px solid #d33 }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
summary { cursor: pointer; margin: 0.5em 0 }
.scroll { overflow-x: auto }
.overview th { writing-mode: vertical-rl; white-space: nowrap; font-weight: 400 }
.overview th, .overview td { padding: 0.2em }
.verdict { color: #d33; font-weight: 600 }
.OK { color: #1a8a3c }
.SKIPPED { color: #b07800 }
"""


def prepare(output: FilePath | None) -> Path | None:
    """Make the folder now, so that no work is done for nothing."""
    if output is None:
        return None
    folder = Path(os.fsdecode(path_bytes(output)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(0, "it is not writable")
    except OSError as error:
        raise RetickError(
            f"cannot use the folder {str(folder)!r}: {error.strerror}; choose another",
            code="io_error",
        ) from None
    return folder


def file_names(runs: Iterable[tuple[str, str]]) -> list[str]:
    """For each run's name and math, a stem that no other has."""
    seen: Counter[str] = Counter()
    names = []
    for name, math in runs:
        seen[stem := re.sub(r"[^\w.+-]", "_", f"{name[:80]}.{math}")] += 1
        names.append(stem if seen[stem] == 1 else f"{stem}.{seen[stem]}")
    return names


def write(results: Sequence[Result], folder: Path) -> None:
    makers = {
        JSON_NAME: as_json,
        "matrix.md": as_markdown,
        "junit.xml": as_junit,
        "matrix.html": as_html,
    }
    for name, make in makers.items():
        write_whole(folder / name, [make(results).encode(errors="backslashreplace")])


def as_json(results: Sequence[Result]) -> str:
    runs = [
        {"result": _text.outcome(each), "digest": each.digest, **dataclasses.asdict(each)}
        for each in results
    ]
    passed = all(each.ok for each in results)
    return json.dumps({"format": FORMAT, "version": VERSION, "ok": passed, "runs": runs}) + "\n"


def read(path: Path) -> list[Result]:
    text = read_text(path, _MOST_BYTES)
    try:
        if depth(text) > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        document = json.loads(text)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it is other JSON")
        if document.get("version") != VERSION:
            raise ValueError(f"its version is {document.get('version')!r:.20}, not {VERSION}")
        results: tuple[Result, ...] = _typed(tuple[Result, ...], document.get("runs"), "runs")
        if not results or not all(each.hashes and each.cells for each in results):
            raise ValueError("a run is empty")
        if not all(_HASH.fullmatch(value) for each in results for value in each.hashes):
            raise ValueError("a hash is not 16 hexadecimal digits")
        return list(results)
    except (ValueError, TypeError) as error:
        raise RetickError(
            f"{path} is not a result of detcheck: {error}; give the {JSON_NAME} of --output",
            code="malformed_input",
        ) from None


def _typed(kind: Any, value: Any, name: str) -> Any:
    """JSON as the annotated type. Keys that we do not know are left out."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if type(None) in parts:
        return None if value is None else _typed(parts[0], value, name)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        hints = typing.get_type_hints(kind)
        for each in dataclasses.fields(kind):
            is_needed = each.default is each.default_factory is dataclasses.MISSING
            if is_needed and each.name not in value:
                raise ValueError(f"an entry of {name} has no {each.name!r}")
        return kind(**{key: _typed(hints[key], value[key], key) for key in hints if key in value})
    if origin is tuple and isinstance(value, list):
        return tuple(_typed(parts[0], each, name) for each in value)
    if origin is Mapping and isinstance(value, dict):
        return {key: _typed(parts[1], each, name) for key, each in value.items()}
    if kind is not Any and type(value) is int and abs(value) > 2**64:
        raise ValueError(f"{name} is too large a number")
    if kind in (Any, type(value)) or (kind, type(value)) == (float, int):
        return value
    if origin is typing.Literal and value in parts:
        return value
    raise ValueError(f"{name} is {value!r:.40}")


def _row(cell: CellResult) -> list[str]:
    flags = " ".join(flag for flag in cell.flags if not flag.startswith("-D"))
    words = [cell.name, cell.verdict, cell.machine, cell.toolchain, flags, cell.digest[:16]]
    return [printable(word) for word in (*words, _text.remark(cell))]


def _safe(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def as_markdown(results: Sequence[Result]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*|<>\[\]]", r"\\\g<0>", printable(text))

    lines = ["# Determinism matrix"]
    for result in results:
        lines += ["", f"## {plain(result.name)}: {_text.outcome(result)}", ""]
        lines += [f"{plain(_text.settings(result))}. {_text.tally(result)}.", ""]
        rows = [_COLUMNS, ["---"] * len(_COLUMNS), *map(_row, result.cells)]
        lines += [f"| {' | '.join(map(plain, row))} |" for row in rows]
        for names, account in _text.accounts(result):
            lines += ["", f"### {plain(', '.join(names))}", ""]
            lines += [f"    {line}" for line in _safe(account).split("\n")]
    return "\n".join(lines) + "\n"


def as_junit(results: Sequence[Result]) -> str:
    root = ElementTree.Element("testsuites", name="detcheck")
    totals: Counter[str] = Counter()
    stems = file_names((each.name, each.math) for each in results)
    for result, stem in zip(results, stems, strict=True):
        suite = ElementTree.SubElement(root, "testsuite", name=stem)
        counts = Counter(tests=len(result.cells), failures=0, errors=0, skipped=0)
        for cell in result.cells:
            case = ElementTree.SubElement(
                suite,
                "testcase",
                classname=f"detcheck.{stem}",
                name=printable(cell.name),
                time=f"{cell.seconds:.3f}",
            )
            if cell.verdict == "OK":
                if cell.unverified:
                    ElementTree.SubElement(case, "system-out").text = _safe(_text.remark(cell))
                continue
            tag = "failure" if cell.verdict in ("DIVERGED", "SKIPPED") else "error"
            tag = tag if cell in result.failures else "skipped"
            counts[tag if tag == "skipped" else f"{tag}s"] += 1
            account = _safe(_text.account(cell))
            message = f"{cell.verdict}: {account.partition(chr(10))[0]}"
            ElementTree.SubElement(case, tag, message=message).text = account
        suite.attrib |= {name: str(count) for name, count in counts.items()}
        totals.update(counts)
    root.attrib |= {name: str(count) for name, count in totals.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def as_html(results: Sequence[Result]) -> str:
    failed = sum(not result.ok for result in results)
    title = f"Determinism matrix: {f'{failed} of {len(results)} failed' if failed else 'OK'}"
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        *(_overview(results) if len(results) > 1 else ()),
    ]
    for number, result in enumerate(results):
        verdict = _verdict(_text.outcome(result), "span")
        parts.append(f'<h2 id="run-{number}">{_escaped(result.name)}: {verdict}</h2>')
        parts.append(f"<p>{_escaped(_text.settings(result))}</p>")
        for names, account in _text.accounts(result):
            parts.append(f"<h3>{_escaped(', '.join(names))}</h3><pre>{_escaped(account)}</pre>")
        is_open = " open" * (len(results) == 1 or not result.ok)
        parts.append(f"<details{is_open}><summary>{_text.tally(result)}</summary>")
        parts.append(f'<div class="scroll"><table><tr>{_tags("th", _COLUMNS)}</tr>')
        for name, word, *rest in map(_row, result.cells):
            parts.append(f"<tr>{_tags('td', [name])}{_verdict(word, 'td')}{_tags('td', rest)}</tr>")
        parts.append("</table></div></details>")
    return "\n".join([*parts, "</body></html>\n"])


def _overview(results: Sequence[Result]) -> Iterator[str]:
    """Runs down, cells across."""
    names = list(dict.fromkeys(cell.name for result in results for cell in result.cells))
    yield '<div class="scroll"><table class="overview"><tr><th></th>'
    yield "".join(f"<th>{_escaped(name)}</th>" for name in names) + "</tr>"
    for number, result in enumerate(results):
        verdicts = {cell.name: cell.verdict for cell in result.cells}
        yield f'<tr><td><a href="#run-{number}">{_escaped(f"{result.name} {result.math}")}</a></td>'
        for verdict in (verdicts.get(name, "") for name in names):
            mark = {"OK": "&#10003;", "SKIPPED": "&ndash;", "": ""}.get(verdict, "&#10007;")
            yield f'<td class="verdict {verdict}" title="{verdict}">{mark}</td>'
        yield "</tr>"
    yield "</table></div>"


def _escaped(text: str) -> str:
    return html.escape(_safe(text))


def _tags(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{_escaped(text)}</{tag}>" for text in texts)


def _verdict(word: str, tag: str) -> str:
    return f'<{tag} class="verdict {word}">{word}</{tag}>'
