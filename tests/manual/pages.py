"""Reads the manual: its examples with their marks, its headings and its links."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MARK = re.compile(r"<!-- (not run|file|needs|adding|exits|output)(?: `(.+?)`)?(?:: (.+?))? -->")


@dataclass
class Block:
    place: str
    language: str
    text: str
    marks: list[tuple[str, str, str]]  # the verb, the text of the commands it is for, the value

    def mark(self, verb, command=""):
        """The values of the marks that apply to the whole block, or to this command of it."""
        return [value for each, scope, value in self.marks if each == verb and scope in command]

    @property
    def commands(self):
        lines = self.text.replace("\\\n", "").splitlines() if self.language == "sh" else []
        return [re.sub(r"\s+# .*", "", line) for line in lines if line.strip()]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    found, marks = [], []
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            found.append(Block(f"{page.name}:{token.map[0] + 1}", token.info, token.content, marks))
        is_comment = token.type == "html_block"
        marks = marks + MARK.findall(token.content) if is_comment else []
    return found


def anchors(page):
    """The headings' ids, as GitHub makes them."""
    found = []
    for opening, inline in pairwise(tokens(page)):
        if opening.type == "heading_open":
            words = "".join(child.content for child in inline.children)
            found.append(re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-"))
    return {
        f"{name}-{before}" if (before := found[:at].count(name)) else name
        for at, name in enumerate(found)
    }


def links(page):
    """The targets of the links and pictures within the project."""
    children = (child for token in tokens(page) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in children)
    return [target for target in targets if target and not re.match(r"\w+:", target)]
