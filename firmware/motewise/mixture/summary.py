"""A mote's summary: BIRCH's leaf entries, kept fit to be the components of a mixture.

A few dozen entries need no tree: a scan finds the nearest as quickly, and never misses it.

One radius for all entries suits round clusters. A sensor's classes are often flat: light at
night, humidity at 100%, a stuck channel. A few readings from beside such a class make its entry
many times too thick, and nothing later can take them out again. So two rules differ from BIRCH's.

An entry absorbs a reading only if that is within its own spread on every axis, as well as within
the threshold. And a full summary merges the pairs that a pool would, with the same three notes
after each entry (rows.py), and then sets the threshold by the gaps that are left, so that it falls
as well as rises.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, halved, log2, mul_div
from motewise.base.config import Config
from motewise.base.kernel import const, micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.base.overlay import seldom
from motewise.birch.entries import (
    BUSY,
    COUNT,
    CROWDED,
    END,
    ENTRY_WORDS,
    MAX_ENTRIES,
    MAX_WEIGHT,
    PASS_AT,
    PROBE,
    THRESHOLD,
    VACANT,
    WEIGHT,
    Entries,
    fade_entry,
    first_entry,
    occupy,
    pass_one,
    review,
    settings_for,
    start_pass,
)
from motewise.birch.feature import (
    ALL,
    CENTRE,
    DIMS,
    FAR,
    OWED,
    SCRATCH,
    add_many,
    add_one,
    set_centre,
)
from motewise.mixture.moments import FLOORS, LIMIT, NOTES, STRIDE, factor, lowest
from motewise.mixture.moments import SCRATCH as WORK_ROW
from motewise.mixture.rows import (
    COST,
    NEVER,
    PARTNER,
    SHORTLIST,
    SIZE,
    UNKNOWN,
    merge_cost,
    table,
    variance_floors,
)

_LEAST_FLOOR = const(16)  # two steps, squared: an entry's moments are only right to one


@unrolled
@micropython.viper
def _nearest(words: object, row: int, above: int, below: int) -> int:
    """The nearest other entry whose squared gap lies between these bounds, or 0.

    A `below` of 0 is no bound. The scratch gets the gap.
    """
    w = ptr32(words)
    dims = w[DIMS]
    best = 0
    least = below
    if not below:
        least = w[FAR] << 2 | 3
    size = w[ENTRY_WORDS]
    row += CENTRE
    first = w[row]
    centre = w[PROBE] + size + CENTRE
    end = w[END]
    while centre < end:
        step = w[centre] - first
        total = step * step
        if total < least and w[centre - CENTRE]:  # one axis rules most entries out
            at = 1
            while at < dims and total < least:
                step = w[centre + at] - w[row + at]
                total += step * step
                at += 1
            if total < least and total > above and centre != row:
                least = total
                best = centre - CENTRE
        centre += size
    w[w[SCRATCH]] = least if least < w[FAR] else w[FAR]
    return best


@unrolled
@micropython.viper
def _within_spread(words: object, work: object, entry: int) -> int:
    """Whether the probe is within 3 of the entry's deviations, or more while that is young."""
    w = ptr32(words)
    floors = ptr32(work)
    dims = w[DIMS]
    benefit = w[THRESHOLD] // w[entry] >> 1
    point = w[PROBE] + CENTRE
    entry += CENTRE
    variance = entry + dims + dims
    axis = 0
    while axis < dims:
        step = w[point + axis] - w[entry + axis]
        spread = w[variance] - BIAS + (floors[FLOORS + axis] >> 2) + 1  # rounded up
        if step * step - benefit >= 9 * spread:
            return 0
        axis += 1
        variance += axis + axis + 2
    return 1


@micropython.viper
def learn_point(words: object, work: object, points: object, at: int) -> int:
    """No step may be due."""
    w = ptr32(words)
    probe = w[PROBE]
    set_centre(words, probe, points, at)
    count = w[WEIGHT] + 1
    w[WEIGHT] = count
    # Some 16 readings in each doubling start afresh, or no class could form inside a wide entry.
    reach = 0 if (count ^ (count - 1)) > count >> 4 else w[THRESHOLD]
    entry = int(_nearest(words, probe, -1, reach + 1))
    if entry and _within_spread(words, work, entry):
        add_one(words, entry, probe)
    else:
        occupy(words, probe)
    if w[COUNT] > w[MAX_ENTRIES] or count >= w[MAX_WEIGHT]:
        w[BUSY] = 1
    return 0


@routine
def _load(w: array[int], entry: int, work: array[int], row: int) -> None:
    """Write an entry as a component. A light one is widened, since it may be flat by chance."""
    dims = w[DIMS]
    work[row] = w[entry]
    work[row + work[STRIDE] - SIZE] = w[entry + w[ENTRY_WORDS] - SIZE]
    ridge = w[THRESHOLD] // dims // w[entry] >> 8
    word = row + dims
    moment = entry + CENTRE + 2 * dims
    for i in range(dims):
        work[row + 1 + i] = w[entry + CENTRE + i] << 8
        for _ in range(i + 1):
            word += 1
            work[word] = BIAS + 4 * (w[moment] - BIAS)
            moment += 2
        work[word] = min(work[word] + work[FLOORS + i] + ridge, BIAS + LIMIT)


