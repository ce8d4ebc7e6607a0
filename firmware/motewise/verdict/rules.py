"""From a reading to a verdict, a score and an alarm, and whether the mote's tree may learn it.

A reading is measured against three references, each in thousandths of its limit: the site's
classes, the mote's own history, and the step from its recent readings. The score is the largest.
Only the last two raise alarms, so a mote that has always been the odd one out stays quiet.
The tree is what a mote gossips: it learns no reading that is unusual for the mote, or alarmed.

`decide` is the path that every reading takes. What happens seldom is left to routines.
"""

from array import array

from motewise.kernel import const, micropython, ptr32, routine
from motewise.verdict import channels as channel
from motewise.verdict.channels import follow
from motewise.verdict.gaussians import blend, fit, nearest

# What `decide` asks of the tree.
_LEARN = const(1)
_LEARN_AND_FADE = const(2)
_CLEAR_TREE = const(3)

_LEARNING = const(0)
_NORMAL = const(1)
_CHANGED = const(2)
_RARE = const(3)
_NOVEL = const(4)
_MISSING = const(5)
_FROZEN = const(7)

_CLEAR = const(700)  # an alarm holds until scores are below this
_LIMIT = const(1000)
_FAR = const(1500)  # the history follows no reading beyond this
_GROSS = const(3000)  # said even while learning
_TOP = const(999999)

# The state: 8 words of work space, the last reading's result,
_CLASS = const(8)  # as `nearest` leaves it
_VERDICT = const(9)
_SCORE = const(10)
_ALARM = const(11)
# what the judge remembers,
_STUCK = const(12)  # 1 + the axis that has only ever read an absurd value
_SEEN = const(13)  # up to 256
_LEARNED = const(14)  # up to _ENOUGH
_CALM = const(15)  # whether the last reading was learned
_FRESH = const(16)  # whether the next reading starts the levels afresh
_PRESSURE = const(17)  # up by two for an unusual reading, down by one for a usual one
_SHARP = const(18)  # the step that began the pressure, if it was a jump like none before
_HELD_S = const(19)  # how long the readings have been shifted, or waiting to prove the sensor
_TICKS_MS = const(20)
_SPARE_MS = const(21)
_PACE_MS = const(22)  # the usual time between readings
_AGE_S = const(23)  # the time that the history stands for
_BEAT_S = const(24)  # the time since it took a reading
_UNFITTED = const(25)
_DITHER = const(26)
_FADE_S = const(27)
_DAY_CLOCK_S = const(28)  # runs through one day per axis, and ends that channel's day
_DAY_AXIS = const(29)
_AWAY_S = const(30)  # a day of alarm, on the axis that was furthest out when it began
_AWAY_AXIS = const(31)
_AWAY_FIRST = const(32)
_AWAY_LOW = const(33)
_AWAY_HIGH = const(34)
_SETTLED_DAYS = const(35)
# and the settings, in the order of `new_state`.
_DIMS = const(36)
_HALF_LIFE_S = const(37)
_FULL = const(38)  # the pressure that raises an alarm
_PERCENT = const(39)
_ENOUGH = const(40)
_INTERVAL_MS = const(41)
_WAIT_S = const(42)
_REACH = const(43)  # the distance that scores _LIMIT

_DAY_S = const(86400)
_GAP_MS = const(600000)  # a silence this long, and four times the usual, is a gap
_NO_COORDINATE = const(16384)  # grid.MISSING; above it is out of range


