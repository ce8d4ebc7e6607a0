"""What a mote remembers of each feature: its recent readings, usual steps and still spells.

A channel is an array of the words below, in grid steps unless a comment says otherwise. `_follow`
gives it one reading, and adds what it finds to a tally that the mote's channels share.
"""

from array import array

from motewise.kernel import const, micropython, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from motewise.grid import Grid

_LAST = const(0)
_LEVEL = const(1)  # the recent readings, smoothed; times 16
_ANCHOR = const(2)  # the level before things became unusual
_SHIFT = const(3)  # the sum of the jumps since then, plus _SIGNED
_NOISE = const(4)  # the mean step from the level; times 256
_QUANTUM = const(5)  # the smallest move seen: the sensor's resolution
_MOVES = const(6)  # how often the reading has changed, up to 2
_RUN = const(7)  # repeats of _LAST
_LOW = const(8)  # the least and the greatest reading that was learned
_HIGH = const(9)
_ZERO = const(10)  # where the user's zero lies on the grid, plus _SIGNED
_TODAY = const(11)  # the largest step that raised an alarm today,
_WORST = const(12)  # on the worst day and on the second worst; the words from here on fade
_SECOND = const(13)
_HABIT = const(14)  # and on the third: a step that keeps coming back, such as a lamp's
_LONGEST = const(15)  # the longest run of a working sensor
_WORDS = const(16)
_SIGNED = const(0x100000)

# The tally. The judge sets these,
MEMORY = const(0)  # how many steps _NOISE is a mean of; 0 starts the levels afresh
CALM = const(1)  # whether the last readings were usual
WAS_FROZEN = const(2)
LEAST_STEP = const(3)
LEAST_RUN = const(4)
LEAST_SPREAD = const(5)
# and the channels these.
STEP = const(6)  # the worst step, in thousandths of its tolerance
SHORTEST = const(7)  # the shortest run
FOUND = const(8)  # any of:
STILL = const(1)  # a lively channel has stopped
INSIDE = const(2)  # a channel is not at an end of what it has read, where sensors clip
UNPROVEN = const(4)  # a channel has hardly ever moved


@micropython.viper
def patience(longest: int) -> int:
    """The repeats to allow, given the longest run (below 2**15): sluggish sensors get far more."""
    return 6 + longest + (longest * longest >> 2)


@micropython.viper
def _follow(channel: ptr32, reading: int, spread: int, tally: ptr32) -> int:
    """Take a reading, given the spread of its history; return the floor for that spread.

    Steps are below 2**14 and tolerances below 2**18. `x ^ (x >> 30)` is about abs(x).
    """
    level = channel[_LEVEL]
    found = tally[FOUND]
    quantum = channel[_QUANTUM]
    if channel[_MOVES] < 2:  # until the resolution shows, assume a sensor of four bits
        found |= UNPROVEN
        quantum = (level >> 4) + _SIGNED - channel[_ZERO]
        quantum = 128 + ((quantum ^ (quantum >> 30)) >> 4)

    run = channel[_RUN]
    allowed = int(patience(channel[_LONGEST]))
    step = reading - channel[_LAST]
    if step:
        channel[_LAST] = reading
        if step < 0:
            step = 0 - step
        if step < channel[_QUANTUM]:
            channel[_QUANTUM] = step
        if channel[_MOVES] < 2:
            channel[_MOVES] += 1
        if tally[WAS_FROZEN] and run > allowed:
            run = allowed >> 1  # a fault should teach little, but a repeated mistake must end
        if run > channel[_LONGEST]:
            channel[_LONGEST] = run
        run = 0
    elif run < 0x7FFF:
        run += 1
    channel[_RUN] = run
    if run < tally[SHORTEST]:
        tally[SHORTEST] = run
    if reading != channel[_LOW] and reading != channel[_HIGH]:
        found |= INSIDE
        if run > allowed and run > tally[LEAST_RUN]:
            found |= STILL
    tally[FOUND] = found

    habit = channel[_HABIT]
    tolerance = tally[LEAST_STEP]
    least = channel[_NOISE] * 13 >> 9  # five deviations of Gaussian noise
    if least > tolerance:
        tolerance = least
    least = quantum * 5 >> 1
    if least > tolerance:
        tolerance = least
    least = spread * 5 >> 3
    if least > tolerance:
        tolerance = least
    least = habit * 3 >> 1
    if least > tolerance:
        tolerance = least

    shift = channel[_SHIFT] - _SIGNED
    if tally[CALM] and shift == 0:
        channel[_ANCHOR] = level >> 4
    gap = reading - (level >> 4)
    step = gap ^ (gap >> 30)
    channel[_LEVEL] = reading << 4
    if tally[MEMORY] == 0:
        shift = step = 0
    else:
        least = tolerance
        if step > tolerance:
            shift += gap
        else:
            least = step
            channel[_LEVEL] = level + (gap << 2)
            if habit and step > habit:
                channel[_HABIT] = step
        channel[_NOISE] += ((least << 8) - channel[_NOISE]) // tally[MEMORY]
    if shift:  # it counts until a jump undoes it, or the readings drift back to the anchor
        step = shift ^ (shift >> 30)
        gap = reading - channel[_ANCHOR]
        gap ^= gap >> 30
        if gap < step:
            step = gap
        if step < tolerance >> 1:
            shift = 0
    channel[_SHIFT] = shift + _SIGNED
    step = step * 1000 // tolerance
    if step > tally[STEP]:
        tally[STEP] = step
    least = tally[LEAST_SPREAD] + (quantum >> 1) + habit // 3
    return least if least < 0x2000 else 0x2000


