"""Which column holds the mote, the time and the readings, where the user does not say."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from motewise_host.tables import cells, dates
from motewise_host.tables.cells import MISSING, NUMBER, TEXT, TIME
from motewise_host.tables.columns import (
    find_column,
    known_kinds,
    leaf,
    split_names,
    those_present,
    words,
)
from motewise_host.tables.layout import Layout
from motewise_host.tables.source import FleetSource, Format
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

# These match `words(name)`.
_MOTE = (
    r"(mote|node|device|board|station|logger|host)( ?(id|name|no|nr|number))?",
    r"sensor ?(id|no|nr|number)|entity id|dev(ice)? ?eui|(sensor )?mac( address)?",
    r"sensor( name)?",
)
_MOTE_IF_REPEATED = (r"u?u?id|serial( no| nr| number)?|address|addr", r"topic")
_MOTE_IF_IN_TURN = r"room|location|site|zone|place"
_MOTE_IF_SIMULTANEOUS = (
    rf".* id|{_MOTE_IF_IN_TURN}|name|channel|source|src|from|sender|dev|unit|probe|tag|sn|plot"
)
_SENSOR = r"entity( id)?|field|sensor( name)?|measurement|parameter|variable|quantity|metric|topic"
_SENSOR_IF_TIMED = r"((sensor|measurement|reading|value) )?type|key|kind"
_VALUE = r"state|value|reading"
_TIME = (
    r"((.* )?(date ?time|time ?stamp|date|ts)|((utc|gmt|local|gps|rtc|log|sample) )?time|uptime"
    r"|millis|micros|ticks (?=[mu]s$)\w+)( (utc|gmt|local|s|ms|us|ns))*"
    r"|(created|updated|received|recorded|measured)( at)?|last (changed|updated)"
    r"|(unix|elapsed) ?\w*|epoch (m?s|seconds|time)|seconds?|secs?|ms|minutes?|hours?|days"
)
_TIME_IF_RISING = (
    r"(?i)(.*[\W_]|run|up|oa)?(time|zeit|date|since)(stamp|num)?([\W_].*)?"
    r"|t[ _(\[]+([mu]?s|secs?)\W?|dt|utc|rtc|msec|milliseconds"
)
_PARTS = {
    "year": "year|yr|yy|yyyy|jahr",
    "month": "month|mon|mo|mm|monat",
    "day": "day|dd|dy|da|tag|day of month",
    "day of year": "doy|day of year|julian day|jday|day",
    "hour": "hours?|hr|hh|hhmm|hour minute|stunde",
    "minute": "minutes?|min|mn|mi|mm( 2)?",
    "second": "seconds?|secs?|ss|sekunde",
    "millisecond": "milliseconds?|msec|ms",
}
_NOT_A_READING = {
    "an id or a counter": (
        r"(.* )?(o?id|uid|uuid|seq|seqno|sequence|counter|f ?cnt)|index|idx|row|record|entry|epoch"
        r"|nr|(seq|sequence|row|record|serial) (no|nr|number)|unnamed 0|" + "|".join(_MOTE[:2])
    ),
    # `score` and `alarm` are in an export of motewise's own.
    "a label": r"(.* )?(label|labels|class|cluster)|target|category|table|location|score|alarm",
    "a time": _TIME + "|year|month|day",
}
_DEVICE_DETAIL = (
    r"channel|protocol|subtype|address|version|f ?port|.* ok|battery low|crc|checksum|flags?"
)
_RADIO_DETAIL = r"freq[12]?|rssi|snr|noise|status|button"  # in what rtl_433 writes
# `NO` may be nitric oxide, and a name without letters `#` or `%`.
_NUMBERING = r"no|"
_PERHAPS_A_COUNTER = (
    r"(.* )?(count|number|num|no|nr|index|idx)|reading|sample|step|packet|frame|ticks?"
    r"|iteration|n|i|column1"
)
_ROLL_CALLS = 8
_PLACE = r"lat|latitude|lon|lng|long|longitude|altitude|elevation"
_HAS_NUMBER = re.compile(r"(?<![\w-])-?\d|\d[.,]\d|^(?i:err|fail|fault|true$|false$)")


@dataclass(frozen=True)
class Roles:
    """Indexes of columns. In a long-form log `features` is the one column of values."""

    features: list[int]
    mote: int | None
    time: dict[str, int]  # by part: `date` and `clock`, or `year` to `second`
    sensor: int | None = None
    left_out: dict[int, str] = field(default_factory=dict)  # why, for what might be readings


def choose_roles(
    layout: Layout, options: Format, features: list[str] | None, guess: list[str] | None = None
) -> Roles:
    """`features` are those asked for, or an earlier file's; `guess` names that file's motes."""
    time = _given_time(layout, options.time_column) if options.time_column else _time(layout)
    mote = find_column(options.mote_column, layout) if options.mote_column else None
    sensor, value = _long_form(layout, options, mote, time)
    if mote is None:
        mote = next((i for i in _motes(layout, time, sensor, guess) if i != sensor), None)
    fleet = options if isinstance(options, FleetSource) else FleetSource()
    if sensor is not None:
        if fleet.labels:
            raise InputError(f"{layout.path} has a row per sensor; --labels needs one per reading")
        others = _readings(layout, mote, time)[0] - {value, sensor}
        return Roles([value], mote, time, sensor, dict.fromkeys(others, "not the sensors' values"))
    if features is None and fleet.configured:
        features = those_present(fleet.configured, layout.names, layout.path)
    left_out: dict[int, str] = {}
    if features is None:
        chosen, left_out = _default_features(layout, mote, time, is_fleet=fleet is options)
    else:
        chosen = [find_column(name, layout) for name in features]
        if len(set(chosen)) < len(chosen):
            raise InputError(f"--features names a column twice: {listing(features)}")
    if fleet.labels:
        labels = find_column(fleet.labels, layout)
        chosen = [i for i in chosen if i != labels] + [labels]
        if len(chosen) == 1:
            raise InputError(f"{layout.path} has no feature beside the labels")
    return Roles(chosen, mote, time, None, {i: w for i, w in left_out.items() if i not in chosen})


def _called(layout: Layout, pattern: str) -> list[int]:
    return [
        i
        for i, name in enumerate(layout.names)
        if layout.kinds[i] != MISSING
        and any(re.fullmatch(pattern, words(spelling)) for spelling in {name, leaf(name)})
    ]


def _motes(
    layout: Layout, time: dict[str, int], sensor: int | None, guess: list[str] | None
) -> Iterator[int]:
    for pattern in _MOTE:
        yield from _called(layout, pattern)
    if guess is not None:
        yield from (i for i, name in enumerate(layout.names) if words(name) in map(words, guess))
        return
    for i in (i for pattern in _MOTE_IF_REPEATED for i in _called(layout, pattern)):
        names = [name for name in layout.column(i) if name]
        if 1 < len(set(names)) <= 0.75 * len(names) and len(names) > 0.9 * len(layout.sample):
            yield i
    if not time:
        return
    keys = [*time.values(), *([] if sensor is None else [sensor])]
    moments = [*zip(*map(layout.column, keys), strict=True)]
    likely, places = _called(layout, _MOTE_IF_SIMULTANEOUS), _called(layout, _MOTE_IF_IN_TURN)
    for i in likely + [i for i, kind in enumerate(layout.kinds) if kind == TEXT and layout.named]:
        names = layout.column(i)
        pairs = len(set(zip(names, moments, strict=True)))
        # Under any other name, it must leave hardly two rows of one moment and mote.
        told_apart = pairs > 1.1 * len(set(moments)) and (i in likely or pairs > 0.98 * len(names))
        in_turn = i in places and 2 * sum(a != b for a, b in pairwise(names[:50])) > 50
        if (told_apart or in_turn) and 2 * len(set(names)) <= len(names):
            yield i
    if layout.named and _tells_minutes(layout, time):
        counters = _called(layout, _PERHAPS_A_COUNTER)
        unknown = sorted(_readings(layout, None, time)[0] - {*counters})
        yield from (i for i in unknown if len(unknown) > 1 and _is_roll_call(layout, i, moments))


def _tells_minutes(layout: Layout, time: dict[str, int]) -> bool:
    """Else a column that tells apart the rows of one moment may be the rest of the time."""
    if "date" not in time or "clock" in time:
        return "clock" in time or "minute" in time
    stamps = layout.column(time["date"])
    return _is_unix_time(layout, time["date"]) or any(map(dates.has_clock, stamps))


def _is_roll_call(layout: Layout, column: int, moments: list[tuple[str, ...]]) -> bool:
    """Whether the first moments each have nearly all of a few whole numbers once, as no sensor
    would. The sample's later rows are scattered, and show nothing."""
    first = set(list(dict.fromkeys(moments))[:_ROLL_CALLS])
    calls = [each for each in zip(layout.column(column), moments, strict=True) if each[1] in first]
    names = {name for name, _ in calls}
    is_full = len(set(calls)) == len(calls) > 0.75 * len(names) * _ROLL_CALLS
    return is_full and len(names) > 1 and all(map(str.isdecimal, names))


