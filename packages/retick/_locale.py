"""Names that the locale cannot spell. Python holds their bytes as halves of surrogate pairs."""

import os


def as_text(name: str) -> str:
    """A path or an argument as text that a file can hold. Such bytes are taken for UTF-8."""
    try:
        return name.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeError:
        return name.encode(errors="replace").decode()


def as_path(text: str) -> str:
    """The way back, for a path that a file holds."""
    try:
        os.fsencode(text)
    except UnicodeError:
        return os.fsdecode(text.encode())
    return text
