"""Counts, shares, lists and hints, as people write them."""

import difflib
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 mote`, `1,000 motes`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def rounded(value: float, digits: int = 3) -> str:
    """`digits` significant digits, but every one before the point: 0.0123, 12.3, 12,345."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 or not share else f"{share:.1e}"


def first_few(names: Sequence[object], most: int) -> str:
    """`a, b and 7 more`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def listing(names: Sequence[str], most: int = 12) -> str:
    """The first few of a table's names, which may be of any length."""
    return first_few([name if len(name) <= 60 else name[:57] + "..." for name in names], most)


def suggestion(word: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = difflib.get_close_matches(str(word).lower(), choices, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"