def _is_unix_time(layout: Layout, column: int) -> bool:
    middle = median(layout.numbers(column) or [0])
    return any(9e8 < middle / scale < 4e9 for scale in (1, 1e3, 1e6, 1e9))


def _is_clock(layout: Layout, column: int) -> bool:
    times = (cell for cell in layout.column(column) if cells.kind(cell) == TIME)
    return layout.kinds[column] == TIME and not dates.has_date(next(times))


def _given_time(layout: Layout, option: str) -> dict[str, int]:
    columns = [find_column(name, layout) for name in split_names(option, "--time-column")]
    parts = _parts(layout, columns)
    if len(parts) == len(columns) > 1 and ("year" in parts or "hour" in parts):
        return parts
    if len(columns) > 6:
        raise InputError("--time-column takes one column, a pair like date,time, or year to second")
    columns.sort(key=lambda i: _is_clock(layout, i))
    names = ["year", "month", "day", "hour", "minute", "second"]
    if len(columns) < 3 or layout.kinds[columns[0]] == TIME:
        names = ["date", "clock", "am pm"] if len(columns) < 3 else ["date", *names[3:]]
    elif _is_clock(layout, columns[-1]):
        names[3] = "clock"
    return dict(zip(names, columns, strict=False))


def _parts(layout: Layout, among: list[int]) -> dict[str, int]:
    """The columns of a date or time that is split up. Each part needs the one before it."""
    parts: dict[str, int] = {}
    needs = {"month": "year", "day": "month", "day of year": "year", "minute": "hour"}
    needs |= {"second": "minute", "millisecond": "second"}
    for part, pattern in _PARTS.items():
        free = [i for i in _called(layout, pattern) if i in among and i not in parts.values()]
        free = [i for i in free if layout.is_number(i) or part == "month"]
        if free and part == "minute" and words(layout.names[free[0]]) in ("mm", "min"):
            # Rain, or a minimum, unless it divides the hour.
            minutes = set(layout.numbers(free[0]))
            divides = _repeats(layout, parts) or len(minutes) == 1
            free = free if divides and minutes <= set(range(60)) else []
        if free and needs.get(part, part) in (*parts, part):
            parts[part] = free[0]
    unused = (
        ["day of year"] if "day" in parts else ["month", "year"][: 2 - ("day of year" in parts)]
    )
    return {part: i for part, i in parts.items() if part not in unused}


