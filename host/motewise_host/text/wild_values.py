"""Whose readings lay outside a range, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

from motewise_host.text.wording import counted, first_few

_MOST_MOTES = 10


def whose_rows(counts: Sequence[Mapping[str, Any]]) -> str:
    """`mote b (7 rows), a (1 row)`, from each `mote` and its `rows`."""
    ranked = sorted(counts, key=lambda each: -each["rows"])
    motes = [f"{each['mote']} ({counted(each['rows'], 'row')})" for each in ranked]
    return f"mote {first_few(motes, _MOST_MOTES)}"


def outside_notes(outside: Sequence[Mapping[str, Any]]) -> list[str]:
    """A line for each feature of an Outcome's `outside`."""
    notes = []
    for feature in dict.fromkeys(each["feature"] for each in outside):
        own = [each for each in outside if each["feature"] == feature]
        least, greatest = min(each["least"] for each in own), max(each["greatest"] for each in own)
        values = f"{least:g}" if least == greatest else f"{least:g} to {greatest:g}"
        notes.append(f"Out of range: {feature} {values} on {whose_rows(own)}.")
    return notes
