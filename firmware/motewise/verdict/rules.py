"""From a reading to a verdict, a score and an alarm, and whether the mote's tree may learn it.

A reading is measured against three references, each in thousandths of its limit: the site's
classes, the mote's own history, and the step from its recent readings. The score is the largest.
Only the last two raise alarms, so a mote that has always been the odd one out stays quiet.
The tree is what a mote gossips: it learns no reading that is unusual for the mote, or alarmed.

`decide` is the path that every reading takes. What happens seldom is left to routines. Those keep
to few arguments and locals: MicroPython puts a frame of over 11 words on the heap, which is slow.
"""

from __future__ import annotations

# mypy: disable-error-code="has-type"
# Viper can only call a tuple an `object`.
from array import array

from motewise.base.kernel import const, micropython, ptr32, routine
from motewise.verdict import channels as channel
from motewise.verdict.channels import follow
from motewise.verdict.gaussians import blend, fit, nearest

# What `decide` asks of its caller.
_LEARN = const(1)
_LEARN_AND_FADE = const(2)
_CLEAR_TREE = const(3)
_ASK_SITE = const(4)  # whether a channel that has not moved is stuck

_LEARNING = const(0)
_NORMAL = const(1)
_CHANGED = const(2)
_RARE = const(3)
_NOVEL = const(4)
_MISSING = const(5)
_FROZEN = const(7)

_EDGE = const(550)
_CLEAR = const(700)  # an alarm holds until scores are below this
_LIMIT = const(1000)
_FAR = const(1500)  # the history follows no reading beyond this
_GROSS = const(3000)  # said even while learning
_TOP = const(999999)

# The state. A board reaches the first 32 words with shorter instructions.
# The last reading's result,
_VERDICT = const(0)
_SCORE = const(1)
_ALARM = const(2)
# what the judge remembers,
_STUCK = const(3)  # 1 + the axis that has only ever read an absurd value
_SEEN = const(4)  # up to 256
_LEARNED = const(5)  # up to _ENOUGH
_TRUSTED = const(6)  # whether the tree may learn at all
_CALM = const(7)  # whether the last reading was learned
_FRESH = const(8)  # whether the next reading starts the levels afresh
_PRESSURE = const(9)  # up by two for an unusual reading, down by one for a usual one
_SHARP = const(10)  # the score that began the pressure, if that was at once beyond _FAR
_HELD_S = const(11)  # how long an alarmed jump has lasted
_TICKS_MS = const(12)
_SPARE_MS = const(13)
_ELAPSED_S = const(14)
_PACE_MS = const(15)  # the usual time between readings
_AGE_S = const(16)  # the time that the history stands for
_BEAT_S = const(17)  # the time since it took a reading
_TURN = const(18)  # a pseudo-random count of its updates, every fourth of which is a fit
_FADE_S = const(19)
_DAY_CLOCK_S = const(20)  # runs through a day once per axis, and ends that channel's day
_DAY_AXIS = const(21)
_AWAY_S = const(22)  # a day of alarm, on the axis that was furthest out when it began
_AWAY_AXIS = const(23)
_AWAY_FIRST = const(24)
_AWAY_LOW = const(25)
_AWAY_HIGH = const(26)
_SETTLED_DAYS = const(27)
# and the settings, in the order of `new_state`.
_DIMS = const(28)
_HALF_LIFE_S = const(29)
_REACH = const(30)  # the distance that scores _LIMIT
_ENOUGH = const(31)
_PERCENT = const(32)
_FULL = const(33)  # the pressure that raises an alarm
_INTERVAL_MS = const(34)
_WAIT_S = const(35)