def _parts_by_values(layout: Layout) -> dict[str, int]:
    """Year to minute or second in a row, under names such as `Y,M,D` or in another language."""
    spans = {"year": (1990, 2100), "month": (1, 12), "day": (1, 31), "hour": (0, 23)}
    spans |= {"minute": (0, 59), "second": (0, 59)}
    for start in range(min(layout.width, 4)) if layout.named else ():
        parts = {}
        for i, (part, (low, high)) in zip(range(start, layout.width), spans.items(), strict=False):
            initial = high != 59 or re.search(rf"\b{part[0]}", words(layout.names[i]))
            if not (initial and set(layout.numbers(i) or [-1]) <= set(range(low, high + 1))):
                break
            parts[part] = i
        if "minute" in parts:
            return parts
    return {}


def _repeats(layout: Layout, parts: dict[str, int]) -> bool:
    return len({*zip(*map(layout.column, parts.values()), strict=True)}) < len(layout.sample)


def _time(layout: Layout) -> dict[str, int]:
    named = _called(layout, _TIME)
    written = [i for i, kind in enumerate(layout.kinds) if kind == TIME]
    written.sort(key=lambda i: i not in named)
    clocks = [i for i in written if _is_clock(layout, i)]
    dated = [i for i in written if i not in clocks]
    if whole := [i for i in dated if any(map(dates.has_clock, layout.column(i)))]:
        return _with_am_pm(layout, {"date": whole[0]})
    unix = [i for i in named + _called(layout, "epoch|t|.* time") if _is_unix_time(layout, i)]
    if unix and not (dated and clocks):
        return {"date": unix[0]}
    parts = _parts(layout, list(range(layout.width)))
    parts = parts if "year" in parts else _parts_by_values(layout) or parts
    date = {part: i for part, i in parts.items() if part in list(_PARTS)[:4]}
    clock = {part: i for part, i in parts.items() if part not in date}
    # Day numbers, and dates like 20250310.
    dated += [
        i
        for i in _called(layout, "date|day|(.* )?datum")
        if min(layout.numbers(i), default=0) > 25569
    ]
    date = {"date": dated[0]} if dated else date
    if not _repeats(layout, date):
        clock = clock if len(clock) > 1 else {}  # with a row a day, `hours` may be of sunshine
    elif date and len(clock) < 2:
        clocks += [
            i
            for i in _called(layout, "time( utc)?|(uhr)?zeit|hora|heure")
            if i not in date.values()
        ]
        if not (clocks or clock) and (counters := _called(layout, "millis|uptime.*|elapsed.*")):
            return {"date": counters[0]}
    clock = {"clock": clocks[0]} if clocks else clock
    if date or clocks or len(clock) > 1 and not _called(layout, "day"):
        return _with_am_pm(layout, date | clock)
    # Beside a `day`, an `hour` is only a part of the time.
    units = _called(layout, "day|hours?|minutes?|seconds?")
    named = [i for i in named if len(units) < 2 or i not in units]
    leading = [i for i, name in enumerate(layout.names[:2]) if re.fullmatch(_TIME_IF_RISING, name)]
    return next(({"date": i} for i in named + [i for i in leading if _is_sorted(layout, i)]), {})