@routine
def _choose_partner(w: array[int], work: array[int], entry: int) -> None:
    """The cost that this notes is even. It is made odd when it becomes a mere estimate."""
    row = WORK_ROW + work[STRIDE]
    _load(w, entry, work, row)
    notes = entry + w[ENTRY_WORDS]
    w[notes - COST] = NEVER - 1
    gap = -1
    for _ in range(SHORTLIST):
        other = _nearest(w, entry, gap, 0)
        if not other:
            break
        gap = w[w[SCRATCH]]
        _load(w, other, work, row + work[STRIDE])
        # The more axes, the less a few readings tell of a shape, so the more distance counts.
        cost = log2(gap | 1) * w[DIMS] >> 4
        cost = ((cost + merge_cost(work, row, row + work[STRIDE], False)) | 1) + 1
        if cost < w[notes - COST]:
            w[notes - COST] = cost
            w[notes - PARTNER] = other


@routine
def _merge(w: array[int], entry: int, gone: int) -> None:
    add_many(w, entry, gone)
    w[gone] = 0
    w[VACANT] = min(w[VACANT], gone)
    w[COUNT] -= 1
    if w[gone + OWED]:  # what fading has yet to take must not be forgiven
        w[entry + OWED] += w[gone + OWED]
        fade_entry(w, entry, ALL)
    notes = first_entry(w)
    while notes < w[END]:
        notes += w[ENTRY_WORDS]
        partner = w[notes - PARTNER]
        if partner == entry or partner == gone:  # noqa: SIM109 (a tuple would allocate)
            w[notes - PARTNER] = entry
            w[notes - COST] |= 1
    w[entry + w[ENTRY_WORDS] - COST] = 0
    w[gone + w[ENTRY_WORDS] - COST] = NEVER


@routine
def _usual_gap(w: array[int]) -> int:
    """The geometric mean, over the readings, of the squared distance from entry to partner."""
    bits = 0
    entry = first_entry(w)
    while entry < w[END]:
        if w[entry]:
            partner = w[entry + w[ENTRY_WORDS] - PARTNER]
            gap = 0
            for at in range(CENTRE, CENTRE + w[DIMS]):
                step = w[entry + at] - w[partner + at]
                gap = min(gap + step * step, w[FAR])
            bits += mul_div(log2(gap | 1), w[entry], w[WEIGHT])
        entry += w[ENTRY_WORDS]
    whole = min(bits >> 16, 28) + 1
    return mul_div(halved(max((whole << 16) - bits, 0)), 1 << whole, 1 << 22)


@routine
def _thin_out(w: array[int], work: array[int]) -> None:
    """One step of merging the cheapest pairs, down to five eighths of the entries."""
    size = w[ENTRY_WORDS]
    notes = lowest(w, first_entry(w) + size - COST, w[END], size) + COST
    entry, cost = notes - size, w[notes - COST]
    if not cost:
        _load(w, entry, work, WORK_ROW)
        w[notes - SIZE] = factor(work, WORK_ROW, WORK_ROW)
        w[notes - COST] = UNKNOWN
    elif cost != UNKNOWN and w[COUNT] * 8 <= w[MAX_ENTRIES] * 5:
        w[THRESHOLD] = _usual_gap(w)
        w[CROWDED] = 0
    elif cost & 1:
        _choose_partner(w, work, entry)
    else:
        _merge(w, entry, w[notes - PARTNER])


@routine
@seldom
def _step(w: array[int], work: array[int]) -> None:
    if w[CROWDED]:
        _thin_out(w, work)
    elif w[PASS_AT]:
        pass_one(w)
    elif w[COUNT] > w[MAX_ENTRIES]:
        w[CROWDED] = 1
        notes = first_entry(w)
        while notes < w[END]:
            notes += w[ENTRY_WORDS]
            w[notes - COST] = 0
    elif w[WEIGHT] >= w[MAX_WEIGHT]:
        start_pass(w, ALL >> 1)
    review(w)


@routine
def _learn_many(w: array[int], work: array[int], points: array[int], count: int) -> None:
    for index in range(count + 1):
        while w[BUSY]:
            _step(w, work)
        if index < count:
            learn_point(w, work, points, index * w[DIMS])


class Summary(Entries):
    def __init__(self, config: Config) -> None:
        settings = settings_for(config.dims, config.entries, False, config.dims, NOTES)
        super().__init__(settings, settings[END], False)
        # Nothing in this table outlasts a step.
        self.work = table(2, config.model == "gaussian", variance_floors(config, _LEAST_FLOOR))

    def step(self) -> None:
        _step(self.words, self.work)

    def learn(self, point: array[int]) -> None:
        if len(point) < self.dims:
            raise ValueError("a point has %d coordinates" % self.dims)
        if self.words[BUSY]:
            self.settle()
        learn_point(self.words, self.work, point, 0)

    def learn_many(self, points: array[int], count: int) -> None:
        self._require(points, count)
        _learn_many(self.words, self.work, points, count)
