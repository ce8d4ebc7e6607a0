"""Which column is which: users' names for them, and the choice made when they name none."""

import contextlib
import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from motewise_host.tables import cells
from motewise_host.tables.cells import MISSING, NUMBER, TEXT, TIME
from motewise_host.tables.layout import Layout
from motewise_host.tables.source import FleetSource, Format
from motewise_host.text.wording import listing
from motewise_sim.errors import InputError

# These match `words(name)`.
_DEVICE = "mote|node|device|board|station|logger|host"
_MOTE = (
    rf"({_DEVICE})( ?(id|name|no|nr|number))?",
    r"sensor ?(id|no|nr|number)|entity id|dev ?eui|mac( address)?",
    r"sensor( name)?",
)
_SENSOR = r"entity( id)?|field|sensor( name)?|measurement|parameter|variable|quantity|metric|topic"
_VALUE = r"state|value|reading"
_TIME = (
    r"((.* )?(date ?time|time ?stamp|date|ts)|((utc|gmt|local|gps|rtc|log|sample) )?time|uptime"
    r"|millis)( (utc|gmt|local|s|ms|us|ns))*"
    r"|(created|updated|received|recorded|measured)( at)?|last (changed|updated)"
    r"|(unix|elapsed) ?\w*|epoch (m?s|seconds|time)|seconds?|secs?|ms|minutes?|hours?"
)
_NOT_A_READING = (
    r"(.* )?(id|uid|uuid|label|labels|class|cluster|seq|seqno|sequence|counter)"
    r"|index|idx|row|record|entry|epoch|nr|(seq|sequence|row|record|serial) (no|nr|number)"
    r"|target|category|table|location|year|month|day|unnamed 0"
    r"|score|alarm"  # in an export of motewise's own
)
# `NO` may be nitric oxide, and a name without letters `#` or `%`.
_NUMBERING = r"no|"
_PERHAPS_A_COUNTER = (
    r"(.* )?(count|number|num|no|nr|index|idx)|reading|sample|step|packet|frame|ticks?"
    r"|iteration|n|i|column1"
)
_PLACE = r"lat|latitude|lon|lng|long|longitude|altitude|elevation"


@dataclass(frozen=True)
class Roles:
    """Indexes of columns. In a long-form log `features` is the one column of values."""

    features: list[int]
    mote: int | None
    time: list[int]
    sensor: int | None


def words(name: str) -> str:
    """`Time [UTC]` is `time`; `moteId` and `MOTE_ID` are `mote id`."""
    name = re.sub(r"(?<=.)[\[(].*", "", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def find_name(wanted: str, names: Sequence[str], owner: object, noun: str = "column") -> int:
    """The index of a name, in any letter case, and with or without its unit and punctuation."""
    spellings: list[Callable[[str], str]] = [
        str.strip,
        lambda name: re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()),
        lambda name: words(name).replace(" ", ""),
    ]
    for plain, target in zip(spellings, (spellings[0], spellings[1], spellings[1]), strict=True):
        found = [i for i, name in enumerate(names) if plain(name) == target(wanted) != ""]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{owner} has {len(found)} {noun}s that {wanted!r} could mean"
                f" ({listing([names[i] for i in found])}); give the full name, or new ones with"
                " --columns"
            )
    close = difflib.get_close_matches(wanted, names, 1)
    hint = f"did you mean {close[0]!r}? It" if close else "it"
    raise InputError(f"{owner} has no {noun} {wanted!r}; {hint} has {listing(names)}")


