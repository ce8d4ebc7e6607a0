"""What the text of one cell means."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from motewise_host.tables import dates

MISSING, NUMBER, TIME, TEXT = "missing", "number", "time", "text"

# A column has few shapes, such as 11.01, however many values it has.
_SHAPE = str.maketrans("23456789", "1" * 8)
_NO_VALUE = re.compile(
    r"|[-–—?.]|-{2,}|n[./]?a\.?|<na>|nat|[-+]?(nan|inf|infinity)|null|none|nil|\\n|ovf|missing"
    r"|unknown|unavailable|undefined|#(n/a|div/0!|value!|num!|ref!|null!|name\?)",
    re.IGNORECASE,
)


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}' ’]\d{{3}})+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-|[-−–] ?(\d.*)")  # (1.5), 1.5- and – 1.5
# A byte that is not UTF-8, such as Windows' degree sign, arrives as \xb0.
_LETTER = r"(?:[^\W\d_]|[%％*'‰°˚℃℉/·^⁻\u3380-\u33df]|\\x\w\w)"
_WITH_UNIT = re.compile(
    rf"[-+−–]?\d[\d.,]*\s?((?!/|[eE]$){_LETTER}{{1,12}}(?:(?<=[m^O])[23]|\([AC]\))?"
    rf"|[%°] ?(?:{_LETTER}|\.){{1,12}}|deg(?:rees)? [CF])"
)


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip()
    negative = _NEGATIVE.fullmatch(text)
    return "-" + "".join(negative.groups("")) if negative else text


def without_unit(cell: str, unit: str) -> str:
    """℃ and °C are one unit."""
    return _tidy(cell).removesuffix(_tidy(unit)) if unit else cell


@lru_cache(maxsize=2**14)
def kind(cell: str) -> str:
    """MISSING, NUMBER, TIME or TEXT; for a number with a unit, NUMBER, a space and the unit."""
    found = _kind_of_shape(cell.translate(_SHAPE))
    match = _WITH_UNIT.fullmatch(cell.strip()) if found == TEXT else None
    return f"{NUMBER} {match[1]}" if match else found


@lru_cache(maxsize=2**14)
def _kind_of_shape(shape: str) -> str:
    text = _tidy(shape)
    if any(pattern.fullmatch(text) for pattern in _NUMBERS.values()):
        return NUMBER
    if _NO_VALUE.fullmatch(text):
        return MISSING
    return TIME if dates.fields(text) else TEXT


def is_value(cell: str) -> bool:
    return kind(cell) not in (TEXT, MISSING)


@lru_cache(maxsize=2**14)
def number(cell: str, mark: str = ".") -> float | None:
    """The value under a decimal mark: NaN if it is missing, None if it is not a number."""
    text = _tidy(cell)
    if _NUMBERS[mark].fullmatch(text):
        value = float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
        return value if math.isfinite(value) else math.nan
    return math.nan if _NO_VALUE.fullmatch(text) else None


def lead(cells: Iterable[str], unit: str) -> int:
    """How many more cells prove a decimal point than a comma, as 18,42 does and 1,842 does not."""
    shapes = Counter(cell.removesuffix(unit).translate(_SHAPE) for cell in cells)
    point, comma = (
        sum(count for shape, count in shapes.items() if _NUMBERS[mark].fullmatch(_tidy(shape)))
        for mark in ".,"
    )
    return point - comma


def decimal_mark(lead: int) -> str | None:
    return None if lead == 0 else "." if lead > 0 else ","


def mote_name(cell: str) -> str:
    """A mote's name, less what a spreadsheet adds to whole numbers: 7.0 and 7e+00 are 7."""
    text = unicodedata.normalize("NFC", cell).strip()
    if re.fullmatch(r"\d+[.,]0+|\d(?:[.,]\d+)?[eE]\+\d\d", text):
        value = float(text.replace(",", "."))
        if value.is_integer():
            return str(int(value))
    return text


def numbered(names: Collection[str]) -> list[Any]:
    """Motes that are all numbers stay numbers in the JSON."""
    if all(name.isdecimal() and len(name) < 16 and name == str(int(name)) for name in names):
        return [int(name) for name in names]
    return list(names)


def mote_key(name: str) -> tuple[str, ...]:
    """Equal for spellings of one mote (07 and 7, A and a.), and sorts node2 before node10."""
    name = unicodedata.normalize("NFKC", name).rstrip(".")
    if name.isdecimal():
        return ("", name.lstrip("0").zfill(24), "")
    parts = re.split(r"(\d+)", name.casefold())
    return (*(p.zfill(24) if i % 2 else p for i, p in enumerate(parts)), name.casefold())
