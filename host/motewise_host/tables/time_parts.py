"""A time that is spread over columns, as SQL: one text to read, and seconds to add to it."""

import numpy as np

from motewise_host.tables.dates import DAY
from motewise_host.tables.layout import Layout
from motewise_sim.errors import InputError

_SECONDS = {"day of year": DAY, "hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001}


def literal(text: str) -> str:
    """A string for SQL."""
    return "'" + text.replace("'", "''") + "'"


def number(layout: Layout, column: int) -> str:
    text, mark = f"c{column}", layout.mark(column)
    thousands = {*" '’\u00a0\u202f", *{".": ",", ",": "."}.get(mark or "", "")}
    for dropped in layout.unit(column), *sorted(thousands & {*"".join(layout.column(column))}):
        text = f"replace({text}, {literal(dropped)}, '')" if dropped else text
    text = f"replace(replace({text}, '.', '?'), ',', '.')" if mark == "," else text
    return f"try_cast({text} AS DOUBLE)"


def joined(layout: Layout, parts: dict[str, int], is_serial: bool) -> tuple[str, list[str]]:
    whole = {part: f"try_cast({number(layout, i)} AS INTEGER)" for part, i in parts.items()}
    texts, added = [], []
    if year := whole.get("year"):
        year = f"({year} + CASE WHEN {year} < 69 THEN 2000 WHEN {year} < 100 THEN 1900 ELSE 0 END)"
        if "month" in parts:
            month = f"coalesce({whole['month']}::VARCHAR, trim(c{parts['month']}))"
            texts = [f"{year} || '-' || {month} || '-' || {whole['day']}"]
        else:
            texts = [f"({year} - 1) || '-12-31'"]
    elif "date" in parts and is_serial:
        texts, added = ["'1899-12-30'"], [f"floor({number(layout, parts['date'])}) * {DAY}"]
    elif "date" in parts:
        texts = [f"c{parts['date']}"]
        if any(":" in cell for cell in layout.column(parts["date"])):
            texts = [f"regexp_replace({texts[0]}, '[ T]0?0:00.*', '')"]
    for part, i in parts.items():
        if part in ("clock", "am pm") and not layout.is_number(i):
            texts.append(f"c{i}")
        elif part == "clock" or part == "hour" and "minute" not in parts:
            added.append(_time_of_day(layout, i, part))
        elif part in _SECONDS:
            added.append(f"{number(layout, i)} * {_SECONDS[part]}")
    return " || ' ' || ".join(texts) or "'0:00'", added


def _time_of_day(layout: Layout, column: int, part: str) -> str:
    """From one number: 13 hours, 0.5625 days, 1330 or 133000."""
    values, n = np.array(layout.numbers(column) or [0]), number(layout, column)
    whole = not (values % 1).any()
    if values.max() < 1 and part == "clock":
        return f"round({n} * {DAY}, 1)"
    if values.max() <= 24 and (whole or part == "hour"):
        return f"{n} * 3600"
    if whole and (values % 100 < 60).all():
        if values.max() <= 2400 and not all(len(c) == 6 for c in layout.column(column)):
            return f"floor({n} / 100) * 3600 + {n} % 100 * 60"
        if values.max() <= 240000 and (values % 10000 < 6000).all():
            return f"floor({n} / 10000) * 3600 + floor({n} / 100) % 100 * 60 + {n} % 100"
    raise InputError(
        f"{layout.path}: cannot tell what time of day {values.max():g} in {layout.names[column]}"
        " is; give --time-column with one column, or --time-format with a pattern"
    )
