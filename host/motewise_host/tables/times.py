"""Times in any spelling, as seconds. Those without a zone are taken as UTC."""

import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewise_host.tables import cells, chronology, dates, time_parts
from motewise_host.tables.chronology import Seconds
from motewise_host.tables.dates import DAY, ORDERS
from motewise_host.tables.layout import Layout
from motewise_host.tables.time_parts import literal
from motewise_sim.errors import InputError

Fetch = Callable[[list[str]], list[NDArray[Any]]]  # SQL expressions to columns of one block

_UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600, "d": DAY, "serial": DAY}
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msec|millis|milliseconds",
    "us": "us|µs|micros|microseconds",
    "ns": "ns",
    "min": "mins?|minutes?",
    "h": "h|hours?",
    "d": "d|days?",
}
# A spreadsheet counts days from the end of 1899.
_SERIAL_1970, _SERIAL_1990, _SERIAL_2100 = 25569, 32874, 73051
_DEAD_CLOCK = r"^\s*(0000\D00\D00|00?[-/.]00?[-/.]\d|\d+[-/.]00?[-/.]00?\b)|165\D165"
_MOST_SPELLINGS = 40
_UNREAD = "'-inf'::DOUBLE"
_YEAR_1000 = -3e10  # %Y also reads 25, as the year 25