def _with_am_pm(layout: Layout, parts: dict[str, int]) -> dict[str, int]:
    after = max(parts.values()) + 1
    if after < layout.width and {cell.upper() for cell in layout.column(after)} <= {"AM", "PM"}:
        return parts | {"am pm": after}
    return parts


def _long_form(
    layout: Layout, options: Format, mote: int | None, time: dict[str, int]
) -> tuple[int | None, int]:
    """The columns of the sensor's name and its value, if the log has a row per sensor."""
    values = [i for i in _called(layout, _VALUE) if leaf(layout.names[i]) == layout.names[i]][:1]
    if options.sensor_column:
        sensor = find_column(options.sensor_column, layout)
        values = values or [i for i in _default_features(layout, mote, time)[0] if i != sensor]
        if len(values) != 1:
            raise InputError(
                f"with --sensor-column, {layout.path} needs one column of values: call it `value`"
                " with --columns"
            )
        return sensor, values[0]
    sensors = [i for i in _called(layout, _SENSOR) if i != mote and layout.kinds[i] == TEXT]
    if time and not sensors:
        sensors = [i for i in _called(layout, _SENSOR_IF_TIMED) if layout.kinds[i] == TEXT]
        named = [i for i in _called(layout, "name") if len(known_kinds(layout.column(i))) > 1]
        sensors = named or sensors
    # A `sensor` that has rows of several quantities is the mote.
    boards = _called(layout, _MOTE[2])
    sensors = [
        i
        for i in sensors
        if i not in boards or not any(_varies_within(layout, j, i) for j in sensors)
    ] or sensors
    own_names = {words(name) for name in layout.names}
    picks_columns = options.features and own_names >= set(map(words, options.features.split(",")))
    # Home Assistant adds columns for a thermostat's attributes.
    only_values = {"entity id", "state"} <= own_names or _readings(layout, mote, time)[0] <= {
        *values
    }
    if not (values and sensors and only_values) or picks_columns:
        return None, 0
    return max(sensors, key=lambda i: len(set(layout.column(i)))), values[0]


def _varies_within(layout: Layout, column: int, owner: int) -> bool:
    owners = layout.column(owner)
    return len(set(zip(owners, layout.column(column), strict=True))) > len(set(owners))


def _readings(
    layout: Layout, mote: int | None, time: dict[str, int]
) -> tuple[set[int], dict[int, str]]:
    """The columns of numbers that are readings, and what the others are."""
    numeric = {i for i in range(layout.width) if layout.is_number(i)} - {mote, *time.values()}
    others = {i: why for why, pattern in _NOT_A_READING.items() for i in _called(layout, pattern)}
    others = {i: why for i, why in others.items() if i in numeric}
    counters = [i for i in _called(layout, _NUMBERING) if _numbers_rows(layout, i)]
    counters += [i for i in _called(layout, "t|prefix") if _ticks(layout, i)]
    if time and layout.named and layout.numbers(0)[:20] == list(range(1, 21)):
        counters.append(0)  # some loggers write their own name over it
    if layout.named:
        counters += [i for i in _called(layout, _PERHAPS_A_COUNTER) if _counts_up(layout, i)]
    if numeric - {*others, *counters}:
        others = dict.fromkeys(numeric & {*counters}, "an id or a counter") | others
    return numeric - {*others}, others


