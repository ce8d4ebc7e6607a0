"""Times in any spelling, as seconds. Those without a zone are taken as UTC."""

import re

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables import cells
from motewise_host.tables.layout import Layout
from motewise_sim.errors import InputError

DAY = 86400.0
_UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600, "serial": DAY}
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|millis|milliseconds",
    "us": "us|µs|micros|microseconds",
    "ns": "ns",
    "min": "min|minutes?",
    "h": "h|hours?",
}
_SERIAL_1970, _SERIAL_2100 = 25569, 73051  # a spreadsheet counts days from the end of 1899
_ORDERS = {"day-first": "%d{0}%m{0}", "month-first": "%m{0}%d{0}"}
_CLOCKS = [
    *(" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%n", " %I:%M:%S %p", " %I:%M %p", " %I:%M:%S.%n %p"),
    *(" %H:%M:%S%z", " %H:%M:%S.%n%z", " %H:%M:%S %z", " %H:%M:%S.%n %z", " %H:%M:%S %Z"),
]


def literal(text: str) -> str:
    """A string for SQL."""
    return "'" + text.replace("'", "''") + "'"


def _compact_pattern(layout: Layout, columns: list[int]) -> str:
    """For times like 20240131 and 20240131235959, which would pass for numbers."""
    texts = [text for text in layout.column(columns[0]) if text]
    date = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
    for pattern, digits in ("%Y%m%d", 0), ("%Y%m%d%H%M", 4), ("%Y%m%d%H%M%S", 6):
        if len(columns) == 1 and all(re.fullmatch(rf"{date}\d{{{digits}}}", t) for t in texts):
            return pattern
    return ""


class TimeReader:
    """Reads one file's times: `expressions` go into its scan, and `seconds` takes their results.

    There are two expressions where day and month could stand either way round, since the date
    that settles it may be the file's last.
    """

    def __init__(self, layout: Layout, columns: list[int], time_format: str | None) -> None:
        if time_format and "%" not in time_format and time_format not in (*_UNITS, *_ORDERS):
            known = ", ".join((*_ORDERS, *_UNITS))
            raise InputError(f"--time-format takes {known} or a pattern, not {time_format!r}")
        self.path = layout.path
        self.name = ",".join(layout.names[i] for i in columns)
        self.format = time_format or _compact_pattern(layout, columns)
        self.text = "trim(concat_ws(' ', " + ", ".join(f"trim(c{i})" for i in columns) + "))"
        examples = (" ".join(row[i] for i in columns) for row in layout.sample)
        self.example = next((e for e in examples if cells.kind(e) == cells.TIME), "")
        self.is_number = len(columns) == 1 and layout.is_number(columns[0])
        self.is_number &= "%" not in self.format
        self.is_clock = bool(re.match(r"\d+:", self.example)) and "%" not in self.format
        self.expressions = self._expressions()

    def _expressions(self) -> list[str]:
        if self.is_number:
            return [f"try_cast(replace({self.text}, ',', '.') AS DOUBLE)"]
        if "%" in self.format:
            if re.search("%[^-aAbBdfgHIjmMnpSyYzZ%]", self.format):
                raise InputError(f"--time-format {self.format} is not a strptime pattern")
            return [f"epoch(try_strptime({self.text}, {literal(self.format)}))"]
        if self.is_clock:
            return [self._spelled(["%Y-%m-%d"], "1970-01-01 ")]
        if match := re.match(r"\d\d?([-/.])\d\d?\1(\d+)", self.example):
            year = "%Y" if len(match[2]) == 4 else "%y"
            # Only dates with slashes or dashes are ever written month first.
            usual = ["day-first"] if match[1] == "." else list(_ORDERS)
            orders = [self.format] if self.format in _ORDERS else usual
            return [self._spelled([_ORDERS[order].format(match[1]) + year]) for order in orders]
        if re.match(r"\d{4}", self.example) or not self.example:
            iso = f"epoch(try_cast({self.text} AS TIMESTAMPTZ))"
            return [f"coalesce({iso}, {self._spelled(['%Y-%m-%d', '%Y/%m/%d', '%Y.%m.%d'])})"]
        named = ["%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y"]
        return [self._spelled(named)]

    def _spelled(self, dates: list[str], prefix: str = "") -> str:
        patterns = [date + clock for date in dates for clock in _CLOCKS]
        text = f"replace(replace(nullif({self.text}, ''), ', ', ' '), ',', '.')"
        text = f"{literal(prefix)} || {text}"
        if re.search(r"\dT\d", self.example):
            text = f"regexp_replace({text}, '(\\d)T(\\d)', '\\1 \\2')"
        # One by one, because a zone in one pattern of a list changes the type of them all.
        tries = (f"epoch(try_strptime({text}, {literal(p)}))" for p in patterns)
        return f"coalesce({', '.join(tries)})"

    def seconds(self, readings: list[NDArray[np.float64]]) -> NDArray[np.float64]:
        """From each expression's results over the whole file."""
        seconds = min(readings, key=lambda reading: np.isnan(reading).sum())
        if len(readings) == 2 and not np.array_equal(readings[0], readings[1], equal_nan=True):
            gaps = [np.isnan(reading) for reading in readings]
            if np.array_equal(gaps[0], gaps[1]):
                raise InputError(
                    f"{self.path}: {self.example!r} in {self.name} could be day or month first;"
                    " give --time-format day-first or --time-format month-first"
                )
            if (np.isnan(seconds) > (gaps[0] & gaps[1])).any():
                raise InputError(f"{self.path}: {self.name} mixes day-first and month-first dates")
        known = ~np.isnan(seconds)
        if not known.any():
            raise InputError(f"{self.path} has no times in {self.name}")
        if self.is_clock:
            midnights = np.diff(seconds[known], prepend=0) < -DAY / 2
            seconds[known] += DAY * np.cumsum(midnights)
        if not self.is_number:
            return seconds
        unit = self.format if self.format in _UNITS else self._unit(seconds[known])
        if unit == "serial":
            return np.round((seconds - _SERIAL_1970) * DAY, 3)
        return seconds * _UNITS[unit] if _UNITS[unit] >= 1 else seconds / round(1 / _UNITS[unit])

    def _unit(self, values: NDArray[np.float64]) -> str:
        for unit, spellings in _UNIT_WORDS.items():
            if re.search(rf"(?<![a-z])({spellings})(?![a-z])", self.name.lower()):
                return unit
        if values.min() > _SERIAL_1970 and values.max() < _SERIAL_2100:
            if "date" in self.name.lower():
                return "serial"
            if (values % 1).any():
                raise InputError(
                    f"{self.path}: {values[0]:g} in {self.name} could be seconds or a spreadsheet's"
                    " date; give --time-format s or --time-format serial"
                )
        # Unix time passed 1e8 seconds in 1973 and reaches 1e11 in the year 5138.
        return ("s", "ms", "us", "ns")[np.searchsorted([1e11, 1e14, 1e17], np.median(values))]
