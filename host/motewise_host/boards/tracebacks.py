"""Puts the real files, lines and names back into what a linked firmware says of its errors."""

import re
from functools import lru_cache

from motewise_host.boards import linked
from motewise_host.boards.linker import Linked

_FRAME = re.compile(
    r'  File "(?:motewise_([0-9a-f]{8})|_)[./](\w+)(?:\.py)?", line (\d{1,6}), in .*'
)
_BUNDLE = re.compile(r'(?:boot|info) \{.*"bundle":"([0-9a-f]{8})"')
# What users' own code raises has real names already.
_OUR_CAUSE = re.compile(r'"last_error":"|^error \{(?!.*"where":"(?:sensor|on_verdict)")')
_ATTRIBUTE = re.compile(r"'(\w+)'( object | )has no attribute '(\w+)'")
_CLASS = re.compile(r"(?<=')[A-Z][A-Z0-9_]*(?=')|(?<=can't convert )[A-Z][A-Z0-9_]*\b")


class Translator:
    """For the lines of one board, in their order."""

    def __init__(self) -> None:
        self._bundle = ""
        self._raised_by_us = False

    def line(self, text: str) -> str:
        ends_our_traceback, self._raised_by_us = self._raised_by_us, False
        if frame := _FRAME.fullmatch(text):
            self._bundle, self._raised_by_us = frame[1] or self._bundle, True
            return (self._bundle and _frame(self._bundle, frame[2], int(frame[3]))) or text
        if text.startswith(("boot {", "info {")):
            self._bundle = found[1] if (found := _BUNDLE.match(text)) else ""
        is_ours = ends_our_traceback and not text.startswith("  File ")
        if "Error: " in text and (is_ours or _OUR_CAUSE.search(text)):
            return _names(text, self._bundle)
        return text


@lru_cache(maxsize=16)
def _map(bundle: str) -> Linked | None:
    return linked.find(bundle) if bundle else None


def _frame(bundle: str, unit: str, line: int) -> str | None:
    name = f"{linked.package(bundle)}.{unit}"
    if not (found := _map(bundle)):
        why = "another version of motewise flashed it; its monitor can name the place"
        return f'  File "{name}", line {line} ({why})'
    origins = found.origins.get(name, [])
    if not 1 <= line <= len(origins) or not (origin := origins[line - 1]):
        return None
    return f'  File "{origin.file}", line {origin.line}, in {origin.function or "<module>"}'


def _names(text: str, bundle: str) -> str:
    if not re.search("(Attribute|Type)Error: ", text) or not (found := _map(bundle)):
        return text

    def attribute(match: re.Match[str]) -> str:
        owner, words, name = match.groups()
        real = found.attributes.get(f"{owner}.{name}") or found.attributes.get(name, name)
        return f"'{owner}'{words}has no attribute '{real}'"

    return _CLASS.sub(
        lambda name: found.classes.get(name[0], name[0]), _ATTRIBUTE.sub(attribute, text)
    )
