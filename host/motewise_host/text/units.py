"""Durations, sizes and ranges: as users type them, and as they are shown."""

import math
import re
from collections.abc import Iterable

from motewise_host.text.wording import rounded
from motewise_sim.errors import InputError

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_AMOUNT = r"(\d{1,15}(?:\.\d*)?|\.\d+)\s*"


def duration(text: str, what: str = "a duration") -> float:
    """Seconds from `500ms`, `5s`, `10m`, `2h`, `1d` or `1h30m`; a bare number is seconds."""
    part = _AMOUNT + r"(ms|min|[smhd]|$)\s*"
    spelled = str(text).strip().lower()
    if re.fullmatch(f"(?:{part})+", spelled):
        seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(part, spelled))
        if seconds > 0:
            return seconds
    raise InputError(f"{what} must be above zero and written like 5s, 10m or 2h, not {text!r}")


def size(text: str, what: str = "a size") -> int:
    """Bytes from `4096`, `80k`, `80kB`, `2M` or `1GiB`; k is 1,024."""
    match = re.fullmatch(_AMOUNT + r"([kmg]?)(?:i?b)?", str(text).strip().lower())
    if match and (count := int(float(match[1]) * _BYTES[match[2]])):
        return count
    raise InputError(f"{what} must be above zero and written like 80k or 2M, not {text!r}")


def ranges(texts: Iterable[str] | None) -> dict[str, tuple[float, float]]:
    """{name as typed: (low, high)} from `--range` values. `Table.match` settles the names."""
    found = {}
    for text in texts or ():
        name, _, span = text.rpartition("=")
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            name = ""
        if not name:
            raise InputError(f"--range {text}: write NAME=LOW:HIGH, like temperature=-40:85")
        if not (low < high and math.isfinite(high - low)):
            raise InputError(f"--range {text}: LOW must be below HIGH, and both finite")
        if max(-low, high) > 1e100 or high - low < 1e-100:  # a variance must fit a double
            raise InputError(f"--range {text}: it must lie within ±1e100, and span 1e-100 or more")
        found[name.strip()] = (low, high)
    return found


def period(milliseconds: float) -> str:
    """The way that fleet.toml spells it."""
    for unit, size in (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000)):
        if milliseconds and milliseconds % size == 0:
            return f"{milliseconds // size:.0f}{unit}"
    return f"{milliseconds:.0f}ms"


def span(seconds: float, roughly: bool = False) -> str:
    """`42.3 s`, `5.25 min`, `12.4 d`; or roughly, `42 s`, `5 min`, `12 days`."""
    sizes = {"days" if roughly else "d": 86400, "h": 3600, "min": 60}
    unit = next((unit for unit in sizes if abs(seconds) >= 2 * sizes[unit]), "s")
    count = seconds / sizes.get(unit, 1)
    places = 0 if count >= 1 else 1
    return f"{count:,.{places}f} {unit}" if roughly else f"{rounded(count)} {unit}"
