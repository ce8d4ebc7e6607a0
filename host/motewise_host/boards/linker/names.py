"""MicroPython's own names. Those in its ROM take no heap, so the linker gives them out first."""

import builtins
import itertools
import keyword
import string
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

_ROM = tomllib.loads(Path(__file__).with_name("rom_names.toml").read_text("utf-8"))
IN_EVERY_ROM: list[str] = _ROM["everywhere"].split()
IN_ANY_ROM = {*IN_EVERY_ROM, *_ROM["elsewhere"].split()}
# The methods of a user's summary, rule or neighbour choice, and what they read of their arguments
USERS_NAMES = {"configure", "summarise", "merge", "cost", "pack", "unpack", "choose"}
USERS_NAMES |= {"weight", "mean", "covariance", "summary", "id", "chosen", "waited", "luck"}
_LOWER_CASE_IN_ROM = sorted(filter(str.islower, IN_EVERY_ROM), key=len)
_COMPILERS = {*dir(builtins), "const", "micropython", "uint", "ptr", "ptr8", "ptr16", "ptr32"}


def class_names() -> Iterator[str]:
    yield from filter(str.isupper, IN_EVERY_ROM)
    yield from (f"{word}_" for word in _words(string.ascii_uppercase))


def cheap_names(taken: set[str], first: Iterable[str] = ()) -> Iterator[str]:
    given = {*taken, *keyword.kwlist, *_COMPILERS}
    for name in itertools.chain(first, _LOWER_CASE_IN_ROM, _words(string.ascii_lowercase)):
        if name not in given:
            given.add(name)
            yield name


def _words(letters: str) -> Iterator[str]:
    for length in itertools.count(1):
        yield from map("".join, itertools.product(letters, repeat=length))
