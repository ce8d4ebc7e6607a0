"""How a date or a time of day is spelled, as patterns for strptime."""

import re

ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}
DAY = 86400.0

# These pass for numbers.
COMPACT = (
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?"
    r"|2[1-9](0[1-9]|1[0-2])[0-3]\d[0-2]\d([0-5]\d){2}"
)

# Only English ones are read, but the others must be known for dates, to be refused as such.
_MONTH = r"(?=ja|gen|ene|f[eé]|m[aä]|a[pvbuog]|ju|se[pt]|o[ck]t|nov|d[eéi][cz])[^\W\d_]{3,9}"
_DATES = (
    r"(?P<a>\d{4}|\d\d?)(?P<mark>[-/.] ?)(?P<b>\d\d?)(?P=mark)(?P<c>\d{4}|\d\d?)\.?",
    r"(?P<a>\d{4})[年:](?P<b>\d\d?)[月:](?P<c>\d\d?)(?:日|(?= ))",
    rf"(?P<a>\d{{4}}|\d\d?)\.?[-/ ]?(?P<b>{_MONTH})\.?,?[-/ ]?(?P<c>\d{{4}}|\d\d?)",
    rf"(?P<a>{_MONTH})\.?[-/ ] ?(?P<b>\d\d?),?[-/ ](?P<c>\d{{4}}|\d\d)",
    r"(?!2[1-9])(?P<a>\d{4})(?P<b>\d\d)(?P<c>\d\d)",
)
_END = (
    r"(?:[.,:](?P<n>\d+))?)?(?:\s?(?:(?P<p>[ap]m)|(?P<P>[ap](?:\. ?m\.)?)))?"
    r"(?: ?(?:gmt|utc)?(?P<z>[-+]\d\d(?::?\d\d)?)(?: [a-z]{3,4}| \([a-z ]+\))?"
    r"| ?(?:gmt|utc)(?P<hours>[-+]\d)| ?z| uhr| (?P<Z>[a-z]{3,4}|[a-z]+/\w+))?"
)
_CLOCK = rf"(?P<H>\d{{1,5}}): ?(?P<M>\d\d?)(?:: ?(?P<S>\d\d?){_END}"
# Only after a date can 00.30.00, 00-30-00, 00h30 and 003000 be told from other things.
_LOOSE_CLOCK = rf"(?P<H>\d\d)(?:h|[-._](?=\d\d[-._]))?(?P<M>\d\d)(?:[-._]?(?P<S>\d\d){_END}"
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}),? )?"
_SHORT_DATE = r"(?P<a>\d\d)(?P<b>\d\d)(?P<c>\d\d)"
_YEARLESS = (
    rf"(?P<a>{_MONTH})\.?[-/ ] ?(?P<b>\d\d?)",
    rf"(?P<a>\d\d?)\.?[-/ ]?(?P<b>{_MONTH})",
    r"(?P<a>\d\d?)[-/.](?P<b>\d\d?)",
)
_SPELLINGS = [
    # First, or the hour in `Jan 01 13:00:00` would pass for the year.
    *(rf"{_WEEKDAY}{date}\.?,? +{_CLOCK}" for date in _YEARLESS),
    *(rf"{_WEEKDAY}{date}(?:(?:,?\s+|[t_:,-]| - | at ){_CLOCK})?" for date in _DATES),
    *(rf"{_CLOCK},?\s+{date}" for date in _DATES[:4]),
    *(rf"{date}[t _-]?{_LOOSE_CLOCK}" for date in _DATES[::4]),
    rf"{_WEEKDAY}(?P<a>{_MONTH}) +(?P<b>\d\d?) {_CLOCK} (?P<c>\d{{4}})",
    rf"{_DATES[0]} \((?P<weekday>[a-z]{{3,9}})\) {_CLOCK}",
    _CLOCK,
    rf"{_DATES[4]}(?P<H>\d\d)",
    rf"{_SHORT_DATE}(?:[t _-]?{_LOOSE_CLOCK})?",
]
# Hours ahead of UTC. The time zone database lacks these names, or has them for other places.
_ZONES = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
_ZONES |= {"EEST": 3, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EST": -5, "EDT": -4}
_ZONES |= {"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def fields(text: str) -> re.Match[str] | None:
    """The date's fields are the groups a, b and c, and the others have strptime's letters."""
    if len(text) > 80 or not re.search(r"\d\D{0,12}\d", text):
        return None
    found = (re.fullmatch(rf"[\['‘]?{s}[\]'’]?", text, re.IGNORECASE) for s in _SPELLINGS)
    return next(filter(None, found), None)


def zone_in(name: str) -> float | None:
    """The seconds ahead of UTC that a column's name gives, as in `Date Time, GMT+02:00`."""
    if offset := re.search(r"(?:GMT|UTC) ?([-+])(\d\d?):?(\d\d)?", name):
        return int(offset[1] + "60") * (60 * int(offset[2]) + int(offset[3] or 0))
    return next((3600 * _ZONES[w] for w in re.findall("[A-Z]+", name) if w in _ZONES), None)


def has_date(text: str) -> bool:
    return bool((found := fields(text)) and "a" in found.groupdict())


def lacks_year(text: str) -> bool:
    groups = found.groupdict() if (found := fields(text)) else {}
    return "a" in groups and "c" not in groups


def has_clock(text: str) -> bool:
    """Other than the midnight that a spreadsheet adds to a date."""
    seen = found.groupdict() if (found := fields(text)) else {}
    return any(int(seen.get(part) or 0) for part in "HMS")


def patterns(text: str) -> dict[str, tuple[str, float]]:
    """For each order that `text` allows: a pattern, and the seconds to add to what that reads.

    %P stands for `p` or `p.m.`, which strptime lacks.
    """
    if not (found := fields(text)) or lacks_year(text):
        return {}
    seen = {name: value for name, value in found.groupdict().items() if value}
    codes = {name: f"%{name}" for name in "HMSnpPzZ" if name in seen}
    if 0 < len(seen.get("n", "")) <= 6:
        codes["n"] = "%f"
    shift = -3600.0 * int(seen.get("hours", 0))
    if seen.get("Z", "").upper() in _ZONES:
        shift = -3600.0 * _ZONES[seen["Z"].upper()]
        del codes["Z"]
    if "weekday" in seen:
        codes["weekday"] = "%a" if len(seen["weekday"]) == 3 else "%A"
    if "a" not in seen:
        return dict.fromkeys(ORDERS, (_replaced(found, codes), shift + 25567 * DAY))  # from 1900
    if seen.get("H") == "24":
        shift += DAY
        del codes["H"]
    fitting = {}
    for name, order in ORDERS.items():
        date = {group: _code(seen[group], part) for group, part in zip("abc", order, strict=True)}
        if all(date.values()):
            fitting[name] = (_replaced(found, codes | date), shift)
    # A year in full before the rest, or beside a month's name, leaves no doubt.
    certain = len(fitting) == 1 and (len(seen["a"]) == 4 or not (seen["a"] + seen["b"]).isdigit())
    return dict.fromkeys(ORDERS, *fitting.values()) if certain else fitting


def _code(field: str, part: str) -> str:
    if not field.isdigit():
        return "" if part != "m" else "%b" if len(field) == 3 else "%B"
    if part == "y":
        return {2: "%y", 4: "%Y"}.get(len(field), "")
    return f"%{part}" if len(field) <= 2 else ""


def _replaced(found: re.Match[str], codes: dict[str, str]) -> str:
    text = found.string
    for group in sorted(codes, key=found.start, reverse=True):
        text = text[: found.start(group)] + codes[group] + text[found.end(group) :]
    return text