_CLASS = const(8)  # the word of the work space where `nearest` leaves its class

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
) -> array[int]:
    # About the distance, times 256, that Gaussian readings pass once in ten million.
    reach = (1420 + 56 * dims) * percent // 100
    wait_s = min(3 * (epoch_ms // 1000), _DAY_S, half_life_s)
    settings = [dims, half_life_s, reach, enough, percent, 2 * persistence, interval_ms, wait_s]
    return array("i", [0] * _DIMS + settings)


@routine
def reset(w: array[int]) -> None:
    for word in range(_DIMS):
        w[word] = 0


@routine
def _begin(w: array[int], channels: array[int], point: array[int], ticks_ms: int) -> None:
    """Start with the first reading, or with the first of a sensor that was stuck until now."""
    stuck = w[_STUCK] - 1
    if stuck < 0 or channel.held(channels, stuck) != point[stuck]:
        reset(w)
        channel.start(channels, point)
        w[_TICKS_MS] = ticks_ms
        w[_PACE_MS] = w[_INTERVAL_MS]


@routine
def _press(w: array[int], score: int) -> None:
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
def _freeze(w: array[int], channels: array[int]) -> int:
    """A run is its own persistence, so this alarms at once."""
    if w[_VERDICT] != _FROZEN:
        channel.blame_sensor(channels)
    w[_VERDICT] = _FROZEN
    w[_PRESSURE] = w[_FULL]
    w[_ALARM] = w[_FRESH] = 1
    w[_AWAY_S] = w[_SETTLED_DAYS] = 0
    return 0


@routine
def _wear_off(w: array[int], step: int, own: int) -> int:
    """A jump says less as time passes; a gross one lasts longer the more the mote has seen."""
    if step < _CLEAR and own < _FAR:
        w[_HELD_S] = 0
        return step
    halved_s = 1800 + (w[_AGE_S] >> 4 if w[_SHARP] > _GROSS else 0)
    step = (step << 4) // ((w[_HELD_S] << 4) // halved_s + 16)
    # Once the history has told the story for a while, the way back must not seem a jump.
    w[_FRESH] = step < _CLEAR if own < _FAR else w[_HELD_S] > 1800
    if w[_ALARM] and w[_HELD_S] < 0x400000:
        w[_HELD_S] += w[_ELAPSED_S]
    return step


@routine
def _watch_furthest(w: array[int], history: array[int], point: array[int]) -> None:
    worst = -1
    for axis in range(len(point)):
        gap = abs((point[axis] << 8) - history[2 * len(point) + axis]) // history[axis]
        if gap > worst:
            worst = gap
            w[_AWAY_AXIS] = axis
    w[_AWAY_FIRST] = w[_AWAY_LOW] = w[_AWAY_HIGH] = point[w[_AWAY_AXIS]]
    w[_AWAY_S] = 1


@routine
def _has_settled(w: array[int], history: array[int], point: array[int], known: int) -> bool:
    """Whether two days of alarm have looked like those of a working sensor in a new place.

    On such a day the readings are `known` to the site, or they swing as much as they used to and
    come back round. A sensor that is stuck, or is running away, does neither.
    """
    if not w[_AWAY_S]:
        _watch_furthest(w, history, point)
    reading = point[w[_AWAY_AXIS]]
    if reading < w[_AWAY_LOW]:
        w[_AWAY_LOW] = reading
    if reading > w[_AWAY_HIGH]:
        w[_AWAY_HIGH] = reading
    w[_AWAY_S] += w[_ELAPSED_S]
    if w[_AWAY_S] > _DAY_S:
        swing = w[_AWAY_HIGH] - w[_AWAY_LOW]
        if known or (abs(reading - w[_AWAY_FIRST]) * 2 < swing and swing > history[w[_AWAY_AXIS]]):
            w[_SETTLED_DAYS] += 1
        w[_AWAY_S] = 0
    return w[_SETTLED_DAYS] == 2


@routine
def _suspect(w: array[int], channels: array[int], own: int, step: int, score: int) -> int:
    """Weigh a reading that is unusual or follows one that was.

    Returns how slowly the history, which is not gossiped, may follow it in an alarm; 0 for not.
    """
    was_alarmed = w[_ALARM]
    if not w[_PRESSURE]:
        w[_SHARP] = score if score >= _FAR else 0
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
    if w[_SHARP]:
        return 0
    if w[_AGE_S] < _DAY_S and own < 4000:
        return 1  # it may be the first dawn,
    return 4 if own < _FAR and step < _CLEAR else 0  # or the weather


@routine
def _is_too_early(w: array[int], channels: array[int], step: int) -> bool:
    """Whether to pass over one of the first readings, when there is nothing yet to judge it by.

    A channel that has not moved may be stuck, so the tree waits for the site's word on it.
    """
    still = False
    for axis in range(w[_DIMS]):
        still = still or channel.held(channels, axis) >= 0
    if step >= _LIMIT:
        w[_FRESH] = 1
        if w[_SEEN] > 8 and not w[_TRUSTED]:
            w[_SEEN] = 0  # what came before may have been a value held since power-up
        return True
    if still and w[_SEEN] <= 8:
        return True
    w[_TRUSTED] |= not still or w[_AGE_S] >= w[_WAIT_S]
    return False


@routine
def _end_day(w: array[int], channels: array[int]) -> None:
    """For one channel: they take turns, so that no reading pays for all."""
    w[_DAY_CLOCK_S] %= _DAY_S
    w[_DAY_AXIS] = (w[_DAY_AXIS] + 1) % w[_DIMS]
    channel.end_day(channels, w[_DAY_AXIS], 256 - 256 * 63000 // (w[_HALF_LIFE_S] + 63000))


@micropython.viper
def decide(arrays: object, point: object, ticks_ms: int, least: int) -> int:
    """Judge a point, giving it at least the score `least`; return 0, or what the caller must do.

    Distances are below 2**20 and steps below 2**24.
    """
    state, channels, history, site, work = arrays  # type: ignore[misc]
    w = ptr32(state)
    dims = w[_DIMS]
    calm = w[_CALM]
    found = ptr32(work)
    w[_CALM] = found[_CLASS] = axis = top = 0
    w[_SCORE] = _TOP
    coordinates = ptr32(point)
    while axis < dims:
        if coordinates[axis] > top:
            top = coordinates[axis]
        axis += 1
    if top >= _NO_COORDINATE:
        w[_VERDICT] = _MISSING + int(top > _NO_COORDINATE)
        _press(state, _TOP)
        return 0
    if w[_STUCK] | int(w[_SEEN] == 0):
        _begin(state, channels, point, ticks_ms)

    pace = w[_PACE_MS]
    elapsed = (ticks_ms - w[_TICKS_MS]) & 0x3FFFFFFF
    w[_TICKS_MS] = ticks_ms
    top = _GAP_MS if pace < _GAP_MS >> 2 else pace << 2
    memory = 0 if w[_FRESH] else w[_SEEN]
    if elapsed > top:  # a gap counts as a short one, and what changed in it is no jump
        elapsed = top
        memory = 0
    if pace < 1000 * _DAY_S or elapsed < pace:
        w[_PACE_MS] = pace + ((elapsed - pace) >> 4)
    elapsed += w[_SPARE_MS]
    w[_SPARE_MS] = elapsed % 1000
    elapsed //= 1000
    w[_ELAPSED_S] = elapsed

    learned = w[_LEARNED]
    learning = int(learned < w[_ENOUGH])
    age_s = w[_AGE_S]
    leeway = 48 * learning
    step = int(follow(channels, point, history, dims, memory, calm, age_s, pace, leeway))
    w[_FRESH] = own = early = 0
    w[_SEEN] += int(w[_SEEN] < 256)
    if w[_STUCK] | (w[_TRUSTED] & int(step < 0)):
        return int(_freeze(state, channels))

    step = step * 100 // w[_PERCENT]
    if w[_TRUSTED] * learned < 8:
        early = int(_is_too_early(state, channels, step))
        step = 0
    if learning == 0:
        own = int(nearest(history, work, point, dims, 0)) * _LIMIT // w[_REACH]
        if w[_HELD_S] | int(step >= _CLEAR) | int(own >= _FAR):
            step = int(_wear_off(state, step, own))
    if own > least:
        least = own
    if step > least:
        least = step

    unusual = int(least >= _CLEAR) if w[_ALARM] else int(least >= _LIMIT)
    verdict = _NOVEL if unusual else _NORMAL
    score = int(nearest(site, work, point, dims, w[_REACH])) * _LIMIT // w[_REACH]
    if score < 0:  # there is no model
        pass
    elif found[_CLASS] == 0:
        verdict = _NOVEL
    elif unusual:
        verdict = _CHANGED
    elif found[_CLASS] & 1:
        verdict = _RARE
    if least > score:
        score = least
    if score < _TOP:
        w[_SCORE] = score
    w[_VERDICT] = _LEARNING if learning & int(score < _GROSS) else verdict

    slowness = 0
    if unusual | w[_PRESSURE]:
        slowness = int(_suspect(state, channels, own, step, least))
    if w[_ALARM]:
        if own >= _CLEAR and _has_settled(state, history, point, found[_CLASS]):
            reset(state)
            return _CLEAR_TREE
    elif unusual | early == 0:
        w[_CALM] = slowness = 1
        if own > _EDGE and age_s >= _DAY_S:
            slowness = 4  # or a steady runaway would drag the history along
    if slowness == 0:
        return early * int(w[_SEEN] == 8) * _ASK_SITE

    # The history weighs the first readings alike and later ones by their time, taking some 500
    # in each span of its memory. No reading pays for both a blend and a fit.
    if age_s < w[_HALF_LIFE_S] // 9 * 13:  # the mean age of what halves in that time
        age_s += elapsed
    w[_AGE_S] = age_s
    beat_s = w[_BEAT_S] + elapsed
    w[_BEAT_S] = beat_s
    if learning:
        w[_LEARNED] = w[_ENOUGH] if learned > 24 and age_s >= _DAY_S else learned + 1
    if learning or age_s >> 9 < beat_s:
        turn = (w[_TURN] * 269 + 1) & 0xFFFF
        w[_TURN] = turn
        if turn & 3:
            parts = learned + 1 - (learned >> 2) if learning else (age_s // beat_s + 4) * slowness
            blend(history, point, dims, parts, (turn >> 2) % parts)
            w[_BEAT_S] = 0
        else:
            fit(history, dims)
    if w[_CALM] & w[_TRUSTED] == 0:
        return 0

    w[_DAY_CLOCK_S] += elapsed * dims
    if w[_DAY_CLOCK_S] >= _DAY_S:
        _end_day(state, channels)
    w[_FADE_S] += elapsed
    if w[_FADE_S] < w[_HALF_LIFE_S] >> 4:
        return _LEARN
    w[_FADE_S] %= w[_HALF_LIFE_S] >> 4
    return _LEARN_AND_FADE
