"""Faulty sensors: a reading that is no coordinate, one that repeats, and one that is absurd."""

from __future__ import annotations

from array import array

from motewise.base.grid import MISSING
from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict.layout import *

_STILL_MS = const(1800000)  # one channel alone is not frozen sooner
_LONGEST_RUN = const(0x7FFF)
_LEEWAY = const(48)  # further repeats that are allowed while learning


@micropython.viper
def unreadable(point: ptr32, dims: int) -> int:
    """The verdict on a reading that is missing or out of range; 0 for any other."""
    verdict = axis = 0
    while axis < dims:
        if point[axis] > MISSING:
            return IS_OUT_OF_RANGE
        if point[axis] == MISSING:
            verdict = IS_MISSING
        axis += 1
    return verdict


@routine
def _end_run(w: array[int], longest_at: int, run: int) -> None:
    """A run that was called frozen teaches little, but enough that a repeated mistake ends."""
    longest = w[longest_at]
    if w[FROZEN] & 1 and run > 6 + longest + (longest * longest >> 2):
        run = 3 + (longest >> 1) + (longest * longest >> 3)
    w[longest_at] = max(run, longest)


@micropython.viper
def is_frozen(state: ptr32, channels: object, point: ptr32, calm: int, pace_ms: int) -> int:
    """Count each channel's repeats. `calm` is whether the last reading was learned.

    A run is frozen once it is longer than 6 + longest + longest**2 / 4, which gives sluggish
    sensors far more room than lively ones. At an end of its readings, a sensor may be clipping.
    """
    w = ptr32(channels)
    allowed = 6 + _LEEWAY if state[LEARNED] < state[ENOUGH] else 6
    at = FIRST_CHANNEL
    frozen = any_inside = axis = 0
    shortest = _LONGEST_RUN
    while axis < state[AXES]:
        reading = point[axis]
        last = w[at + LAST]
        if calm and last < w[at + LOW]:
            w[at + LOW] = last
        if calm and last > w[at + HIGH]:
            w[at + HIGH] = last
        inside = 1 if reading != w[at + LOW] and reading != w[at + HIGH] else 0
        run = w[at + RUN]
        longest = w[at + LONGEST]
        if reading != last:
            move = reading - last if reading > last else last - reading
            w[at + LAST] = reading
            w[at + FIRST_VISIT] = inside if state[AGE_S] > DAY_S else 0
            if w[at + MOVES] < 2:
                w[at + MOVES] += 1
            if move < w[at + QUANTUM]:
                w[at + QUANTUM] = move
            if run > longest:
                _end_run(channels, at + LONGEST, run)
            run = 0
        elif run < _LONGEST_RUN:
            run += 1
        w[at + RUN] = run
        if run < shortest:
            shortest = run
        if inside or w[at + FIRST_VISIT]:
            any_inside = 2
            if run > allowed + longest + (longest * longest >> 2) and pace_ms > _STILL_MS // run:
                frozen = 1
        at += CHANNEL_WORDS
        axis += 1

    longest = w[ALL_LONGEST]
    if any_inside and shortest > allowed + longest + (longest * longest >> 2):
        frozen = 1
    if shortest < w[ALL_RUN] > longest:
        _end_run(channels, ALL_LONGEST, w[ALL_RUN])
    w[ALL_RUN] = shortest
    w[FROZEN] = frozen + any_inside
    return frozen


@routine
def held(w: array[int], axis: int) -> int:
    """The reading, if this channel has hardly ever moved; else -1."""
    at = FIRST_CHANNEL + axis * CHANNEL_WORDS
    return w[at + LAST] if w[at + MOVES] < 2 else -1


@routine
def is_absurd(w: array[int], axis: int, usual: int) -> bool:
    """Whether the reading is over twice or under half of `usual`, in the user's units.

    Zero itself never is: it means dark, dry or off.
    """
    at = FIRST_CHANNEL + axis * CHANNEL_WORDS
    zero = w[at + ZERO] - SIGNED
    size = abs(w[at + LAST] - zero)
    return size >= 512 and 2 * abs(w[at + LAST] - usual) > max(abs(usual - zero), size)


@routine
def is_stuck(w: array[int]) -> bool:
    """Whether a channel holds an absurd value that it jumped to."""
    for at in range(FIRST_CHANNEL, len(w), CHANNEL_WORDS):
        if w[at + RUN] and is_absurd(w, at // CHANNEL_WORDS, w[at + ANCHOR]):
            return True
    return False
