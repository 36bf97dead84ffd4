"""Describe a checkpoint, a log or a Laige log, and print its entities at a tick."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from retick_cli import _colony_files, _files, _models, _options
from retick_cli._differences import as_json
from retick_cli._exits import OK, Refusal, stage

if TYPE_CHECKING:
    from retick import Engine
    from retick_checkpoint import Description

DEFAULT_LIMIT = 20
_LONGEST_VALUE = 200


def add_arguments(parser: ArgumentParser) -> None:
    count, add = _options.count, parser.add_argument
    add("file", metavar="FILE", help="a checkpoint, a log, a LOG.partial or a Laige log")
    add("--entities", action="store_true", help="print the state; so does each of the next four")
    add("--tick", type=count, metavar="N", help="of a log's state; default: its first")
    add("--type", action="append", default=[], metavar="NAME", help="only this; may be repeated")
    add(
        "--entity",
        type=count,
        action="append",
        default=[],
        metavar="ID",
        help="likewise; or a slot",
    )
    add(
        "--limit",
        type=count,
        metavar="N",
        help=f"rows to print, 0 for all; default: {DEFAULT_LIMIT}",
    )
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--json", action="store_true", help="print the report as JSON")


def execute(arguments: Namespace) -> int:
    from retick._errors import printable
    from retick_replay._laige import describe_laige_log, is_laige_log

    path = arguments.file
    wants_state = arguments.entities or arguments.type or arguments.entity
    wants_state = wants_state or arguments.tick is not None or arguments.limit is not None
    report: dict[str, Any] = {"file": path}
    if is_laige_log(path):
        if wants_state:
            raise Refusal(f"{path} is a Laige log, which holds no entities; give only the file")
        with stage("file"):
            report |= describe_laige_log(path)
    else:
        with _files.reading("file", path):
            report |= _survey(arguments, bool(wants_state))
    if arguments.json:
        print(as_json(report))
    else:
        for line in _lines(report):
            print(printable(line))
    # Nothing is wrong with a recording that is known to be unfinished.
    if report.get("damage") and not path.endswith(".partial"):
        raise Refusal(
            f"file: malformed_input | {path}: {report['damage']}; to keep its complete ticks, "
            f"run: {_files.recovery_command(path)}"
        )
    return OK


def _survey(arguments: Namespace, wants_state: bool) -> dict[str, Any]:
    from retick_checkpoint import describe
    from retick_checkpoint._colony_json import is_json
    from retick_replay._survey import survey_program, survey_state

    with ExitStack() as stack:
        if is_json(arguments.file):
            bundle = _colony_files.bundle_of(arguments.file, arguments.memory_limit)
            assert bundle is not None
            if arguments.tick is not None:
                raise Refusal(f"{arguments.file} holds one state, and no tick; leave --tick out")
            report = {"kind": "colony checkpoint", **_colony_files.facts_of(bundle)}
            report["provenance"], engine = bundle.provenance, bundle.simulation.engine
        else:
            described = describe(arguments.file, memory_limit=arguments.memory_limit)
            report, engine = _facts(described), _open(arguments, described, stack)
            if bundle := _colony_files.bundle_of(arguments.file, arguments.memory_limit):
                report |= _colony_files.facts_of(bundle)
            report |= survey_program(engine)
        if wants_state:
            limit = DEFAULT_LIMIT if arguments.limit is None else arguments.limit or None
            report["state"] = survey_state(engine, arguments.type, arguments.entity, limit)
    return report


def _open(arguments: Namespace, described: "Description", stack: ExitStack) -> "Engine":
    from retick_replay import Player
    from retick_replay._opening import open_file

    first, last = described.tick, described.last_tick
    tick = first if arguments.tick is None else arguments.tick
    if not first <= tick <= last:
        held = f"only tick {first}" if first == last else f"ticks {first} to {last}"
        raise Refusal(f"--tick is {tick}, but {arguments.file} holds {held}")
    options = {**_models.execution(arguments), "memory_limit": arguments.memory_limit}
    opened = open_file(arguments.file, stack, options, described, lenient=True)
    if not isinstance(opened, Player):
        return opened
    if tick != first:
        opened.seek(tick)
    return opened.engine


def _facts(described: "Description") -> dict[str, Any]:
    from retick_replay._identity import SETTINGS

    facts: dict[str, Any] = {"kind": described.kind, "size": described.size}
    if described.kind == "log":
        facts |= {
            "complete": described.complete,
            "ticks": described.last_tick - described.tick,
            "first_tick": described.tick,
            "last_tick": described.last_tick,
            "first_hash": f"{described.hash:016x}",
            "last_hash": f"{described.last_hash:016x}",
            "keyframes": described.keyframes,
            "commands": described.commands,
            "failed": described.failed,
        }
        if not described.complete:
            facts |= {"valid_size": described.valid_size, "damage": described.damage}
    else:
        facts |= {"tick": described.tick, "hash": f"{described.hash:016x}"}
        facts["stopped"] = described.stopped
    return facts | {
        "entities": described.entities,
        "program_digest": f"{described.program_digest:016x}",
        "versions": described.versions,
        "config": {name: getattr(described.config, name) for name in SETTINGS},
        "provenance": described.provenance,
    }


def _lines(report: Mapping[str, Any]) -> Iterator[str]:
    for name, value in report.items():
        if name in ("versions", "config", "colony", "channels", "source_backend"):
            yield f"{name}: {_pairs(value)}"
        elif name == "provenance":
            yield "provenance:"
            yield from (f"  {key}: {_shown(note)}" for key, note in value.items())
        elif name == "types":
            yield "types:"
            for title, each in value.items():
                fields = ", ".join(f"{field}: {kind}" for field, kind in each["fields"].items())
                rows = "x".join(map(str, each.get("shape", [each["rows"]])))
                yield f"  {each['kind']} {title}({fields}) rows={rows}"
        elif name == "systems":
            yield "systems:"
            yield from (f"  {s['kind']} {s['name']} every={s['every']}" for s in value)
        elif name == "state":
            yield from _state_lines(value)
        else:
            yield f"{name}: {_shown(value) if name != 'damage' else value}"


def _state_lines(state: Mapping[str, Any]) -> Iterator[str]:
    yield "state: " + _pairs({name: state[name] for name in ("tick", "hash", "seed", "stopped")})
    for name, values in state["resources"].items():
        yield f"resource {name} {_pairs(values)}"
    for kind in ("grid", "array", "event", "input"):
        for name, listed in state.get(f"{kind}s", {}).items():
            for row in listed["rows"]:
                key = {label: value for label, value in row.items() if label != "values"}
                yield f"{kind} {name} {_pairs(key)}: {_pairs(row['values'])}"
            yield from _more(listed["count"] - len(listed["rows"]), f"rows of {name}")
    for entity in state["entities"]:
        generation, slot = divmod(entity["id"], 2**32)
        yield f"entity {entity['id']} slot={slot} generation={generation}"
        for name, values in entity["components"].items():
            yield f"  {name} {_pairs(values)}".rstrip()
    yield from _more(state["matching_entities"] - len(state["entities"]), "entities")


def _more(count: int, what: str) -> list[str]:
    return [f"... and {count} more {what}; --limit 0 prints all"] if count else []


def _pairs(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={_shown(value)}" for name, value in values.items())


def _shown(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool | list) else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}... (--json has all)"