class TimeReader:
    """Reads one file's times: `expressions` go into its scan, and `take` gets their results.

    There is an expression for each order of day, month and year that has read every row so far.
    Spellings are learned from the cells that no known one reads.
    """

    def __init__(self, layout: Layout, parts: dict[str, int], time_format: str | None) -> None:
        self.format = time_format or ""
        if time_format and "%" not in time_format and time_format not in (*_UNITS, *ORDERS):
            known = ", ".join((*ORDERS, *_UNITS))
            raise InputError(f"--time-format takes {known} or a pattern, not {time_format!r}")
        if re.search("%[^-aAbBdfgHIjmMnpSyYzZ%]", self.format):
            raise InputError(f"--time-format {self.format} is not a strptime pattern")
        self.path, self.notes = layout.path, layout.notes
        self.name = ",".join(layout.names[i] for i in parts.values())
        self.example = ""
        self.is_dated = "%" in self.format  # or else a counter, or a time of day
        self.readings: list[dict[str, Seconds]] = []  # of each block, by order
        given = [(self.format, 0.0)] * self.is_dated
        self._patterns = {o: [*given] for o in ORDERS if self.format not in {*ORDERS} - {o}}

        first, *others = parts.values()
        texts = filter(None, layout.column(first))
        spelled = dates.COMPACT + (
            r"|\d{6}" if re.search("(?i)dat[eu]", layout.names[first]) else ""
        )
        compact = self.format not in _UNITS and all(re.fullmatch(spelled, text) for text in texts)
        counts = layout.is_number(first) and not (compact or given)
        self.is_number = counts and not others
        self._unit = layout.unit(first)
        self._number = time_parts.number(layout, first) if self.is_number else ""
        self._columns = [f"c{i}" for i in parts.values()]
        self._text, self._added = " || ' ' || ".join(self._columns), list[str]()
        if others and not given:
            self._text, self._added = time_parts.joined(layout, parts, is_serial=counts)
        for row in layout.sample[:: len(layout.sample) // 20 + 1] if not self._added else ():
            if sum(map(bool, row)) > len(parts):
                self._learn(" ".join(row[i] for i in parts.values()))

    @property
    def kind(self) -> str:
        return "date" if self.is_dated else "counter" if self.is_number else "clock"

    def expressions(self) -> list[str]:
        return list(dict.fromkeys(map(self._expression, self._patterns)))

    def _expression(self, order: str) -> str:
        if self.is_number:
            return f"coalesce({self._number}, {_UNREAD})"
        # One by one, because a zone in one pattern of a list changes the type of them all.
        known = sorted(self._patterns[order], key=lambda each: "%Y" in each[0])
        tries = [self._parsed(pattern, shift) for pattern, shift in known]
        terms = [[*tries, _UNREAD], *([term, _UNREAD] for term in self._added)]
        return " + ".join(f"coalesce({', '.join(term)})" for term in terms)

    def _parsed(self, pattern: str, shift: float) -> str:
        text = self._text
        if shift and re.fullmatch("%H:%M(:%S(.%[fn])?)?", pattern):  # may be 25:00
            return f"epoch(try_cast(replace({text}, ',', '.') AS INTERVAL))"
        if "%P" in pattern:
            text = rf"regexp_replace({text}, '(?i)([ap])(\. ?m\.)? *$', '\1m')"
        return f"epoch(try_strptime({text}, {literal(pattern.replace('%P', '%p'))})) + {shift}"

    def _learn(self, text: str) -> bool:
        """Whether `text` is spelled in a new way, which `expressions` reads from now on."""
        found = {} if self.is_number or "%" in self.format else dates.patterns(text := text.strip())
        new = [o for o, known in self._patterns.items() if o in found and found[o] not in known]
        if not new or len(self._patterns[new[0]]) >= _MOST_SPELLINGS:
            return False
        self.example = self.example or text
        self.is_dated |= dates.has_date(text)
        for order in new:
            self._patterns[order].append(found[order])
        return True

    def take(
        self, results: list[Seconds], data: NDArray[np.bool_], values: NDArray[Any], fetch: Fetch
    ) -> tuple[int, str] | None:
        """Keep a block's times, or return a row that cannot be read, and why."""
        read = [np.isfinite(result) & (result > _YEAR_1000) for result in results]
        by_some = np.logical_or.reduce(read)
        if len(unread := np.flatnonzero(data & ~by_some)):
            texts = fetch([f"coalesce({text}, '')" for text in (self._text, *self._columns)])
            for row, text, *parts in zip(unread, *(each[unread] for each in texts), strict=True):
                if cells.MISSING in map(cells.kind, parts) or re.search(_DEAD_CLOCK, text):
                    continue
                # A row without values may be a banner, or one that was cut off within its time.
                is_bare = np.isnan(values[row]).all()
                if (not is_bare or dates.has_clock(text)) and self._learn(text):
                    return self.take(fetch(self.expressions()), data, values, fetch)
                if is_bare:
                    continue
                shown = " ".join(parts)[:40]
                if dates.lacks_year(text) and "%" not in self.format:
                    advice = "give its pattern, like --time-format '%b %d %H:%M:%S'"
                    return row, f"{shown!r} in {self.name} has no year; {advice}"
                return row, f"cannot read {shown!r} in {self.name} as a time; see --time-format"
        fitting = {
            expression: np.where(own, result, np.nan)[data]
            for expression, result, own in zip(self.expressions(), results, read, strict=True)
            if (own == by_some)[data].all()
        }
        if not fitting:
            row = max(int(np.argmax(data & by_some & ~own)) for own in read)
            return row, f"{self.name} mixes day-first and month-first dates"
        self._patterns = {o: p for o, p in self._patterns.items() if self._expression(o) in fitting}
        self.readings.append({order: fitting[self._expression(order)] for order in self._patterns})
        return None

    def seconds(self, readings: dict[str, Seconds], shared: list[str]) -> Seconds:
        """`shared` are the likeliest orders of all files together."""
        seconds, *others = readings.values()
        if np.isnan(seconds).all():
            raise InputError(f"{self.path} has no times in {self.name}")
        if self.is_number:
            return self._from_numbers(seconds)
        if any(other is not seconds for other in others):
            seconds = readings[self._order(readings, shared)]
        return seconds

    def _order(self, readings: dict[str, Seconds], shared: list[str]) -> str:
        orders = chronology.likeliest(readings)
        orders = [order for order in orders if order in shared] or orders
        if "day-first" in orders and re.search(r"\d\. ?\d+\.", self.example):
            orders = [order for order in orders if order != "month-first"]  # rare with dots
        if len(orders) > 1 and "year-first" in orders:
            # The rarest order stays in question only if it makes the log more recent.
            usual, rare = (np.nanmax(readings[order]) for order in (orders[0], "year-first"))
            orders = orders if usual < rare < time.time() + DAY else orders[:-1]
        if not all(np.array_equal(readings[o], readings[orders[0]], True) for o in orders):
            raise InputError(
                f"{self.path}: {self.example!r} in {self.name} could be {' or '.join(orders)};"
                " give " + " or ".join(f"--time-format {order}" for order in orders)
            )
        self.notes.append(f"Dates in {self.name} are read {orders[0]}.")
        return orders[0]

    def _from_numbers(self, values: Seconds) -> Seconds:
        unit = self.format if self.format in _UNITS else self._unit_of(values[~np.isnan(values)])
        if unit == "serial":
            self.is_dated = True
            return np.round((values - _SERIAL_1970) * DAY, 3)
        seconds = values * _UNITS[unit] if _UNITS[unit] >= 1 else values / round(1 / _UNITS[unit])
        # A counter passes through the 1970s; a clock that is set leaps over them.
        leaps = (seconds > 6e8).any() and not ((seconds > 1e8) & (seconds < 3e8)).any()
        self.is_dated = bool(leaps and np.nanmedian(seconds) < 4e9)
        return seconds

    def _unit_of(self, values: Seconds) -> str:
        name = f"{self.name} {self._unit}".lower()
        named = (u for u, w in _UNIT_WORDS.items() if re.search(rf"(?<![a-z])({w})(?![a-z])", name))
        unit = next(named, None)
        if unit in (None, "d") and _SERIAL_1970 <= values.min() <= values.max() < _SERIAL_2100:
            if unit or "date" in name:
                return "serial"
            step = np.median(np.diff(np.unique(values))) if np.ptp(values) else 1
            recent = _SERIAL_1990 < np.median(values) < _SERIAL_1970 + time.time() / DAY + 3660
            tenths = (values.round(3) == values).all() and (values * 24 % 1).any()
            if recent and step <= 1 and not tenths:
                self.notes.append(f"The numbers in {self.name} are read as a spreadsheet's dates.")
                return "serial"
            if (recent and step <= 31) or (values % 1).any():
                raise InputError(
                    f"{self.path}: {values[0]:g} in {self.name} could be seconds or a spreadsheet's"
                    " date; give --time-format s or --time-format serial"
                )
        # Unix time passed 1e8 seconds in 1973 and reaches 1e11 in the year 5138.
        size = np.median(values[values > 1e8]) if values.max() > 1e8 else 0
        return unit or ("s", "ms", "us", "ns")[np.searchsorted([1e11, 1e14, 1e17], size)]


def seconds_of(readers: list[TimeReader]) -> Seconds:
    """The times of all files. One that leaves its date order open takes that of the others."""
    files = [_concatenated(reader.readings) for reader in readers]
    shared = chronology.likeliest(_concatenated(files)) if len(files) > 1 else []
    pairs = zip(readers, files, strict=True)
    seconds = [reader.seconds(readings, shared) for reader, readings in pairs]
    # Times stay as the logger shows them, so a zone in a header only sets files against each other.
    zones = [dates.zone_in(reader.name) for reader in readers]
    if None not in zones and len(set(zones)) > 1:
        readers[0].notes.append(f"The files' times are moved to the zone of {readers[0].name}.")
        seconds = [s + (zones[0] or 0) - (z or 0) for s, z in zip(seconds, zones, strict=True)]
    joined = np.concatenate(seconds)
    if re.fullmatch("[^yY]*%[bBmj][^yY]*", readers[0].format):  # January follows December
        known = ~np.isnan(joined)
        joined[known] = np.unwrap(joined[known], period=365 * DAY)
    return joined


def _concatenated(parts: list[dict[str, Seconds]]) -> dict[str, Seconds]:
    """For the orders that all parts have. Those that share their arrays go on sharing them."""
    keys = {o: tuple(id(p[o]) for p in parts) for o in ORDERS if all(o in p for p in parts)}
    one_each = {key: order for order, key in keys.items()}
    joined = {key: np.concatenate([part[o] for part in parts]) for key, o in one_each.items()}
    return {order: joined[key] for order, key in keys.items()}
