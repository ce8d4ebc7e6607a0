"""What a mote remembers of each feature: its recent readings, usual steps and still spells.

The array is a header, then a channel per feature. Words are in grid steps unless a comment says
otherwise. A step beyond a channel's tolerance is a *jump*. Jumps add up to a *shift*, which goes
on counting as a step until a jump undoes it or the readings drift back to where they were.
"""

from __future__ import annotations

from array import array

from motewise.base.grid import Grid
from motewise.base.kernel import const, micropython, ptr32, routine

_FOUND = const(0)  # of the last reading, any of:
_FROZEN = const(1)
_INSIDE = const(2)  # a channel is not at an end of its readings, where sensors clip
_ALL_RUN = const(1)  # _RUN and _LONGEST for the reading as a whole
_ALL_LONGEST = const(2)
_HEADER = const(3)

_LAST = const(0)
_LEVEL = const(1)  # the recent readings, smoothed
_ANCHOR = const(2)  # the level before things became unusual
_SHIFT = const(3)  # plus _SIGNED
_QUANTUM = const(4)  # the smallest move seen: the sensor's resolution
_LOW = const(5)  # the least and the greatest reading learned
_HIGH = const(6)
_FIRST_VISIT = const(7)  # 1 if _LAST was not yet one of those two when its run began
_NOISE = const(8)  # the mean step from the level, times 256
_MOVES = const(9)  # how often the reading has changed, up to 2
_RUN = const(10)  # repeats of _LAST
_TODAY = const(11)  # the largest step that raised an alarm today,
_WORST = const(12)  # on the worst day, on the second worst (these, to _LONGEST, fade),
_HABIT = const(14)  # and on the third, or without an alarm: a step that is usual here
_LONGEST = const(15)  # the longest run of a working sensor
_ZERO = const(16)  # where the user's zero lies on the grid, plus _SIGNED
_WORDS = const(17)

_SIGNED = const(0x100000)
_FIRST_DAY = const(500)  # 3% of the range: what a mote allows for until it has seen a daily cycle
_DAY_S = const(86400)
_STILL_MS = const(1800000)  # one channel alone is not frozen sooner


@routine
def _end_run(w: array[int], longest_at: int, run: int) -> None:
    """A run that was called frozen teaches little, but enough that a repeated mistake ends."""
    longest = w[longest_at]
    if w[_FOUND] & _FROZEN and run > 6 + longest + (longest * longest >> 2):
        run = 3 + (longest >> 1) + (longest * longest >> 3)
    w[longest_at] = max(run, longest)


