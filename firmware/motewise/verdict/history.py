"""A mote's own history: one Gaussian that forgets, and a watch for a lasting new normal."""

from array import array

from motewise.kernel import const
from motewise.verdict.gaussian import BIAS, blend, fit

_AGE_S = const(0)  # the time that the moments stand for
_BEAT_S = const(1)  # the time since they last took a reading
_DITHER = const(2)
# A day of alarm, on the axis that was furthest out when the day began:
_AWAY_S = const(3)
_AXIS = const(4)
_FIRST = const(5)
_LOW = const(6)
_HIGH = const(7)
_SETTLED_DAYS = const(8)

_DAY_S = const(86400)


class History:
    def __init__(self, dims: int, half_life_s: int) -> None:
        self.dims = dims
        self.span_s = half_life_s // 9 * 13  # the mean age of what halves in that time
        self.words = array("i", bytes(4 * (_SETTLED_DAYS + 1)))
        self.moments = array("i", [0] * dims + [BIAS] * (dims * (dims + 1) // 2))
        self.shape = array("i", self.moments)

    def clear(self) -> None:
        """The moments need nothing: the first reading replaces them."""
        self.words[_AGE_S] = self.words[_BEAT_S] = 0
        self.come_home()

    def age_s(self) -> int:
        return self.words[_AGE_S]

    def take(
        self, point: "array[int]", floors: "array[int]", elapsed_s: int, count: int, slowness: int
    ) -> bool:
        """Weigh a reading as one of `count`, or if that is 0 by its time; True if it was used.

        By time, only some 500 readings in each span are used, however fast they come.
        """
        words = self.words
        words[_AGE_S] = age_s = min(words[_AGE_S] + elapsed_s, self.span_s)
        words[_BEAT_S] = beat_s = words[_BEAT_S] + elapsed_s
        if not count:
            if beat_s <= age_s >> 9:
                return False
            count = max(age_s // beat_s, 16) * slowness
        words[_BEAT_S] = 0
        words[_DITHER] = dither = (words[_DITHER] * 75 + 74) % 65537
        blend(self.moments, point, self.dims, count, dither % count)
        fit(self.shape, self.moments, floors, self.dims)
        return True

    def come_home(self) -> None:
        self.words[_AWAY_S] = self.words[_SETTLED_DAYS] = 0

    def stay_away(self, point: "array[int]", elapsed_s: int, novel: bool) -> bool:
        """Take an alarmed reading; True once two days have looked like a working sensor's.

        On such a day the readings are usual for the site, or they swing as much as they used to
        and come back round. A sensor that is stuck, or is running away, does neither.
        """
        words = self.words
        if not words[_AWAY_S]:
            worst = -1
            for axis in range(self.dims):
                gap = abs((point[axis] << 8) - self.moments[axis]) // self.shape[axis]
                if gap > worst:
                    worst = gap
                    words[_AXIS] = axis
            words[_FIRST] = words[_LOW] = words[_HIGH] = point[words[_AXIS]]
            words[_AWAY_S] = 1
        reading = point[words[_AXIS]]
        words[_LOW] = min(words[_LOW], reading)
        words[_HIGH] = max(words[_HIGH], reading)
        words[_AWAY_S] += elapsed_s
        if words[_AWAY_S] >= _DAY_S:
            words[_AWAY_S] = 0
            least = max(self.shape[words[_AXIS]], 2 * abs(reading - words[_FIRST]))
            words[_SETTLED_DAYS] += not novel or words[_HIGH] - words[_LOW] > least
        return words[_SETTLED_DAYS] == 2
