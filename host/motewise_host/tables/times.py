"""Times in any spelling, as seconds. Those without a zone are taken as UTC."""

import re
import time

import numpy as np

from motewise_host.tables import cells, chronology, dates
from motewise_host.tables.chronology import Seconds
from motewise_host.tables.dates import DAY, ORDERS
from motewise_host.tables.layout import Layout
from motewise_sim.errors import InputError

_UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": 3600, "d": DAY, "serial": DAY}
_UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|millis|milliseconds",
    "us": "us|µs|micros|microseconds",
    "ns": "ns",
    "min": "mins?|minutes?",
    "h": "h|hours?",
    "d": "d|days?",
}
_PART_SECONDS = {"minute": 60, "second": 1, "millisecond": 0.001}
_SERIAL_1970, _SERIAL_2100 = 25569, 73051  # a spreadsheet counts days from the end of 1899
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?"
_NO_DATE = r"\b(0000\D00\D00|00?[-/.]00?[-/.]\d|\d+[-/.]00?[-/.]00?\b|165:165)"  # of a dead RTC
_MOST_SPELLINGS = 40
_UNREAD = "'-inf'::DOUBLE"


def literal(text: str) -> str:
    """A string for SQL."""
    return "'" + text.replace("'", "''") + "'"


def _number(column: int) -> str:
    return f"try_cast(replace(c{column}, ',', '.') AS DOUBLE)"


def _is_long_year(spelling: tuple[str, float]) -> bool:
    """Such a pattern comes last, since it also reads 25, as the year 25."""
    return "%Y" in spelling[0]


