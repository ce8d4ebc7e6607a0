"""The neighbours that a mote hears, as a sample of its site: do most of them share a change?

Each also keeps the gap between its time of day and ours, so that after a reboot any of them can
give ours back.
"""

from __future__ import annotations

from array import array

from motewise.base.clock import TICKS_MASK
from motewise.base.kernel import const, routine
from motewise.verdict.layout import *

RECENT = const(7)  # the greatest SILENCE at which a neighbour's last word still counts
_STRAY_S = const(3600)  # the most that a sleeping mote's clock is set right by


@routine
def note_voice(w: array[int], name: int, stamp: int) -> int:
    """Where the voice is; 0 if it has said this before, or there is no room for it."""
    found = 0
    for voice in range(FIRST_VOICE, FIRST_CHANNEL, VOICE_WORDS):
        silence = w[voice + SILENCE]
        if silence and w[voice + NAME] == name:
            is_old = (w[voice + STAMP] - stamp) & TICKS_MASK < TICKS_MASK >> 1
            if is_old and silence <= RECENT:
                return 0
            found = voice
            break
        if not silence or (silence > RECENT and not found):
            found = voice
    if found:
        if w[found + NAME] != name or not w[found + SILENCE]:
            w[found + CLOCK_GAP_S] = -1
        w[found + NAME] = name
        w[found + STAMP] = stamp
        w[found + SILENCE] = 1
    return found


@routine
def compare_clocks(w: array[int], voice: int, their_s: int, sleeps: bool) -> None:
    """A clock that sleeps can be some percent off, so it follows the others at all times."""
    ours = (their_s + w[voice + CLOCK_GAP_S]) % DAY_S
    is_near = (ours - w[CLOCK_S] + _STRAY_S) % DAY_S < 2 * _STRAY_S
    if w[voice + CLOCK_GAP_S] >= 0 and (w[UNSURE] or (sleeps and is_near)):
        w[CLOCK_S] = ours
        w[UNSURE] = 0
    elif not w[UNSURE]:
        w[voice + CLOCK_GAP_S] = (w[CLOCK_S] - their_s) % DAY_S


@routine
def age_voices(w: array[int]) -> None:
    for voice in range(FIRST_VOICE, FIRST_CHANNEL, VOICE_WORDS):
        if 0 < w[voice + SILENCE] <= RECENT:
            w[voice + SILENCE] += 1


@routine
def is_shared(w: array[int], at: int, least: int) -> bool:
    """Whether this mote and most of the site lean the same way, at least as far as `least`."""
    ours = w[at + STANCE]
    shift = (at - FIRST_CHANNEL) // CHANNEL_WORDS * 3
    heard = alike = 1
    for voice in range(FIRST_VOICE, FIRST_CHANNEL, VOICE_WORDS):
        stance = w[voice + STANCES] >> shift & 7
        if stance and 0 < w[voice + SILENCE] <= RECENT:
            heard += 1
            alike += stance >= least and (stance ^ ours) & UPWARDS == 0
    return ours >= least and 2 * alike > heard and alike >= w[QUORUM]


@routine
def lean(w: array[int], at: int, how_far: int, deviation: int) -> None:
    """A stance holds for some ticks, so that it reaches neighbours over lossy links."""
    if how_far + UPWARDS >= w[at + STANCE]:
        w[at + STANCE] = how_far + (deviation > 0)
        w[at + LEANS] = 3


@routine
def is_unheard_of(w: array[int], at: int) -> bool:
    """Whether the reading is well beyond all that has been ordinary here, in a day or more."""
    low, high = w[at + ORDINARY_LOW], w[at + ORDINARY_HIGH]
    margin = (high - low >> (3 if w[at + ON] & FOR_SITE else 2)) + w[at + FLOOR]
    is_beyond = not low - margin <= w[at + LAST] <= high + margin
    return is_beyond and w[at + AGE_S] >= DAY_S
