"""Faulty sensors: a reading that is no coordinate, one that repeats, and one that is absurd."""

from __future__ import annotations

from array import array

from motewise.base.grid import MISSING
from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict.causes import press, switch
from motewise.verdict.layout import *

_FLAKE = const(16)  # so a sensor is told if over one reading in 16 begins a failure, for long
_FLAKY_ON = const(8 * _FLAKE)
_FLAKY_OFF = const(3 * _FLAKE)
_STILL_MS = const(1800000)  # one channel alone is not frozen sooner
_LONGEST_RUN = const(0x7FFF)
_LEEWAY = const(48)  # further repeats that are allowed while learning


@routine
def weigh_failure(w: array[int], at: int, reading: int) -> None:
    """Before the reading becomes NOW."""
    pressure = press(w, at + FAILS, reading >= MISSING)
    if reading < MISSING:
        w[at + FLAKY] = max(w[at + FLAKY] - 1, 0)
        if not pressure and w[at + FLAKY] < _FLAKY_OFF:
            switch(w, at, FOR_MISSING | FOR_OUT_OF_RANGE, 0)
        return
    if w[at + NOW] < MISSING:
        w[at + FLAKY] = min(w[at + FLAKY] + _FLAKE, _FLAKY_ON)
    # A sensor that does both by turns is told as the graver.
    if pressure == w[FULL] or w[at + FLAKY] == _FLAKY_ON:
        if reading > MISSING:
            switch(w, at, FOR_MISSING, FOR_OUT_OF_RANGE)
        elif not w[at + ON] & FOR_OUT_OF_RANGE:
            switch(w, at, 0, FOR_MISSING)


@routine
def freeze(w: array[int], at: int) -> None:
    """A run is its own persistence, so this alarms at once."""
    w[at + THAW] = w[FULL]
    w[at + FRESH] = 1
    w[at + PEAK] = 0  # the sensor's steps must not become a habit
    switch(w, at, 0, FOR_FROZEN)


@routine
def _longer(run: int) -> int:
    return min(max(run, 3 + (run >> 1) + (run * run >> 3)), _LONGEST_RUN)


@routine
def _thaw(w: array[int], at: int) -> None:
    """It takes four moves: one may be a glitch."""
    w[at + THAW] = max(w[at + THAW] - (w[FULL] + 3) // 4, 0)
    if not w[at + THAW]:
        switch(w, at, FOR_FROZEN, 0)
        # Runs that were called frozen teach little, but enough that a repeated mistake ends.
        w[at + LONGEST] = _longer(w[at + LONGEST])
        w[ALL_LONGEST] = _longer(w[ALL_LONGEST])


@micropython.viper
def count_runs(state: object) -> int:
    """Count each channel's repeats, and freeze those that have too many.

    That is more than 6 + longest + longest**2 / 4, which gives sluggish sensors far more room than
    lively ones. A value that has glided to an end of its readings may be at the end of its scale:
    fog, wet soil or darkness.
    """
    w = ptr32(state)
    at = FIRST_CHANNEL
    shortest = _LONGEST_RUN
    teaches = allowed = 0
    while at < w[END]:
        reading = w[at + NOW]
        last = w[at + LAST]
        if reading < MISSING:
            if w[at + CALM] and last < w[at + LOW]:
                w[at + LOW] = last
            if w[at + CALM] and last > w[at + HIGH]:
                w[at + HIGH] = last
            run = w[at + RUN]
            longest = w[at + LONGEST]
            if reading != last:
                move = reading - last if reading > last else last - reading
                w[at + LAST] = reading
                # A rest at an end of the scale says nothing of how lively the sensor is.
                is_coarse = w[at + HIGH] - w[at + LOW] <= w[at + QUANTUM] << 3
                if not w[at + THAW] and (is_coarse or w[at + LOW] < last < w[at + HIGH]):
                    teaches = 1
                    if run > longest:
                        w[at + LONGEST] = run
                is_new = reading < w[at + LOW] or reading > w[at + HIGH]
                w[at + JUMPED] = 1 if is_new and w[at + SHIFT] != SIGNED else 0
                if w[at + MOVES] < 2:
                    w[at + MOVES] += 1
                if move < w[at + QUANTUM]:
                    w[at + QUANTUM] = move
                run = 0
            elif run < _LONGEST_RUN:
                run += 1
            w[at + RUN] = run
            if run < shortest:
                shortest = run
            if w[at + THAW] and not run:
                _thaw(state, at)
            if run and w[at + TRUSTED] and (w[at + JUMPED] or w[at + LOW] < reading < w[at + HIGH]):
                allowed = 6 + _LEEWAY if w[at + LEARNED] < w[ENOUGH] else 6
                is_long = run > allowed + longest + (longest * longest >> 2)
                if is_long and w[PACE_MS] > _STILL_MS // run:
                    freeze(state, at)
        at += CHANNEL_WORDS

    # Readings that repeat as a whole are frozen sooner.
    longest = w[ALL_LONGEST]
    if teaches and shortest < w[ALL_RUN] > longest:
        w[ALL_LONGEST] = w[ALL_RUN]
    if shortest < _LONGEST_RUN:
        w[ALL_RUN] = shortest
    if allowed and shortest > allowed + longest + (longest * longest >> 2):
        _freeze_all(state)
    return 0


@routine
def _freeze_all(w: array[int]) -> None:
    for at in range(FIRST_CHANNEL, w[END], CHANNEL_WORDS):
        if w[at + NOW] < MISSING and not is_resting(w, at):
            freeze(w, at)


@routine
def is_resting(w: array[int], at: int) -> bool:
    """At what may be an end of the sensor's scale."""
    return w[at + RUN] > 0 and not (w[at + JUMPED] or w[at + LOW] < w[at + NOW] < w[at + HIGH])


@routine
def is_absurd(w: array[int], at: int, usual: int) -> bool:
    """Whether the reading is over twice or under half of `usual`, in the user's units.

    Zero itself never is: it means dark, dry or off.
    """
    zero = w[at + ZERO] - SIGNED
    size = abs(w[at + LAST] - zero)
    return size >= 512 and 2 * abs(w[at + LAST] - usual) > max(abs(usual - zero), size)