class TimeReader:
    """Reads one file's times: `expressions` go into its scan, which appends to `readings`.

    There is an expression for each order of day, month and year, since the date that settles the
    order may be the last. Spellings are learned from the cells that no known one reads.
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
        self.readings: list[dict[str, Seconds]] = []
        self.is_dated = False  # else a counter, or a time of day
        self._patterns: dict[str, dict[tuple[str, float], None]] = {order: {} for order in ORDERS}
        self._added = ""  # SQL for the parts that are numbers
        first = next(iter(parts.values()))
        texts = [text for text in layout.column(first) if text]
        compact = not time_format and all(re.fullmatch(_COMPACT, text) for text in texts)
        self.is_number = len(parts) == 1 and layout.is_number(first) and not compact
        self.is_number &= "%" not in self.format
        self.text = f"c{first}"
        self._cells = " || ' ' || ".join(f"trim(c{i})" for i in parts.values())
        if "%" in self.format:
            self.text = self._cells
            self._patterns = dict.fromkeys(ORDERS, {(self.format, 0.0): None})
            self.is_dated = True
        elif len(parts) > 1:
            self._join(layout, parts, is_serial=layout.is_number(first) and not compact)
        elif self.is_number and layout.unit(first):
            self.text = f"replace(c{first}, {literal(layout.unit(first))}, '')"
        for row in layout.sample[:: len(layout.sample) // 20 + 1] if not self._added else ():
            self.learn(" ".join(row[i] for i in parts.values()))
        self._unit_text = f"{self.name} {layout.unit(first)}".lower()

    def _join(self, layout: Layout, parts: dict[str, int], is_serial: bool) -> None:
        whole = {part: f"try_cast({_number(i)} AS INTEGER)" for part, i in parts.items()}
        texts, added = [], []
        if "year" in parts:
            year = f"({whole['year']} + CASE WHEN {whole['year']} < 69 THEN 2000"
            year += f" WHEN {whole['year']} < 100 THEN 1900 ELSE 0 END)"
            if "day of year" in parts:
                texts, added = (
                    [f"{year} || '-1-1'"],
                    [f"({_number(parts['day of year'])} - 1) * {DAY}"],
                )
            else:
                month = f"coalesce({whole['month']}::VARCHAR, trim(c{parts['month']}))"
                texts = [f"{year} || '-' || {month} || '-' || {whole['day']}"]
        elif "date" in parts and is_serial:
            texts, added = ["'1899-12-30'"], [f"{whole['date']} * {DAY}::DOUBLE"]
        elif "date" in parts:
            texts = [f"c{parts['date']}"]
            if any(":" in cell for cell in layout.column(parts["date"])):
                texts = [f"regexp_replace({texts[0]}, '[ T]0?0:00.*', '')"]
        for part, i in parts.items():
            if part in ("clock", "am pm") and not layout.is_number(i):
                texts.append(f"c{i}")
            elif part in ("clock", "hour"):
                added.append(self._clock_number(layout, i, part))
            elif part in _PART_SECONDS:
                added.append(f"{_number(i)} * {_PART_SECONDS[part]}")
        self.text = " || ' ' || ".join(texts) or "'0:00'"
        self._added = "".join(f" + {each}" for each in added)
        filled = " AND ".join(f"c{i} IS NOT NULL" for i in parts.values())
        self.text = (
            f"CASE WHEN {filled} THEN coalesce({self.text}, {self._cells}) END"
            if added
            else self.text
        )

    def _clock_number(self, layout: Layout, column: int, part: str) -> str:
        """Seconds for a time of day that is one number: 13 hours, 0.5625 days, 1330 or 133000."""
        values, n = np.array(layout.numbers(column)), _number(column)
        whole = not (values % 1).any()
        if values.max() < 1 and part == "clock":
            return f"round({n} * {DAY}, 1)"
        if values.max() <= 24 and (whole or part == "hour"):
            return f"{n} * 3600"
        if whole and (values % 100 < 60).all():
            if values.max() <= 2400 and max(map(len, layout.column(column))) != 6:
                return f"floor({n} / 100) * 3600 + {n} % 100 * 60"
            if values.max() <= 240000 and (values % 10000 < 6000).all():
                return f"floor({n} / 10000) * 3600 + floor({n} / 100) % 100 * 60 + {n} % 100"
        raise InputError(
            f"{self.path}: cannot tell what time of day {values.max():g} in {layout.names[column]}"
            " is; give --time-column with one column, or --time-format with a pattern"
        )

    def expressions(self) -> dict[str, str]:
        """SQL for each order, with minus infinity for a cell that it does not read."""
        if self.is_number:
            number = f"try_cast(replace({self.text}, ',', '.') AS DOUBLE)"
            return dict.fromkeys(
                ORDERS, f"CASE WHEN isfinite({number}) THEN {number} ELSE {_UNREAD} END"
            )
        # One by one, because a zone in one pattern of a list changes the type of them all.
        tries = {
            order: [
                self._parsed(pattern, shift) for pattern, shift in sorted(known, key=_is_long_year)
            ]
            for order, known in self._patterns.items()
        }
        added = f" + coalesce(0{self._added}, {_UNREAD})" if self._added else ""
        return {o: f"coalesce({', '.join([*tries[o], _UNREAD])}){added}" for o in tries}

    def _parsed(self, pattern: str, shift: float) -> str:
        if shift and re.fullmatch("%H:%M(:%S(.%[fn])?)?", pattern):  # may be 25:00, from a start
            return f"epoch(try_cast(replace({self.text}, ',', '.') AS INTERVAL))"
        return f"epoch(try_strptime({self.text}, {literal(pattern)})) + {shift}"

    def learn(self, text: str) -> bool:
        """Whether `text` is spelled in a new way, which `expressions` reads from now on."""
        found = {} if self.is_number or "%" in self.format else dates.patterns(text.strip())
        if self.format in ORDERS:
            found = dict.fromkeys(ORDERS, found[self.format]) if self.format in found else {}
        new = {o: spelling for o, spelling in found.items() if spelling not in self._patterns[o]}
        if not new or max(map(len, self._patterns.values())) >= _MOST_SPELLINGS:
            return False
        self.example = self.example or text.strip()
        self.is_dated |= dates.has_date(text.strip())
        for order, spelling in new.items():
            self._patterns[order][spelling] = None
        return True

    def is_no_time(self, text: str) -> bool:
        return cells.kind(text) == cells.MISSING or bool(re.search(_NO_DATE, text))

    def _from_numbers(self, values: Seconds) -> Seconds:
        unit = self.format if self.format in _UNITS else self._unit(values[~np.isnan(values)])
        if unit == "serial":
            self.is_dated = True
            return np.round((values - _SERIAL_1970) * DAY, 3)
        seconds = values * _UNITS[unit] if _UNITS[unit] >= 1 else values / round(1 / _UNITS[unit])
        # A counter passes through the 1970s; a clock that is set leaps over them.
        self.is_dated = (seconds > 6e8).any() and not ((seconds > 1e8) & (seconds < 3e8)).any()
        self.is_dated &= np.nanmedian(seconds) < 4e9
        return seconds

    def _unit(self, values: Seconds) -> str:
        named = (
            u
            for u, w in _UNIT_WORDS.items()
            if re.search(rf"(?<![a-z])({w})(?![a-z])", self._unit_text)
        )
        unit = next(named, None)
        if unit in (None, "d") and _SERIAL_1970 <= values.min() <= values.max() < _SERIAL_2100:
            if unit or "date" in self._unit_text:
                return "serial"
            step = np.median(np.diff(np.unique(values))) if np.ptp(values) else 1
            recent = 32874 < np.median(values) < _SERIAL_1970 + time.time() / DAY + 3660  # 1990 on
            tenths = (values.round(3) == values).all() and (values * 24 % 1).any()
            if recent and step <= 1 and not tenths:
                self.notes.append(f"{self.name} is read as a spreadsheet's dates.")
                return "serial"
            if (recent and step <= 31) or (values % 1).any():
                raise InputError(
                    f"{self.path}: {values[0]:g} in {self.name} could be seconds or a spreadsheet's"
                    " date; give --time-format s or --time-format serial"
                )
        # Unix time passed 1e8 seconds in 1973 and reaches 1e11 in the year 5138.
        late = values[values > 1e8]
        size = np.median(late) if len(late) > 1 or len(values) < 3 and len(late) else 0
        return unit or ("s", "ms", "us", "ns")[np.searchsorted([1e11, 1e14, 1e17], size)]

    def _in_likeliest_order(self, own: dict[str, Seconds], shared: list[str]) -> Seconds:
        orders = chronology.likeliest(own)
        seconds = own[orders[0]]
        if all(reading is seconds for reading in own.values()):
            return seconds
        if np.isnan(seconds).sum() > np.isnan(np.fmax.reduce([*own.values()])).sum():
            raise InputError(f"{self.path}: {self.name} mixes day-first and month-first dates")
        orders = [order for order in orders if order in shared] or orders
        if "day-first" in orders and re.search(r"\d\. ?\d+\.", self.example):
            orders = [order for order in orders if order != "month-first"]  # never with dots
        if len(orders) > 1 and "year-first" in orders:
            # The rarest order stays in question only if it makes the log more recent.
            last = {order: np.nanmax(own[order]) for order in orders}
            if not last[orders[0]] < last["year-first"] < time.time() + DAY:
                orders.remove("year-first")
        seconds = own[orders[0]]
        if not all(np.array_equal(own[order], seconds, equal_nan=True) for order in orders):
            raise InputError(
                f"{self.path}: {self.example!r} in {self.name} could be {' or '.join(orders)};"
                " give " + " or ".join(f"--time-format {order}" for order in orders)
            )
        if sum(np.isnan(r).sum() == np.isnan(seconds).sum() for r in own.values()) > 1:
            self.notes.append(f"Dates in {self.name} are read {orders[0]}.")
        return seconds


def seconds_of(readers: list[TimeReader]) -> Seconds:
    """The times of all files. One that leaves its date order open takes that of the others."""
    files = [_concatenated(reader.readings) for reader in readers]
    shared = chronology.likeliest(_concatenated(files)) if len(files) > 1 else []
    found = []
    for reader, readings in zip(readers, files, strict=True):
        if all(np.isnan(reading).all() for reading in readings.values()):
            raise InputError(f"{reader.path} has no times in {reader.name}")
        seconds = reader._in_likeliest_order(readings, shared)
        if not reader.is_number and chronology.lacks_am_pm(seconds):
            raise InputError(f"{reader.path}: {reader.name} has a 12-hour clock without AM and PM")
        found.append(reader._from_numbers(seconds) if reader.is_number else seconds)
    return np.concatenate(found)


def _concatenated(parts: list[dict[str, Seconds]]) -> dict[str, Seconds]:
    """Orders that share their arrays go on sharing them."""
    made = {tuple(id(part[order]) for part in parts): order for order in ORDERS}
    joined = {key: np.concatenate([part[order] for part in parts]) for key, order in made.items()}
    return {order: joined[tuple(id(part[order]) for part in parts)] for order in ORDERS}
