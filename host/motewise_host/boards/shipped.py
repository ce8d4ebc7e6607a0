"""Files that travel in the wheel beside the packages."""

from pathlib import Path

_BESIDE = Path(__file__).parents[2]


def shipped(path: str) -> Path:
    """`firmware/main.py` or `boards/profiles`, from the checkout if this runs from one."""
    in_checkout = _BESIDE.name == "host"
    return (_BESIDE.parent if in_checkout else _BESIDE / "motewise_shipped") / path