def new_state(
    dims: int,
    half_life_s: int,
    persistence: int,
    percent: int,
    enough: int,
    interval_ms: int,
    epoch_ms: int,
) -> "array[int]":
    # About the distance, times 256, that Gaussian readings pass once in ten million.
    reach = (1420 + 56 * dims) * percent // 100
    wait_s = min(3 * (epoch_ms // 1000), 3600)
    settings = [dims, half_life_s, 2 * persistence, percent, enough, interval_ms, wait_s, reach]
    return array("i", [0] * _DIMS + settings)


@routine
def reset(w: "array[int]") -> None:
    for word in range(_DIMS):
        w[word] = 0


@routine
def _begin(w: "array[int]", channels: "array[int]", point: "array[int]", ticks_ms: int) -> None:
    """Start with the first reading, or with the first of a sensor that was stuck until now."""
    stuck = w[_STUCK] - 1
    if stuck < 0 or channel.held(channels, stuck) != point[stuck]:
        reset(w)
        channel.start(channels, point)
        w[_TICKS_MS] = ticks_ms
        w[_PACE_MS] = w[_INTERVAL_MS]


@routine
def _press(w: "array[int]", score: int) -> None:
    if score >= _LIMIT:
        w[_PRESSURE] += 2
        if w[_PRESSURE] >= w[_FULL]:
            w[_PRESSURE] = w[_FULL]
            w[_ALARM] = 1
    elif score < _CLEAR or not w[_ALARM]:
        w[_PRESSURE] -= 1
        if not w[_PRESSURE]:
            w[_ALARM] = w[_SHARP] = w[_AWAY_S] = w[_SETTLED_DAYS] = 0


@routine
def _freeze(w: "array[int]", channels: "array[int]") -> int:
    """A run is its own persistence, so this alarms at once."""
    channel.blame_sensor(channels)
    w[_VERDICT] = _FROZEN
    w[_PRESSURE] = w[_FULL]
    w[_ALARM] = w[_FRESH] = 1
    w[_AWAY_S] = w[_SETTLED_DAYS] = 0
    return 0


@routine
def _wear_off(w: "array[int]", step: int, own: int, elapsed_s: int) -> int:
    """A jump says less as time passes; a gross one lasts longer the more the mote has seen."""
    held_s = w[_HELD_S]
    if step < _CLEAR and own < _FAR:
        w[_HELD_S] = 0
        return step
    halved_s = 1800 + (w[_AGE_S] >> 4 if w[_SHARP] > _GROSS else 0)
    step = (step << 4) // (16 + (held_s << 4) // halved_s)
    if w[_ALARM] and held_s < 0x400000:
        w[_HELD_S] = held_s + elapsed_s
    # Once the history has told the story for a while, the way back must not seem a jump.
    w[_FRESH] = step < _CLEAR if own < _FAR else held_s > 1800
    return step


@routine
def _has_settled(w: "array[int]", history: "array[int]", point: "array[int]") -> bool:
    """Whether two days of alarm have looked like those of a working sensor in a new place.

    On such a day the readings are usual for the site, or they swing as much as they used to and
    come back round. A sensor that is stuck, or is running away, does neither.
    """
    reading = point[w[_AWAY_AXIS]]
    if reading < w[_AWAY_LOW]:
        w[_AWAY_LOW] = reading
    if reading > w[_AWAY_HIGH]:
        w[_AWAY_HIGH] = reading
    if w[_AWAY_S] > _DAY_S:
        least = max(history[w[_AWAY_AXIS]], 2 * abs(reading - w[_AWAY_FIRST]))
        w[_SETTLED_DAYS] += w[_CLASS] > 0 or w[_AWAY_HIGH] - w[_AWAY_LOW] > least
        w[_AWAY_S] = 0
    if not w[_AWAY_S]:
        worst = -1
        for axis in range(w[_DIMS]):
            gap = abs((point[axis] << 8) - history[2 * w[_DIMS] + axis]) // history[axis]
            if gap > worst:
                worst = gap
                w[_AWAY_AXIS] = axis
        w[_AWAY_FIRST] = w[_AWAY_LOW] = w[_AWAY_HIGH] = point[w[_AWAY_AXIS]]
        w[_AWAY_S] = 1
    return w[_SETTLED_DAYS] == 2


@routine
def _suspect(
    w: "array[int]", channels: "array[int]", own: int, step: int, score: int, elapsed_s: int
) -> int:
    """Weigh a reading that is unusual or follows one that was.

    Returns how slowly the history, which is not gossiped, may follow it in an alarm; 0 for not.
    """
    was_alarmed = w[_ALARM]
    if not w[_PRESSURE]:
        w[_SHARP] = step if step >= _FAR and channel.jumped_sharply(channels) else 0
    _press(w, score)
    if not w[_ALARM]:
        return 0
    if w[_LEARNED] < w[_ENOUGH]:
        # While learning, what comes and stays is how things are here, unless it is stuck.
        if score == step >= _CLEAR and not channel.is_stuck(channels):
            channel.note_step(channels, True)
            w[_ALARM] = w[_PRESSURE] = 0
            w[_FRESH] = 1
        return 0
    if not was_alarmed:
        channel.note_step(channels, False)
    if w[_AWAY_S] and own >= _CLEAR:
        w[_AWAY_S] += elapsed_s
    if w[_SHARP]:
        return 0
    if w[_AGE_S] < _DAY_S and own < 4000:
        return 1  # it may be the first dawn,
    return 4 if own < _FAR and step < _CLEAR else 0  # or the weather


@routine
def _is_trusted(w: "array[int]", channels: "array[int]", elapsed_s: int) -> bool:
    """Whether to begin learning. A sensor that never moves first waits for the site's word."""
    w[_HELD_S] += elapsed_s
    for axis in range(w[_DIMS] if w[_SEEN] < 8 or w[_HELD_S] < w[_WAIT_S] else 0):
        if channel.held(channels, axis) >= 0:
            return False
    w[_HELD_S] = 0
    return True


@routine
def _end_day(w: "array[int]", channels: "array[int]") -> None:
    """For one channel: they take turns, so that no reading pays for all."""
    w[_DAY_CLOCK_S] -= _DAY_S
    w[_DAY_AXIS] = (w[_DAY_AXIS] + 1) % w[_DIMS]
    channel.end_day(channels, w[_DAY_AXIS], 256 - 256 * 63000 // (w[_HALF_LIFE_S] + 63000))


@micropython.viper
def decide(
    w: ptr32,
    state: object,
    channels: object,
    history: object,
    site: object,
    site_words: int,
    point: object,
    ticks_ms: int,
    least: int,
) -> int:
    """Judge a point, giving it at least the score `least`. `w` and `state` are the same array.

    Returns 0, or what the tree must do. Distances are below 2**20 and steps below 2**24.
    """
    dims = w[_DIMS]
    calm = w[_CALM]
    w[_CALM] = w[_CLASS] = 0
    w[_SCORE] = _TOP
    coordinates = ptr32(point)
    step = own = 0
    while step < dims:
        if coordinates[step] > own:
            own = coordinates[step]
        step += 1
    if own >= _NO_COORDINATE:
        w[_VERDICT] = _MISSING + int(own > _NO_COORDINATE)
        _press(state, _TOP)
        return 0
    if w[_STUCK] | int(w[_SEEN] == 0):
        _begin(state, channels, point, ticks_ms)

    elapsed = (ticks_ms - w[_TICKS_MS]) & 0x3FFFFFFF
    w[_TICKS_MS] = ticks_ms
    step = _GAP_MS if w[_PACE_MS] < _GAP_MS >> 2 else w[_PACE_MS] << 2
    if elapsed > step:  # a gap counts as a short one, and what changed in it is no jump
        elapsed = step
        w[_FRESH] = 1
    if elapsed > 1000 * _DAY_S:
        elapsed = 1000 * _DAY_S
    w[_PACE_MS] += (elapsed - w[_PACE_MS]) >> 4
    elapsed += w[_SPARE_MS]
    w[_SPARE_MS] = elapsed % 1000
    elapsed //= 1000

    learned = w[_LEARNED]
    learning = int(learned < w[_ENOUGH])
    own = 0 if w[_FRESH] else w[_SEEN]
    step = int(
        follow(
            channels,
            channels,
            point,
            history,
            dims,
            own,
            calm,
            w[_AGE_S],
            w[_PACE_MS],
            48 * learning,
        )
    )
    w[_FRESH] = own = 0
    w[_SEEN] += int(w[_SEEN] < 256)
    if w[_STUCK] | (int(step < 0) & int(learned > 0)):
        return int(_freeze(state, channels))

    step = step * 100 // w[_PERCENT]
    if learned < 8:  # there is nothing yet to have jumped from
        w[_FRESH] = int(step >= _LIMIT)
        step = 0
    elif learning == 0:
        own = int(nearest(history, state, point, dims, 1, 0)) * _LIMIT // w[_REACH]
        if w[_HELD_S] | int(step >= _CLEAR) | int(own >= _FAR):
            step = int(_wear_off(state, step, own, elapsed))
    if own > least:
        least = own
    if step > least:
        least = step

    unusual = int(least >= _LIMIT)
    verdict = _NOVEL if unusual else _NORMAL
    score = 0
    if site_words:
        score = int(nearest(site, state, point, dims, site_words, w[_REACH])) * _LIMIT // w[_REACH]
        if w[_CLASS] == 0:
            verdict = _NOVEL
        elif unusual:
            verdict = _CHANGED
        elif w[_CLASS] & 1:
            verdict = _RARE
    if least > score:
        score = least
    w[_SCORE] = score if score < _TOP else _TOP
    w[_VERDICT] = _LEARNING if learning & int(score < _GROSS) else verdict

    slowness = 0
    if unusual | w[_PRESSURE]:
        slowness = int(_suspect(state, channels, own, step, least, elapsed))
    if w[_ALARM]:
        if own >= _CLEAR and _has_settled(state, history, point):
            reset(state)
            return _CLEAR_TREE
    elif unusual == 0:
        if learned == 0 and (w[_FRESH] or not _is_trusted(state, channels, elapsed)):
            return 0
        w[_CALM] = slowness = 1
    if slowness == 0:
        return 0

    # The history weighs the first readings alike, and then by their time, taking at most some
    # 500 in each span of its memory. No reading pays for both blending and fitting.
    age_s = w[_AGE_S]
    if age_s < w[_HALF_LIFE_S] // 9 * 13:  # the mean age of what halves in that time
        w[_AGE_S] = age_s = age_s + elapsed
    w[_BEAT_S] += elapsed
    if learning:
        w[_LEARNED] = w[_ENOUGH] if learned > 24 and age_s >= _DAY_S else learned + 1
    if w[_UNFITTED]:
        w[_UNFITTED] = int(fit(history, dims))
    elif learning | int(w[_BEAT_S] > age_s >> 9):
        step = (learned >> 1) + 1 if learning else (age_s // w[_BEAT_S] + 4) * slowness
        w[_DITHER] = (w[_DITHER] * 75 + 74) % 65537
        w[_BEAT_S] = int(blend(history, point, dims, step, w[_DITHER] % step))
        w[_UNFITTED] = 1
    if w[_CALM] == 0:
        return 0
    w[_DAY_CLOCK_S] += elapsed * dims
    if w[_DAY_CLOCK_S] >= _DAY_S:
        _end_day(state, channels)
    w[_FADE_S] += elapsed
    if w[_FADE_S] < w[_HALF_LIFE_S] >> 4:
        return _LEARN
    w[_FADE_S] %= w[_HALF_LIFE_S] >> 4
    return _LEARN_AND_FADE
