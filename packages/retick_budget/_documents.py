"""Checks of the members of a JSON document, which say where a bad one is."""

import math
import re
from collections.abc import Collection
from typing import Any, NoReturn

from retick import RetickError, _json
from retick._arguments import shown


class Members:
    """A JSON object with these keys and no others. `where` names it in errors."""

    def __init__(
        self, value: object, where: str, required: Collection[str], optional: Collection[str] = ()
    ) -> None:
        self.where = where
        if not isinstance(value, dict):
            self.refuse(f"it is a JSON {_json.kind(value)}; write an object")
        self.values: dict[str, Any] = value
        # A file of another version has other keys, and its version is the thing to report.
        if "version" in required and "version" in value:
            self._check_version(value["version"])
        for key in required:
            if key not in value:
                self.refuse(f"it has no {key!r}; add that")
        for key in value:
            if key not in required and key not in optional:
                known = ", ".join((*required, *optional))
                self.refuse(f"{key!r} is not a known key; remove it, or use one of {known}")

    def _check_version(self, version: object) -> None:
        if version is True or version != 1:
            self.refuse(f"its version is {_shown(version)}, and only version 1 can be read")

    def refuse(self, problem: str) -> NoReturn:
        raise RetickError(f"{self.where}: {problem}", code="malformed_input")

    def text(self, key: str, pattern: str = ".*", wanted: str = "a string") -> str:
        value = self.values.get(key, "")
        if not isinstance(value, str) or not re.fullmatch(pattern, value, re.DOTALL):
            self.refuse(f"{key} is {_shown(value)}; write {wanted}")
        return value

    def number(self, key: str) -> float:
        value = self.values.get(key)
        if not isinstance(value, float) or not 0 <= value < math.inf:
            self.refuse(f"{key} is {_shown(value)}; write a finite number from 0 up")
        return value

    def optional_number(self, key: str) -> float | None:
        return self.number(key) if key in self.values else None

    def array(self, key: str) -> list[object]:
        value = self.values.get(key, [])
        if not isinstance(value, list):
            self.refuse(f"{key} is a JSON {_json.kind(value)}; write an array")
        return value


def entry_place(where: str, word: str, number: int, entry: object) -> str:
    """Names an entry of an array by its name if it has one, or else by its place."""
    name = entry.get("name") if isinstance(entry, dict) else None
    return f"{where}: {word} {shown(name) if isinstance(name, str) and name else number + 1}"


def _shown(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    return f"{value:g}" if isinstance(value, float) else shown(value)
