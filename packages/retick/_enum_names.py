"""The names of enums' members. A file's program has only numbers, so its provenance has these."""

import json
from collections.abc import Mapping

from retick._ffi import lib
from retick._program import Stored

NOTE = "enums"

Names = dict[str, dict[str, str]]  # by `Type.field`, and then by the member's number


def enum_names(types: Mapping[str, Stored], note: str | None) -> Names:
    """Those of the declared types, and of a note, which may come from any file."""
    try:
        names = {
            key: {number: str(name) for number, name in members.items()}
            for key, members in json.loads(note or "{}").items()
        }
    except (ValueError, AttributeError, RecursionError):
        names = {}
    return names | {
        f"{stored.name}.{field.name}": {str(each.value): str(each.name) for each in field.enum}
        for stored in types.values()
        for field in stored.fields
        if field.enum
    }


def enum_notes(types: Mapping[str, Stored], note: str | None) -> dict[str, str]:
    """The note for a new file, unless there is nothing to tell or no room for it."""
    text = json.dumps(names := enum_names(types, note), sort_keys=True, separators=(",", ":"))
    return {NOTE: text} if names and len(text) <= lib.RTK_MAX_NOTE_SIZE else {}
