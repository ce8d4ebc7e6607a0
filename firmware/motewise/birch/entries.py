"""A fixed number of leaf entries: what a CF tree and a mote's flat summary have in common.

    | header | scratch | probe | entries ... |

The entries and the probe (the point being learned) are features (feature.py), named by their
offsets. An entry never moves, and is vacant while its weight is 0. There is room for one too many.

Learning a point only adds. What may follow from it is left for `step`. Whatever changes the
entries first finishes that work, so the result does not depend on when the steps are taken.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import mul_div
from motewise.base.grid import GRID_BITS as BOARD_GRID_BITS
from motewise.base.kernel import const, routine
from motewise.base.overlay import seldom
from motewise.birch.feature import (
    ALL,
    CENTRE,
    DIMS,
    FADE_STEP,
    FAR,
    GRID_BITS,
    MOMENTS,
    SCRATCH,
    blank,
    copy,
    describe,
    make_point,
    scale,
)

# The header goes on from feature.py's words, and nodes.py fills the gaps. Checkpoints hold it, so
# no word may move. First come the settings,
ENTRY_WORDS = const(7)
PROBE = const(9)
END = const(10)  # of the entries
MAX_ENTRIES = const(13)
MAX_WEIGHT = const(14)
SETTINGS = const(18)  # how many there are
# and then the state.
THRESHOLD = const(18)  # squared
COUNT = const(19)
WEIGHT = const(20)
VACANT = const(22)  # no entry before this one is vacant
CROWDED = const(24)  # not 0 while steps are making room
PASS_AT = const(25)  # the next entry in a pass over them all, or 0
KEEP = const(26)  # what that pass keeps of each weight
BUSY = const(27)  # 1 while any of that, or being full, needs steps
HEADER_WORDS = const(28)


def settings_for(dims: int, entries: int, wide: bool, scratch: int, notes: int) -> list[int]:
    """The settings, for so many words of scratch, and of notes after each entry."""
    header = [0] * SETTINGS
    header[DIMS] = dims
    header[MOMENTS] = moments = 1 if wide else dims * (dims + 1) // 2
    header[FAR] = (1 << (61 if wide else 29)) - 1
    header[SCRATCH] = HEADER_WORDS
    header[GRID_BITS] = 30 if wide else BOARD_GRID_BITS
    header[ENTRY_WORDS] = size = CENTRE + 2 * (dims + moments) + notes
    header[PROBE] = HEADER_WORDS + scratch
    header[END] = HEADER_WORDS + scratch + (entries + 2) * size
    header[MAX_ENTRIES] = entries
    header[MAX_WEIGHT] = (1 << (31 if wide else 29)) - wide
    return header


@routine
def first_entry(w: array[int]) -> int:
    return w[PROBE] + w[ENTRY_WORDS]


@routine
def _clear(w: array[int]) -> None:
    for at in range(SETTINGS, len(w)):
        w[at] = 0
    make_point(w, w[PROBE])
    w[VACANT] = first_entry(w)


@routine
def review(w: array[int]) -> None:
    full = w[COUNT] > w[MAX_ENTRIES] or w[WEIGHT] >= w[MAX_WEIGHT]
    w[BUSY] = 1 if full or w[CROWDED] or w[PASS_AT] else 0


@routine
def occupy(w: array[int], row: int) -> int:
    """Copy `row` into a vacant entry, of which there always is one unless steps are due."""
    entry = w[VACANT]
    while w[entry]:
        entry += w[ENTRY_WORDS]
    w[VACANT] = entry
    copy(w, entry, row, w[MOMENTS])
    w[COUNT] += 1
    return entry


@routine
def start_pass(w: array[int], keep: int) -> None:
    w[BUSY] = 1
    w[KEEP] = keep
    w[THRESHOLD] = mul_div(w[THRESHOLD], keep, ALL)
    w[PASS_AT] = w[VACANT] = first_entry(w)


@routine
def pass_one(w: array[int]) -> int:
    """Fade the pass's next entry. Return it, or 0 if it is vacant then."""
    entry = w[PASS_AT]
    w[PASS_AT] += w[ENTRY_WORDS]
    if w[PASS_AT] == w[END]:
        w[PASS_AT] = 0
    if w[entry] and w[KEEP] < ALL:
        fade_entry(w, entry, w[KEEP])
    return entry if w[entry] else 0


@routine
def fade_entry(w: array[int], entry: int, keep: int) -> None:
    w[WEIGHT] -= w[entry]
    scale(w, entry, keep)
    w[WEIGHT] += w[entry]
    if not w[entry]:
        w[COUNT] -= 1


@routine
def _export(w: array[int], out: array[int]) -> None:
    at = 0
    entry = first_entry(w)
    while entry < w[END]:
        if w[entry]:
            at = describe(w, entry, out, at)
        entry += w[ENTRY_WORDS]


class Entries:
    """A summary of points on the grid in at most `max_entries`. `words` is its whole state."""

    def __init__(self, settings: list[int], length: int, wide: bool) -> None:
        self.dims = settings[DIMS]
        self.max_entries = settings[MAX_ENTRIES]
        self.words = blank(length, wide)
        self.words[:SETTINGS] = array("q" if wide else "i", settings)
        self.clear()

    def clear(self) -> None:
        _clear(self.words)

    @property
    def count(self) -> int:
        """While steps are due there can be one more than `max_entries`."""
        return self.words[COUNT]

    @property
    def weight(self) -> int:
        """Points learned and not faded. All weights are halved when this reaches 2**29."""
        return self.words[WEIGHT]

    @property
    def threshold(self) -> int:
        """The squared radius, or diameter, up to which entries absorb."""
        return self.words[THRESHOLD]

    @property
    def busy(self) -> bool:
        return self.words[BUSY] == 1

    def step(self) -> None:
        """A short piece of the work that is due."""
        raise NotImplementedError

    def settle(self) -> None:
        """All the steps that are due."""
        while self.busy:
            self.step()

    def learn(self, point: array[int]) -> None:
        raise NotImplementedError

    def learn_many(self, points: array[int], count: int) -> None:
        raise NotImplementedError

    def _require(self, points: array[int], count: int) -> None:
        if not 0 <= count * self.dims <= len(points):
            raise ValueError("there are not %d points" % count)

    def fade(self, keep: int = FADE_STEP) -> None:
        """Scale all weights, and the squared threshold, by keep / 32768; drop what reaches 0.

        By default 16 calls make a half-life. It takes effect in steps.
        """
        if not 0 <= keep <= ALL:
            raise ValueError("keep must be 0 to 32768, not %d" % keep)
        if keep < ALL:
            self.settle()
            start_pass(self.words, keep)

    @seldom
    def export(self, out: array[int]) -> int:
        """Write `count` rows as `feature.describe` does, and return `count`.

        If `out` has no room for the entry too many, the steps that are due are taken first.
        """
        row = 1 + self.dims + self.words[MOMENTS]
        if self.count * row > len(out):
            self.settle()
            if self.count * row > len(out):
                raise ValueError("no room for %d entries" % self.count)
        _export(self.words, out)
        return self.count
