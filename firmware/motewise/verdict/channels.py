"""What a mote remembers of each feature: its recent readings, usual steps and still spells.

A channel is an array of the words below, in grid steps unless a comment says otherwise. `_follow`
gives it one reading, and adds what it finds to a tally that the mote's channels share.

A step beyond the channel's tolerance is a *jump*. Jumps add up to a *shift*, which goes on
counting as a step until a jump undoes it or the readings drift back to where they were.
"""

from array import array

from motewise.kernel import const, micropython, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from motewise.grid import Grid

_LAST = const(0)
_LEVEL = const(1)  # the recent readings, smoothed
_ANCHOR = const(2)  # the level before things became unusual
_SHIFT = const(3)  # plus _SIGNED
_NOISE = const(4)  # the mean step from the level, times 256
_QUANTUM = const(5)  # the smallest move seen: the sensor's resolution
_MOVES = const(6)  # how often the reading has changed, up to 2
_RUN = const(7)  # repeats of _LAST
_LOW = const(8)  # the least and the greatest reading learned
_HIGH = const(9)
_FIRST_VISIT = const(10)  # 1 if _LAST was not yet one of those two when its run began
_TODAY = const(11)  # the largest step that raised an alarm today,
_WORST = const(12)  # on the worst day (the words from here to _LONGEST fade), on the second worst,
_HABIT = const(14)  # and on the third, or without an alarm: a step that is usual here
_LONGEST = const(15)  # the longest run of a working sensor
_ZERO = const(16)  # where the user's zero lies on the grid, plus _SIGNED
_SIGNED = const(0x100000)

# The tally. These go in,
_MEMORY = const(0)  # how many steps _NOISE is a mean of; 0 starts the levels afresh
_CALM = const(1)  # whether the last reading was learned
_WAS_FROZEN = const(2)
_DOUBT = const(3)  # what a mote that has seen little allows for; _FIRST_DAY on its first
_LEAST_RUN = const(4)
# and these come out.
_STEP = const(5)  # the worst step, in thousandths of its tolerance
_SHORTEST = const(6)  # the shortest run
_FOUND = const(7)  # any of:
_STILL = const(1)  # a lively channel has stopped
_INSIDE = const(2)  # a channel is not at an end of its readings, where sensors clip
_UNPROVEN = const(4)  # a channel has hardly ever moved
_SHARP = const(8)  # a channel has jumped by several times its habit
# These two are _LONGEST and _LEAST_RUN for the reading as a whole.
_ALL_LONGEST = const(8)
_ALL_LEAST_RUN = const(9)

_FIRST_DAY = const(500)  # 3% of the range
_DAY_S = const(86400)


@micropython.viper
def _patience(longest: int) -> int:
    """The repeats to allow, given the longest run (below 2**15): sluggish sensors get far more."""
    return 6 + longest + (longest * longest >> 2)


@micropython.viper
def _follow(channel: ptr32, tally: ptr32, reading: int, spread: int) -> int:
    """Take a reading, given the spread of its history; return the floor for that spread.

    Steps and shifts are below 2**16. `x ^ (x >> 30)` is abs(x), or one less.
    """
    last = channel[_LAST]
    if tally[_CALM]:
        if last < channel[_LOW]:
            channel[_LOW] = last
        if last > channel[_HIGH]:
            channel[_HIGH] = last
    inside = int(reading != channel[_LOW]) & int(reading != channel[_HIGH])

    level = channel[_LEVEL]
    quantum = channel[_QUANTUM]
    if channel[_MOVES] < 2:  # until the resolution shows, assume a sensor of four bits
        tally[_FOUND] |= _UNPROVEN
        quantum = level + _SIGNED - channel[_ZERO]
        quantum = 128 + ((quantum ^ (quantum >> 30)) >> 4)
        channel[_MOVES] += int(reading != last)

    run = channel[_RUN]
    allowed = int(_patience(channel[_LONGEST]))
    if reading != last:
        channel[_LAST] = reading
        channel[_FIRST_VISIT] = inside & int(tally[_DOUBT] < _FIRST_DAY)
        step = reading - last if reading > last else last - reading
        if step < channel[_QUANTUM]:
            channel[_QUANTUM] = step
        if tally[_WAS_FROZEN] & int(run > allowed):
            run = allowed >> 1  # a fault should teach little, but a repeated mistake must end
        if run > channel[_LONGEST]:
            channel[_LONGEST] = run
        run = -1
    channel[_RUN] = run = run + int(run < 0x7FFF)
    if run < tally[_SHORTEST]:
        tally[_SHORTEST] = run
    if inside | channel[_FIRST_VISIT]:
        tally[_FOUND] |= _INSIDE | (int(run > allowed) & int(run > tally[_LEAST_RUN]))

    habit = channel[_HABIT]
    tolerance = channel[_NOISE] * 13 >> 9  # five deviations, if the noise is Gaussian
    step = quantum * 5 >> 1
    if step > tolerance:
        tolerance = step
    step = spread * 5 >> 3
    if step > tolerance:
        tolerance = step
    step = habit * 3 >> 1
    if step > tolerance:
        tolerance = step
    step = tally[_DOUBT] + 16
    if step > tolerance:
        tolerance = step

    shift = channel[_SHIFT] - _SIGNED
    gap = reading - level
    step = gap ^ (gap >> 30)
    channel[_LEVEL] = reading
    if tally[_MEMORY] == 0:
        shift = step = 0
    else:
        calm = tally[_CALM] & int(shift == 0)
        if calm:
            channel[_ANCHOR] = level
        if step > tolerance:
            shift += gap
            if step > habit << 2:
                tally[_FOUND] |= _SHARP
            step = tolerance
        else:
            channel[_LEVEL] = reading - (gap >> 1)
            if calm & int(step > habit):
                channel[_HABIT] = step
        channel[_NOISE] += ((step << 8) - channel[_NOISE]) // tally[_MEMORY]
    if shift:
        step = shift ^ (shift >> 30)
        gap = reading - channel[_ANCHOR]
        if gap ^ (gap >> 30) < step:
            step = gap ^ (gap >> 30)
        if step < tolerance >> 1 or (shift + 0x8000) >> 16:
            shift = 0
    channel[_SHIFT] = shift + _SIGNED
    step = step * 1000 // tolerance
    if step > tally[_STEP]:
        tally[_STEP] = step
    step = 16 + (tally[_DOUBT] * 5 >> 3) + (quantum >> 1) + (habit * 5 >> 4)
    return step if step < 0x2000 else 0x2000


