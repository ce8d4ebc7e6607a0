"""The order in which people expect names."""

import re


def natural(name: str) -> list[str]:
    """A sorting key that puts mote-2 before mote-10."""
    return [
        part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())
    ]
