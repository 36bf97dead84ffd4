"""Bounded reading of the TOML files that people edit."""

import re
import tomllib
from typing import Any, NoReturn

from retick._errors import RetickError
from retick._json import MAX_BYTES, MAX_DEPTH
from retick._reading import nesting, read_text

_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)
# tomllib's time and memory grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"(?:\.[\w \t-]*+){{{MAX_DEPTH}}}")


def read_toml(path: str) -> dict[str, Any]:
    def refuse(problem: str) -> NoReturn:
        raise RetickError(f"{path}: {problem}", code="malformed_input") from None

    text = read_text(path, MAX_BYTES)
    bare = _STRING_OR_COMMENT.sub("", text)
    if nesting(bare.encode()) > MAX_DEPTH or _DEEP_KEY.search(bare):
        refuse(f"nested more than {MAX_DEPTH} deep; flatten it")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        refuse(f"not valid TOML: {error}")
    except ValueError:
        refuse("not valid TOML: an integer has thousands of digits")
