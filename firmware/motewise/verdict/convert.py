"""Takes up a judge's checkpoint of an earlier version, or one for other features or ranges.

Features are matched by name. This is loaded only when such a checkpoint is met.
"""

from __future__ import annotations

from array import array
from binascii import crc32
from struct import unpack_from

from motewise.base.arithmetic import BIAS
from motewise.base.config import Config, Feature
from motewise.base.grid import GRID_TOP, MISSING
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.base.saved import Saved
from motewise.verdict.causes import AXIS_BYTES, AXIS_FORMAT, CAUSE_BYTES, CAUSE_FORMAT, Cause
from motewise.verdict.history import rescale
from motewise.verdict.layout import *

# Version 1 had 28 words for the mote as a whole, then 3 and a channel of 17 for each feature, and
# then one Gaussian. These are the words' places there, by their names here.
_HEADER_1 = (
    (VERDICT, 0), (SCORE, 1), (ALARM, 2), (TICKS_MS, 12), (PACE_MS, 15), (FADE_S, 19),
    (ALL_RUN, 29), (ALL_LONGEST, 30),
)  # fmt: skip
_MOTE_1 = (SEEN, 4), (LEARNED, 5), (TRUSTED, 6), (CALM, 7), (AGE_S, 16)
_CHANNEL_1 = (
    (NOW, 0), (LAST, 0), (LEVEL, 1), (ANCHOR, 2), (SHIFT, 3), (QUANTUM, 4), (LOW, 5), (HIGH, 6),
    (NOISE, 8), (MOVES, 9), (RUN, 10), (HABIT, 14), (LONGEST, 15),
)  # fmt: skip
_STUCK_1 = const(3)
_PRESSURE_1 = const(9)
_FIRST_CHANNEL_1 = const(31)
_CHANNEL_WORDS_1 = const(17)


@seldom
def convert(
    data: Saved, at: int, end: int, config: Config, w: array[int], diaries: list[array[int]]
) -> list[Cause]:
    """Fill a new judge's arrays, and return its causes."""
    version = data[at : at + 1][0]
    causes: list[Cause] = []
    if version == 1:
        _from_version_1(array("i", data[at + 1 : end]), config, w)
    elif version == 2:
        causes = _from_other_features(data, at, end, config, w, diaries)
    rescale(w)
    w[ALARM] = any(w[at + ON] & FOR_ALARM for at in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS))
    w[DUE] = DUE_TELLING
    return causes


def _channel(axis: int) -> int:
    return FIRST_CHANNEL + axis * CHANNEL_WORDS


def _covariance(dims: int, axis: int, other: int) -> int:
    return _channel(dims) + (axis * dims + other) * PAIR_WORDS + COVARIANCE


def _from_version_1(old: array[int], config: Config, w: array[int]) -> None:
    """Its features were the model's. It knew no causes, so its alarm goes to the likeliest."""
    dims = config.dims
    history = _FIRST_CHANNEL_1 + dims * _CHANNEL_WORDS_1
    if len(old) != history + dims * (dims + 4) + 4:
        return
    for word, there in _HEADER_1:
        w[word] = old[there]
    kept = [
        (new, config.features.index(f)) for new, f in enumerate(config.own) if f in config.features
    ]
    worst = blamed = -1
    for new, axis in kept:
        at = _channel(new)
        for word, there in _MOTE_1:
            w[at + word] = old[there]
        for word, there in _CHANNEL_1:
            w[at + word] = old[_FIRST_CHANNEL_1 + axis * _CHANNEL_WORDS_1 + there]
        w[at + STUCK] = old[_STUCK_1] == 1 + axis
        w[at + SCALE], w[at + FLOOR] = old[history + axis], old[history + dims + axis]
        w[at + MEAN] = old[history + 2 * dims + axis]
        w[at + SMOOTH] = w[at + LAST] << 8
        w[at + ORDINARY_LOW], w[at + ORDINARY_HIGH] = w[at + LOW], w[at + HIGH]
        for other_new, other in kept:
            cell = max(axis, other) * (max(axis, other) + 1) // 2 + min(axis, other)
            w[_covariance(len(config.own), new, other_new)] = old[history + 3 * dims + cell] - BIAS
        size = w[at + RUN] if w[VERDICT] == IS_FROZEN else _oddness(w, at)
        if size > worst:
            worst, blamed = size, at
    if w[ALARM] and kept:
        _blame(w, blamed, old[_PRESSURE_1])


def _oddness(w: array[int], at: int) -> int:
    if not w[at + BELOW] <= w[at + LAST] <= w[at + ABOVE]:
        return SCORE_TOP
    return (
        max(abs((w[at + LAST] << 8) - w[at + MEAN]), abs(w[at + SHIFT] - SIGNED) << 8)
        // w[at + SCALE]
    )


def _blame(w: array[int], at: int, pressure: int) -> None:
    """Which feature was missing is not known; the next readings tell."""
    if w[VERDICT] == IS_FROZEN:
        reason, word = FOR_FROZEN, THAW
    elif _oddness(w, at) == SCORE_TOP:
        reason, word = FOR_BELOW if w[at + LAST] < w[at + BELOW] else FOR_ABOVE, PAST_LIMIT
    elif w[VERDICT] >= IS_MISSING:
        for each in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
            w[each + FAILS] = w[FULL] - 1
        return
    else:
        reason, word = FOR_HISTORY if w[at + SHIFT] == SIGNED else FOR_STEP, PRESSURE
    w[at + ON] = reason
    w[at + word] = min(pressure, w[FULL])


