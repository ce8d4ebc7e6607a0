"""What a feature should read, by its neighbours'.

A link predicts our deviation from what is usual at this time of day as a gain times the
neighbour's own. What the links leave unexplained, their residuals, are pooled in two steps. A
trimmed mean, weighted by how well each predicts, is safe from a faulty neighbour. A regression on
how the links differ from that mean then takes out what several can tell together. Our own value
is no part of those differences, so a fault of ours comes through whole.

`votes` is a work space, with a row for each link that has a say at this tick.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, routine
from motewise.verdict.layout import *
from motewise.verdict.means import MEMORY, clip, spread, towards, unexplained, widen
from motewise.verdict.voices import RECENT

COUNT = const(0)  # of votes
SUSPECTS = const(1)  # among them
LIVE = const(2)  # links that have spoken within a day
_FIRST = const(3)
_LINK = const(0)
_SPREAD = const(1)  # in sixteenths of a step
_SIZE = const(2)  # of the residual, in sixteenths of that
_WEIGHT = const(3)
_DISSENT = const(4)  # from the trimmed mean
_WORDS = const(5)
VOTE_WORDS = const(_FIRST + LINKS * _WORDS)

_A_DAY = const(DAY // PARTS)  # of ticks, in one part of it
_STEEPEST = const(3 * 256)
_STACKING_RATE = const(262)  # 0.4%


@routine
def note_value(w: array[int], at: int, d: array[int], name: int, value: int, is_late: bool) -> None:
    """`is_late`: the next tick is nearer than our last reading."""
    free = 0
    for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS):
        if d[link + QUIET] and d[link + NAME] == name:
            break
        if not d[link + QUIET]:
            free = link
    else:
        # Not always the first to speak, so that all get their turn.
        if not free or towards(w, 0, 1, 3) == 0:
            d[TURNED_AWAY] |= not free
            return
        link = free
        d[link + NAME] = name
        d[link + QUIET] = 1
    d[link + QUIET] = -min(abs(d[link + QUIET]), RECENT)
    d[link + THEIRS] = value
    d[link + OURS] = -1 if is_late or not d[IN_A_ROW] else w[at + SMOOTH] + 128 >> 8


@routine
def age_links(d: array[int]) -> None:
    for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS):
        if d[link + QUIET]:
            d[link + QUIET] = min(max(d[link + QUIET], 1) + 1, DAY)


@routine
def make_room(d: array[int]) -> None:
    """Once a day, if a neighbour is waiting: drop a link that is silent, or else the worst."""
    worst = most = 0
    for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS):
        total = count = 0
        for word in range(link + LINK_SPREADS, link + LINK_WORDS):
            total += spread(d[word])
            count += d[word] & COUNT_MASK
        if d[link + QUIET] == DAY:
            worst = link
            break
        if count < 2 * DAY:  # one is on trial already
            most = SCORE_TOP
            worst = 0
        elif total > most:
            worst, most = link, total
    for word in range(worst, worst + LINK_WORDS * (worst > 0 and d[TURNED_AWAY] > 0)):
        d[word] = 0
    d[TURNED_AWAY] = 0


@routine
def _predict(d: array[int], link: int, ours: int) -> None:
    """Work out the residual of a value that has come since the last tick."""
    part = d[PART]
    if d[link + OURS] < 0:
        d[link + OURS] = ours
    gap = d[link + OURS] - (d[link + THEIRS] & ~IS_SUSPECT)
    if not d[link + LINK_SPREADS + part]:
        d[link + GAPS + part] = gap << 8
    away = d[link + OURS] - (d[MEANS + part] >> 8)
    ridge = spread(d[AWAY_SPREADS + part]) // 48 + 8  # draws a gain towards 1
    ridge *= ridge
    gain = (d[link + PRODUCT] + ridge << 8) // (max(d[link + SQUARE], 0) + ridge)
    theirs = away - gap + (d[link + GAPS + part] >> 8)
    d[link + RESIDUAL] = away - (max(min(gain, _STEEPEST), 0) * theirs >> 8)


@routine
def poll(d: array[int], votes: array[int], ours: int, floor: int) -> None:
    """A link votes once it has seen this part of the day. Its vote stands while frames are lost."""
    vote = _FIRST
    votes[SUSPECTS] = votes[LIVE] = 0
    for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS):
        if d[link + QUIET] < 0:
            _predict(d, link, ours)
        votes[LIVE] += 0 < abs(d[link + QUIET]) < DAY
        count = d[link + LINK_SPREADS + d[PART]] & COUNT_MASK
        if count >= _A_DAY and d[link + QUIET] < RECENT:
            size = spread(d[link + LINK_SPREADS + d[PART]])
            size += size * _A_DAY // count + floor  # few days flatter a link
            votes[vote + _LINK] = link
            votes[vote + _SPREAD] = size
            votes[vote + _WEIGHT] = 0x40000 // size + 1
            votes[vote + _SIZE] = clip((d[link + RESIDUAL] << 8) // size, 0x7FFF)
            if d[link + THEIRS] & IS_SUSPECT:  # a suspect accuses nobody
                votes[vote + _SIZE] = 0
                votes[SUSPECTS] += 1
            vote += _WORDS
    votes[COUNT] = (vote - _FIRST) // _WORDS


@routine
def _trimmed_mean(votes: array[int]) -> int:
    """Of the middle half of the weight, once no link has more than a quarter of what all had."""
    end = _FIRST + votes[COUNT] * _WORDS
    total = 0
    for vote in range(_FIRST, end, _WORDS):
        total += votes[vote + _WEIGHT]
    most = total // 4 + 1 if votes[COUNT] > 2 else 1
    total = typical = 0
    for vote in range(_FIRST, end, _WORDS):
        votes[vote + _WEIGHT] = min(votes[vote + _WEIGHT], most)
        total += votes[vote + _WEIGHT]
        typical += votes[vote + _WEIGHT] * votes[vote + _SPREAD]
    if votes[COUNT] == 2:  # of two, the one that says less, if they agree at all
        one, other = votes[_FIRST + _SIZE], votes[_FIRST + _WORDS + _SIZE]
        return (max(min(one, other), 0) + min(max(one, other), 0)) * (typical >> 1) >> 8
    middle = 0
    for vote in range(_FIRST, end, _WORDS):
        below = 0
        for other in range(_FIRST, end, _WORDS):
            if votes[other + _SIZE] - (other < vote) < votes[vote + _SIZE]:
                below += 4 * votes[other + _WEIGHT]
        share = min(below + 4 * votes[vote + _WEIGHT], 3 * total) - max(below, total)
        middle += votes[vote + _SIZE] * max(share, 0)
    return middle // (2 * total) * (typical // total) + 128 >> 8


@routine
def pooled_residual(d: array[int], votes: array[int]) -> int:
    """Of two votes or more. This also measures their DISCORD."""
    residual = middle = _trimmed_mean(votes)
    discord = 0
    for vote in range(_FIRST, _FIRST + votes[COUNT] * _WORDS, _WORDS):
        link = votes[vote + _LINK]
        dissent = clip(d[link + RESIDUAL] - middle, 3 * votes[vote + _SPREAD] >> 4)
        votes[vote + _DISSENT] = dissent = 0 if d[link + THEIRS] & IS_SUSPECT else dissent
        discord += (abs(dissent) << 20) // votes[vote + _SPREAD]
        residual -= d[link + STACKING] * dissent + 0x8000 >> 16
    d[DISCORD] += (discord // votes[COUNT] - d[DISCORD]) // 5
    return residual


@routine
def learn_stacking(w: array[int], d: array[int], votes: array[int], residual: int) -> None:
    """A step of normalised least mean squares."""
    end = _FIRST + votes[COUNT] * _WORDS
    norm = 1
    for vote in range(_FIRST, end, _WORDS):
        norm += votes[vote + _SPREAD] * votes[vote + _SPREAD] >> 8
    for vote in range(_FIRST, end, _WORDS):
        word = votes[vote + _LINK] + STACKING
        step = (_STACKING_RATE * residual * votes[vote + _DISSENT] + (norm >> 1)) // norm
        d[word] = clip(d[word] + step, 0x10000)


@routine
def learn_links(w: array[int], at: int, d: array[int], floor: int) -> None:
    part = d[PART]
    for link in range(FIRST_LINK, DIARY_WORDS, LINK_WORDS):
        if d[link + QUIET] < 0 and not d[link + THEIRS] & IS_SUSPECT:
            word = link + LINK_SPREADS + part
            size = abs(unexplained(w, at, d[link + RESIDUAL]))
            if d[word] & COUNT_MASK > 4 * _A_DAY:
                size = min(size, 5 * (spread(d[word]) + floor) >> 4)
            parts = widen(w, d, word, size, max(-1 - d[link + QUIET], w[SPAN]))
            gap = d[link + OURS] - d[link + THEIRS] << 8
            away = d[link + OURS] - (d[MEANS + part] >> 8)
            theirs = clip(away - (gap - d[link + GAPS + part] >> 8), 0x3FFF)
            d[link + GAPS + part] = towards(w, d[link + GAPS + part], gap, parts)
            parts = min(parts * PARTS, MEMORY)
            d[link + PRODUCT] = towards(w, d[link + PRODUCT], away * theirs, parts)
            d[link + SQUARE] = towards(w, d[link + SQUARE], theirs * theirs, parts)