def split_names(text: str, option: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    if not names:
        raise InputError(f"{option} names nothing")
    return names


def find_column(wanted: str, layout: Layout) -> int:
    """By name, or by number from 1 where no name matches."""
    if wanted.isdecimal() and wanted not in layout.names and 1 <= int(wanted) <= layout.width:
        return int(wanted) - 1
    if not layout.named and not re.fullmatch(r"column\d+", wanted, re.IGNORECASE):
        raise InputError(
            f"{layout.path} has no header, so no column {wanted!r}: name its {layout.width}"
            " columns with --columns"
        )
    return find_name(wanted, layout.names, layout.path)


def choose_roles(layout: Layout, options: Format, features: list[str] | None) -> Roles:
    """`features` are those asked for, or those that an earlier file settled."""
    if options.time_column:
        time = [find_column(n, layout) for n in split_names(options.time_column, "--time-column")]
        if len(time) > 2:
            raise InputError("--time-column takes one column, or a pair like date,time")
    else:
        time = _time_columns(layout)
    mote = find_column(options.mote_column, layout) if options.mote_column else None
    sensor, value = _long_form(layout, options, mote, time)
    for pattern in _MOTE:
        if mote is None:
            mote = next((i for i in _called(layout, pattern) if i != sensor), None)
    fleet = options if isinstance(options, FleetSource) else FleetSource()
    if sensor is not None:
        if fleet.labels:
            raise InputError(f"{layout.path} has a row per sensor; --labels needs one per reading")
        return Roles([value], mote, time, sensor)
    if features is None and fleet.configured:
        features = those_present(fleet.configured, layout.names, layout.path)
    if features is None:
        chosen = _default_features(layout, mote, time, is_fleet=fleet is options)
    else:
        chosen = [find_column(name, layout) for name in features]
        if len(set(chosen)) < len(chosen):
            raise InputError(f"--features names a column twice: {listing(features)}")
    if fleet.labels:
        labels = find_column(fleet.labels, layout)
        chosen = [i for i in chosen if i != labels] + [labels]
        if len(chosen) == 1:
            raise InputError(f"{layout.path} has no feature beside the labels")
    [(name, count)] = Counter(layout.names[i].casefold() for i in chosen).most_common(1)
    if count > 1:
        raise InputError(f"{layout.path} has {count} columns {name!r}; --columns names them afresh")
    return Roles(chosen, mote, time, None)


def those_present(wanted: Sequence[str], names: list[str], path: Path) -> list[str]:
    """If there is none, all of them, so that looking for the first names the fault."""
    present = []
    for name in wanted:
        with contextlib.suppress(InputError):
            find_name(name, names, path)
            present.append(name)
    return present or list(wanted)


def _called(layout: Layout, pattern: str) -> list[int]:
    return [
        i
        for i, name in enumerate(layout.names)
        if layout.kinds[i] != MISSING and re.fullmatch(pattern, words(name))
    ]


def _numbers(layout: Layout, column: int) -> list[float]:
    values = (cells.number(cell) for cell in layout.column(column))
    return [value for value in values if value is not None and value == value]


def _is_unix_time(layout: Layout, column: int) -> bool:
    values = _numbers(layout, column)
    scales = (1, 1e3, 1e6, 1e9)
    return bool(values) and any(9e8 < min(values) / s <= max(values) / s < 4e9 for s in scales)


def _time_columns(layout: Layout) -> list[int]:
    named = _called(layout, _TIME)
    written = sorted(
        (i for i, kind in enumerate(layout.kinds) if kind == TIME), key=lambda i: i not in named
    )
    first = {i: next(c for c in layout.column(i) if cells.kind(c) == TIME) for i in written}
    clocks = [i for i in written if re.match(r"\d+:", first[i])]
    dates = [i for i in written if ":" not in first[i]]
    whole = [i for i in written if i not in clocks + dates]
    if written:
        return whole[:1] or dates[:1] + clocks[:1]
    unix = [i for i in named + _called(layout, "epoch|t|.* time") if _is_unix_time(layout, i)]
    # Beside an `hour`, a `second` is only a part of the time.
    parts = _called(layout, "day|hours?|minutes?|seconds?")
    return (unix or [i for i in named if len(parts) < 2 or i not in parts])[:1]


def _long_form(
    layout: Layout, options: Format, mote: int | None, time: list[int]
) -> tuple[int | None, int]:
    """The columns of the sensor's name and its value, if the log has a row per sensor."""
    values = _called(layout, _VALUE)[:1]
    if options.sensor_column:
        sensor = find_column(options.sensor_column, layout)
        values = values or [i for i in _default_features(layout, mote, time) if i != sensor]
        if len(values) != 1:
            raise InputError(
                f"with --sensor-column, {layout.path} needs one column of values: call it `value`"
                " with --columns"
            )
        return sensor, values[0]
    sensors = [i for i in _called(layout, _SENSOR) if i != mote and layout.kinds[i] == TEXT]
    own_names = {words(name) for name in layout.names}
    picks_columns = options.features and own_names >= set(map(words, options.features.split(",")))
    if not (values and sensors) or picks_columns or not _readings(layout, mote, time) <= {*values}:
        return None, 0
    return max(sensors, key=lambda i: len(set(layout.column(i)))), values[0]


def _readings(layout: Layout, mote: int | None, time: list[int]) -> set[int]:
    others = {mote, *time, *_called(layout, "|".join((*_MOTE[:2], _TIME, _NOT_A_READING)))}
    numeric = {i for i in range(layout.width) if layout.is_number(i)} - others
    doubtful = {i for i in _called(layout, _NUMBERING) if _numbers_rows(layout, i)}
    doubtful.update(i for i in _called(layout, "t") if _ticks(layout, i))
    if layout.named:
        doubtful.update(i for i in _called(layout, _PERHAPS_A_COUNTER) if _counts_up(layout, i))
    return numeric - doubtful or numeric


def _ticks(layout: Layout, column: int) -> bool:
    """Whether it rises as a clock does and no temperature would, at each of many rows."""
    values = _numbers(layout, column)[:50]
    return len(values) >= 20 and all(a < b for a, b in zip(values, values[1:], strict=False))


def _numbers_rows(layout: Layout, column: int) -> bool:
    """Whether it holds whole numbers that never repeat, or else counts up."""
    values = _numbers(layout, column)
    distinct = len(set(values)) == len(values) and all(value.is_integer() for value in values)
    return distinct or _counts_up(layout, column)


def _counts_up(layout: Layout, column: int) -> bool:
    values = _numbers(layout, column)[:100]
    steps = [after - before for before, after in zip(values, values[1:], strict=False)]
    return len(steps) > 1 and all(step in (0, 1) for step in steps) and 1 in steps


def _describes_mote(layout: Layout, column: int, mote: int) -> bool:
    """A 0 or 1 that never changes for a mote, such as `indoor`, is a label."""
    pairs = set(zip(layout.column(mote), layout.column(column), strict=True))
    once_each = len(pairs) == len({name for name, _ in pairs}) < len(layout.sample) / 4
    return once_each and {value for _, value in pairs} == {"0", "1"}


def _default_features(
    layout: Layout, mote: int | None, time: list[int], is_fleet: bool = False
) -> list[int]:
    stamped = layout.kinds[0] == NUMBER and layout.width > 2 and _is_unix_time(layout, 0)
    stamped = stamped and not all(_is_unix_time(layout, i) for i in range(1, layout.width))
    if not layout.named and mote is None and (time or (stamped and _is_sorted(layout))):
        raise InputError(
            f"{layout.path} is a log without a header: name its {layout.width} columns with"
            " --columns (like time,mote_id,temperature), or pick some with --features 4,5"
        )
    chosen = sorted(_readings(layout, mote, time))
    if not chosen:
        raise InputError(
            f"{layout.path} has no column of readings among {listing(layout.names)};"
            " pick one with --features"
        )
    places = _called(layout, _PLACE)
    motes = layout.column(mote) if is_fleet and mote is not None else [""] * len(layout.sample)
    filled = {i: _share_filled(layout.column(i), motes) for i in chosen}
    fullest = max(filled.values())
    # A mostly empty column would cost most rows their place.
    better = [i for i in chosen if i not in places and 2 * filled[i] >= fullest]
    if mote is not None:
        better = [i for i in better if not _describes_mote(layout, i, mote)]
    return better or chosen


def _share_filled(column: list[str], motes: list[str]) -> float:
    """Of the rows of those motes that have a value in it."""
    readers = [m for m, cell in zip(motes, column, strict=True) if cells.kind(cell) != MISSING]
    rows = Counter(motes)
    return len(readers) / max(sum(rows[mote] for mote in set(readers)), 1)


def _is_sorted(layout: Layout) -> bool:
    values = _numbers(layout, 0)
    rises = sum(before <= after for before, after in zip(values, values[1:], strict=False))
    return rises > max(0.9 * len(values), 8) and values[-1] > values[0]