@micropython.viper
def _admit(channel: ptr32) -> None:
    reading = channel[_LAST]
    if reading < channel[_LOW]:
        channel[_LOW] = reading
    if reading > channel[_HIGH]:
        channel[_HIGH] = reading


class Channels:
    def __init__(self, grid: "Grid") -> None:
        self.tally = array("i", [0] * 9)
        self.floors = array("i", [1] * len(grid.lows))
        self.each = []
        for low, high in zip(grid.lows, grid.highs):
            channel = array("i", [0] * _WORDS)
            channel[_SHIFT] = _SIGNED
            channel[_QUANTUM] = channel[_LOW] = 0x4000
            # In 32nds of the range, which single and double precision round alike.
            zero = int(32 * low / (low - high) + 1024.43) - 1024
            channel[_ZERO] = _SIGNED + 512 * min(max(zero, -1024), 1024)
            self.each.append(channel)

    def start(self, point: "array[int]") -> None:
        for axis in range(len(point)):
            self.each[axis][_LAST] = point[axis]
            self.each[axis][_LEVEL] = point[axis] << 4

    def follow(self, point: "array[int]", spreads: "array[int]") -> None:
        tally = self.tally
        tally[STEP] = tally[FOUND] = 0
        tally[SHORTEST] = 0x7FFF
        axis = 0
        for channel in self.each:
            self.floors[axis] = _follow(channel, point[axis], spreads[axis], tally)
            axis += 1

    def admit(self) -> None:
        """Note that the last reading was learned."""
        for channel in self.each:
            _admit(channel)

    def unproven(self, axis: int) -> bool:
        return self.each[axis][_MOVES] < 2

    def absurd(self, axis: int, usual: int) -> bool:
        """Whether the reading is further from `usual` than zero is, or so near zero as to be off."""
        channel = self.each[axis]
        zero = channel[_ZERO] - _SIGNED
        return 2 * abs(channel[_LAST] - usual) > max(abs(usual - zero), abs(channel[_LAST] - zero))

    def stuck_far(self) -> bool:
        """Whether a channel has jumped to a value that it holds, and that is not simply zero."""
        for axis in range(len(self.each)):
            channel = self.each[axis]
            off = abs(channel[_LAST] + _SIGNED - channel[_ZERO]) < 512
            if channel[_RUN] > 1 and not off and self.absurd(axis, channel[_ANCHOR]):
                return True
        return False

    def note_step(self, usual: bool) -> None:
        """Remember how far the readings have gone, as a habit at once if that is `usual`."""
        word = _HABIT if usual else _TODAY
        for channel in self.each:
            channel[word] = max(channel[word], abs(channel[_LAST] - channel[_ANCHOR]))

    def blame_sensor(self) -> None:
        """Let today's steps not count towards a habit."""
        for channel in self.each:
            channel[_TODAY] = 0

    def end_day(self, keep: int) -> None:
        """Rank today's step among those of other days, and fade to `keep` in 256."""
        for channel in self.each:
            step = channel[_TODAY]
            channel[_TODAY] = 0
            for word in range(_WORST, _WORDS):
                channel[word] = (channel[word] * keep + 128) >> 8
                if word <= _HABIT and step > channel[word]:
                    step, channel[word] = channel[word], step