def _ticks(layout: Layout, column: int) -> bool:
    """Whether it rises as a clock does and no temperature would, at each of many rows."""
    values = layout.numbers(column)[:50]
    return len(values) >= 20 and all(a < b for a, b in pairwise(values))


def _numbers_rows(layout: Layout, column: int) -> bool:
    """Whether it holds whole numbers that never repeat, or else counts up."""
    values = layout.numbers(column)
    distinct = len(set(values)) == len(values) and all(value.is_integer() for value in values)
    return distinct or _counts_up(layout, column)


def _counts_up(layout: Layout, column: int) -> bool:
    values = layout.numbers(column)[:100]
    steps = [after - before for before, after in pairwise(values)]
    return len(steps) > 1 and all(step in (0, 1) for step in steps) and 1 in steps


def _describes_mote(layout: Layout, column: int, mote: int) -> bool:
    """A 0 or 1 that never changes for a mote, such as `indoor`, is a label."""
    is_flag = set(map(cells.number, layout.column(column))) == {0, 1}
    few_motes = len(set(layout.column(mote))) < len(layout.sample) / 4
    return is_flag and few_motes and not _varies_within(layout, column, mote)


def _default_features(
    layout: Layout, mote: int | None, time: dict[str, int], is_fleet: bool = False
) -> tuple[list[int], dict[int, str]]:
    stamped = layout.kinds[0] == NUMBER and layout.width > 2 and _is_unix_time(layout, 0)
    stamped = stamped and not all(_is_unix_time(layout, i) for i in range(1, layout.width))
    if not layout.named and mote is None and (time or (stamped and _is_sorted(layout, 0))):
        raise InputError(
            f"{layout.path} is a log without a header: name its {layout.width} columns with"
            " --columns (like time,mote_id,temperature), or pick some with --features 4,5"
        )
    chosen, left_out = _readings(layout, mote, time)
    if not chosen:
        raise InputError(
            f"{layout.path} has no column of readings among {listing(layout.names)};"
            " pick one with --features"
        )
    motes = layout.column(mote) if is_fleet and mote is not None else [""] * len(layout.sample)
    filled = {i: _share_filled(layout.column(i), motes) for i in chosen}
    fullest = max(filled.values())
    # A mostly empty column would cost most rows their place.
    lesser = {i: "mostly empty" for i in chosen if 2 * filled[i] < fullest}
    lesser |= dict.fromkeys(_called(layout, _PLACE), "a place")
    for i in _called(layout, _DEVICE_DETAIL):
        if all(value.is_integer() for value in layout.numbers(i)):
            lesser[i] = "about the device"
    if "model" in layout.names and {"mic", "mod"} & {*layout.names}:
        lesser |= dict.fromkeys(_called(layout, _RADIO_DETAIL), "about the device")
    if mote is not None:
        lesser |= {i: "a label" for i in chosen if _describes_mote(layout, i, mote)}
    if chosen - {*lesser}:
        left_out |= {i: why for i, why in lesser.items() if i in chosen}
    for i in {*range(layout.width)} - {mote, *time.values()}:
        if layout.kinds[i] == MISSING and layout.names[i] != f"column{i + 1}":
            left_out[i] = "empty"
        elif layout.kinds[i] == TEXT and any(map(_HAS_NUMBER.search, layout.column(i))):
            left_out[i] = "text"
    return sorted(chosen - {*left_out}), left_out


def _share_filled(column: list[str], motes: list[str]) -> float:
    """Of the rows of those motes that have a value in it."""
    readers = [m for m, cell in zip(motes, column, strict=True) if cells.kind(cell) != MISSING]
    rows = Counter(motes)
    return len(readers) / max(sum(rows[mote] for mote in set(readers)), 1)


def _is_sorted(layout: Layout, column: int) -> bool:
    """Nearly: a counter may restart."""
    values = layout.numbers(column)
    rises = sum(before < after for before, after in pairwise(values))
    return len(values) > 9 and rises > 9 * sum(before > after for before, after in pairwise(values))