class _Regrid:
    """From the grid of a feature's old range to that of its new one."""

    def __init__(self, low: float, high: float, feature: Feature) -> None:
        span = feature["high"] - feature["low"]
        self.ratio = (high - low) / span
        self.offset = (low - feature["low"]) / span * GRID_TOP

    def length(self, value: int, unit: int = 1) -> int:
        return max(-GRID_TOP * unit, min(round(value * self.ratio), GRID_TOP * unit))

    def place(self, value: int, unit: int = 1) -> int:
        if unit == 1 and value >= MISSING:  # a fault, or no value yet
            return value
        return max(0, min(round(value * self.ratio + self.offset * unit), GRID_TOP * unit))

    def area(self, value: int, other: _Regrid) -> int:
        return max(-1 << 28, min(round(value * self.ratio * other.ratio), (1 << 28) - 1))

    def spreads(self, d: array[int], first: int, end: int) -> None:
        for word in range(first, end):
            d[word] = self.length(d[word] >> COUNT_BITS, 64) << COUNT_BITS | d[word] & COUNT_MASK

    def channel(self, w: array[int], at: int) -> None:
        for word in range(at + PEAK, at + LAST):
            if w[word] != SIGNED:  # a QUANTUM that is not known yet
                w[word] = self.length(w[word], 256 if word == at + NOISE else 1)
        for word in range(at + LAST, at + CHANNEL_WORDS):
            w[word] = self.place(w[word], 256 if word >= at + MEAN else 1)
        w[at + NOW] = self.place(w[at + NOW])
        w[at + SHIFT] = self.length(w[at + SHIFT] - SIGNED) + SIGNED
        w[at + HELD] = w[at + DAYS_STOOD] = 0

    def diary(self, d: array[int]) -> None:
        d[IN_A_ROW] = 0
        for word in range(AWAY, PREVIOUS):
            d[word] = self.length(d[word], 256)
        for word in range(MEANS, MEANS + PARTS):
            d[word] = self.place(d[word], 256)
        self.spreads(d, AWAY_SPREADS, FIRST_LINK)
        for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS):
            d[link + QUIET] = DAY - 1 if d[link + QUIET] else 0
            d[link + PRODUCT] = self.area(d[link + PRODUCT], self)
            d[link + SQUARE] = self.area(d[link + SQUARE], self)
            for word in range(link + GAPS, link + GAPS + PARTS):
                d[word] = self.length(d[word], 256)
            self.spreads(d, link + LINK_SPREADS, link + LINK_WORDS)


@seldom
def kept_axes(data: Saved, at: int, config: Config) -> dict[int, tuple[int, _Regrid]]:
    """By saved axis: the mote's own of that name, if their ranges overlap, and the way to it."""
    names = [crc32(feature["name"].encode()) for feature in config.own]
    kept = {}
    for axis in range(data[at + 1 : at + 2][0]):
        start = at + 2 + axis * AXIS_BYTES
        name, low, high = unpack_from(AXIS_FORMAT, data[start : start + AXIS_BYTES])
        if name in names:
            feature = config.own[names.index(name)]
            if low < feature["high"] and feature["low"] < high:
                kept[axis] = names.index(name), _Regrid(low, high, feature)
    return kept


def _from_other_features(
    data: Saved, at: int, end: int, config: Config, w: array[int], diaries: list[array[int]]
) -> list[Cause]:
    dims = data[at + 1 : at + 2][0]
    kept = kept_axes(data, at, config)
    at += 2 + dims * AXIS_BYTES
    first_diary = at + 4 * _covariance(dims, dims, 0)
    old = array("i", data[at:first_diary])
    for word in range(FIRST_CHANNEL):
        if not END <= word < FIRST_VOICE:  # the settings stay
            w[word] = old[word]

    for axis, (new, regrid) in kept.items():
        there, here = _channel(axis), _channel(new)
        w[here + NOW : here + CHANNEL_WORDS] = old[there + NOW : there + CHANNEL_WORDS]
        regrid.channel(w, here)
        start = first_diary + 4 * DIARY_WORDS * axis
        diaries[new][:] = array("i", data[start : start + 4 * DIARY_WORDS])
        regrid.diary(diaries[new])
        for other, (other_new, other_regrid) in kept.items():
            covariance = regrid.area(old[_covariance(dims, axis, other)], other_regrid)
            w[_covariance(len(config.own), new, other_new)] = covariance

    causes = []
    for start in range(first_diary + 4 * DIARY_WORDS * dims, end, CAUSE_BYTES):
        reason, axis, *places = unpack_from(CAUSE_FORMAT, data[start : start + CAUSE_BYTES])
        if axis in kept:
            new, regrid = kept[axis]
            value, expected, low, high = [regrid.place(place) for place in places]
            causes.append((reason, new, value, expected, low, high))
    return sorted(causes)