@micropython.viper
def follow(
    words: object,
    point: ptr32,
    history: ptr32,
    dims: int,
    memory: int,
    calm: int,
    age_s: int,
    pace_ms: int,
    leeway: int,
) -> int:
    """Take a reading; return its worst step in thousandths of the tolerance, or -1 if frozen.

    This reads the scales of the `history` and sets its floors.
    The noise is a mean of `memory` steps; 0 starts the levels afresh. `calm` is 1 if the last
    reading was learned. A run is frozen once it is `leeway` longer than 6 + longest +
    longest**2 / 4, which gives sluggish sensors far more room than lively ones.

    Runs, steps and shifts are below 2**15. `x ^ (x >> 30)` is abs(x), or one less.
    """
    w = ptr32(words)
    at = _HEADER
    doubt = _FIRST_DAY * _DAY_S // age_s if age_s > _DAY_S else _FIRST_DAY
    worst = found = axis = 0
    shortest = 0x7FFF
    while axis < dims:
        reading = point[axis]
        gap = w[at + _LAST]
        if calm:
            if gap < w[at + _LOW]:
                w[at + _LOW] = gap
            if gap > w[at + _HIGH]:
                w[at + _HIGH] = gap
        inside = int(reading != w[at + _LOW]) & int(reading != w[at + _HIGH])
        gap = reading - gap if reading > gap else gap - reading

        level = w[at + _LEVEL]
        quantum = w[at + _QUANTUM]
        if w[at + _MOVES] < 2:  # until the resolution shows, assume a sensor of four bits
            w[at + _MOVES] += int(gap > 0)
            quantum = level + _SIGNED - w[at + _ZERO]
            quantum = 128 + ((quantum ^ (quantum >> 30)) >> 4)

        run = w[at + _RUN]
        step = w[at + _LONGEST]
        if gap:
            w[at + _LAST] = reading
            w[at + _FIRST_VISIT] = inside & int(doubt < _FIRST_DAY)
            if gap < w[at + _QUANTUM]:
                w[at + _QUANTUM] = gap
            if run > step:
                _end_run(words, at + _LONGEST, run)
            run = 0
        elif run < 0x7FFF:
            run += 1
        w[at + _RUN] = run
        if run < shortest:
            shortest = run
        if inside | w[at + _FIRST_VISIT]:
            found |= _INSIDE
            if run > leeway + 6 + step + (step * step >> 2):
                found |= int(pace_ms > _STILL_MS // run)

        habit = w[at + _HABIT]
        step = 16 + ((doubt * 10 + quantum * 8 + habit * 5) >> 4)
        history[dims + axis] = step if step < 0x2000 else 0x2000
        tolerance = w[at + _NOISE] * 13 >> 9  # five deviations, if the noise is Gaussian
        if quantum * 5 >> 1 > tolerance:
            tolerance = quantum * 5 >> 1
        if history[axis] * 5 >> 3 > tolerance:
            tolerance = history[axis] * 5 >> 3
        if habit * 3 >> 1 > tolerance:
            tolerance = habit * 3 >> 1
        if doubt >= tolerance:
            tolerance = doubt + 1

        shift = w[at + _SHIFT] - _SIGNED
        gap = reading - level
        step = gap ^ (gap >> 30)
        w[at + _LEVEL] = reading
        if memory:
            if calm > int(shift != 0):
                w[at + _ANCHOR] = level
                if habit < step <= tolerance:
                    w[at + _HABIT] = step
            if step > tolerance:
                shift += gap
                step = tolerance
            else:
                w[at + _LEVEL] = reading - (gap >> 1)
            w[at + _NOISE] += ((step << 8) - w[at + _NOISE]) // memory
        else:
            shift = step = 0
        if shift:
            step = shift ^ (shift >> 30)
            gap = reading - w[at + _ANCHOR]
            gap ^= gap >> 30
            if gap < step:
                step = gap
            if step < tolerance >> 1 or (shift + 0x8000) >> 16:
                shift = 0
        w[at + _SHIFT] = shift + _SIGNED
        step = step * 1000 // tolerance
        if step > worst:
            worst = step
        at += _WORDS
        axis += 1

    step = w[_ALL_LONGEST]
    if shortest > leeway + 6 + step + (step * step >> 2):
        found |= int((found & _INSIDE) > 0)
    if shortest < w[_ALL_RUN] > step:
        _end_run(words, _ALL_LONGEST, w[_ALL_RUN])
    w[_ALL_RUN] = shortest
    w[_FOUND] = found
    return -1 if found & _FROZEN else worst


def new_channels(grid: Grid) -> array[int]:
    words = [0] * _HEADER
    for low, high in zip(grid.lows, grid.highs):
        # In 32nds of the range, with a cut that no round range is near: a board's single
        # precision must give the same.
        zero = int(32 * low / (low - high) + 1024.43) - 1024
        words += [0] * _ZERO + [_SIGNED + 512 * min(max(zero, -1024), 1024)]
    return array("i", words)


@routine
def start(w: array[int], point: array[int]) -> None:
    w[_FOUND] = w[_ALL_RUN] = w[_ALL_LONGEST] = 0
    for axis in range(len(point)):
        for word in range(_ZERO):
            blank = _SIGNED if word <= _LOW else 0
            w[_HEADER + axis * _WORDS + word] = point[axis] if word <= _ANCHOR else blank


@routine
def held(w: array[int], axis: int) -> int:
    """The reading, if this channel has hardly ever moved; else -1."""
    at = _HEADER + axis * _WORDS
    return w[at + _LAST] if w[at + _MOVES] < 2 else -1


@routine
def is_absurd(w: array[int], axis: int, usual: int) -> bool:
    """Whether the reading is over twice or under half of `usual`, in the user's units.

    Zero itself never is: it means dark, dry or off.
    """
    at = _HEADER + axis * _WORDS
    zero = w[at + _ZERO] - _SIGNED
    size = abs(w[at + _LAST] - zero)
    return size >= 512 and 2 * abs(w[at + _LAST] - usual) > max(abs(usual - zero), size)


@routine
def is_stuck(w: array[int]) -> bool:
    """Whether a channel holds an absurd value that it jumped to."""
    for at in range(_HEADER, len(w), _WORDS):
        if w[at + _RUN] and is_absurd(w, at // _WORDS, w[at + _ANCHOR]):
            return True
    return False


@routine
def note_step(w: array[int], usual: bool) -> None:
    """Remember how far the readings have gone: as a habit at once, if that is `usual`."""
    for at in range(_HEADER, len(w), _WORDS):
        word = at + (_HABIT if usual else _TODAY)
        w[word] = max(w[word], abs(w[at + _LAST] - w[at + _ANCHOR]))


@routine
def blame_sensor(w: array[int]) -> None:
    """Keep today's steps from counting towards a habit."""
    for at in range(_HEADER, len(w), _WORDS):
        w[at + _TODAY] = 0


@routine
def end_day(w: array[int], axis: int, keep: int) -> None:
    """Fade a channel to `keep` in 256, and rank today's step among those of other days."""
    if not axis:
        w[_ALL_LONGEST] = (w[_ALL_LONGEST] * keep + 128) >> 8
    at = _HEADER + axis * _WORDS
    step = w[at + _TODAY]
    w[at + _TODAY] = 0
    for word in range(at + _WORST, at + _ZERO):
        w[word] = (w[word] * keep + 128) >> 8
        if word <= at + _HABIT and step > w[word]:
            step, w[word] = w[word], step