class Channels:
    """After `follow`: `frozen`, `unproven`, and `floors` for the spread of the mote's history."""

    def __init__(self, grid: "Grid") -> None:
        self.frozen = self.unproven = 0
        self.tally = array("i", bytes(4 * (_ALL_LEAST_RUN + 1)))
        self.floors = array("i", bytes(4 * len(grid.lows)))
        self.each: "list[array[int]]" = []
        for low, high in zip(grid.lows, grid.highs):
            # In 32nds of the range, with a cut that no round range is near: a board's single
            # precision must give the same.
            zero = int(32 * low / (low - high) + 1024.43) - 1024
            self.each.append(array("i", bytes(4 * (_ZERO + 1))))
            self.each[-1][_ZERO] = _SIGNED + 512 * min(max(zero, -1024), 1024)

    def start(self, point: "array[int]") -> None:
        self.tally[_SHORTEST] = self.tally[_ALL_LONGEST] = self.tally[_WAS_FROZEN] = 0
        for axis in range(len(point)):
            channel = self.each[axis]
            for word in range(_ZERO):
                channel[word] = point[axis] if word <= _ANCHOR else 0
            channel[_SHIFT] = channel[_QUANTUM] = channel[_LOW] = _SIGNED

    def expect(self, age_s: int, pace_ms: int, learning: bool) -> None:
        """Allow for the daily cycle and the weather that a young mote has yet to see."""
        self.tally[_DOUBT] = _FIRST_DAY * _DAY_S // max(age_s, _DAY_S)
        self.tally[_ALL_LEAST_RUN] = least = 48 * learning
        self.tally[_LEAST_RUN] = max(1800000 // (pace_ms + 1), least)

    def follow(self, point: "array[int]", spreads: "array[int]", memory: int, calm: int) -> int:
        """Take a reading, and return its worst step in thousandths of the tolerance."""
        tally = self.tally
        floors = self.floors
        run = tally[_SHORTEST]
        tally[_MEMORY] = memory
        tally[_CALM] = calm
        tally[_STEP] = tally[_FOUND] = axis = 0
        tally[_SHORTEST] = 0x7FFF
        for channel in self.each:
            floors[axis] = _follow(channel, tally, point[axis], spreads[axis])
            axis += 1
        found = tally[_FOUND]
        frozen = found & _STILL
        if run:  # the whole reading has been repeating
            allowed = _patience(tally[_ALL_LONGEST])
            if tally[_SHORTEST]:
                frozen |= found & _INSIDE and run >= allowed + tally[_ALL_LEAST_RUN]
            else:
                run = min(run, allowed >> 1) if tally[_WAS_FROZEN] else run
                tally[_ALL_LONGEST] = max(tally[_ALL_LONGEST], run)
        self.frozen = tally[_WAS_FROZEN] = frozen
        self.unproven = found & _UNPROVEN
        return tally[_STEP]

    def jumped_sharply(self) -> int:
        return self.tally[_FOUND] & _SHARP

    def held(self, axis: int) -> int:
        """The reading, if this channel has hardly ever moved; else -1."""
        channel = self.each[axis]
        return channel[_LAST] if channel[_MOVES] < 2 else -1

    def is_absurd(self, axis: int, usual: int) -> bool:
        """Whether the reading is over twice or under half of `usual`, in the user's units."""
        channel = self.each[axis]
        zero = channel[_ZERO] - _SIGNED
        return 2 * abs(channel[_LAST] - usual) > max(abs(usual - zero), abs(channel[_LAST] - zero))

    def is_stuck(self) -> bool:
        """Whether a channel holds an absurd value that it jumped to, other than zero (dark, off)."""
        for axis in range(len(self.each)):
            channel = self.each[axis]
            off = abs(channel[_LAST] + _SIGNED - channel[_ZERO]) < 512
            if channel[_RUN] and not off and self.is_absurd(axis, channel[_ANCHOR]):
                return True
        return False

    def note_step(self, usual: bool) -> None:
        """Remember how far the readings have gone: as a habit at once, if that is `usual`."""
        word = _HABIT if usual else _TODAY
        for channel in self.each:
            channel[word] = max(channel[word], abs(channel[_LAST] - channel[_ANCHOR]))

    def blame_sensor(self) -> None:
        """Keep today's steps from counting towards a habit."""
        for channel in self.each:
            channel[_TODAY] = 0

    def end_day(self, keep: int) -> None:
        """Fade to `keep` in 256, and rank today's step among those of other days."""
        self.tally[_ALL_LONGEST] = (self.tally[_ALL_LONGEST] * keep + 128) >> 8
        for channel in self.each:
            step = channel[_TODAY]
            channel[_TODAY] = 0
            for word in range(_WORST, _ZERO):
                channel[word] = (channel[word] * keep + 128) >> 8
                if word <= _HABIT and step > channel[word]:
                    step, channel[word] = channel[word], step
