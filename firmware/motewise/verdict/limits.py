"""Hard limits, which the user sets. Nothing learns, excuses or accepts them."""

from __future__ import annotations

from array import array

from motewise.base.kernel import routine
from motewise.verdict.causes import press, switch
from motewise.verdict.layout import *


@routine
def weigh_limits(w: array[int], at: int) -> None:
    reason = FOR_BELOW if w[at + NOW] < w[at + BELOW] else FOR_ABOVE * (w[at + NOW] > w[at + ABOVE])
    if w[at + ON] & (FOR_BELOW | FOR_ABOVE) & ~reason:  # one wild reading must not swap them
        reason = 0
    pressure = press(w, at + PAST_LIMIT, reason > 0)
    if pressure == (w[FULL] if reason else 0):
        switch(w, at, FOR_BELOW | FOR_ABOVE, reason)
