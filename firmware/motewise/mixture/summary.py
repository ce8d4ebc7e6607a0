"""A mote's CF tree, whose entries are kept fit to be the components of a mixture.

One radius for all entries suits round clusters. A sensor's classes are often flat: light at
night, humidity at 100%, a stuck channel. A few readings from beside such a class make its entry
many times too thick, and nothing later can take them out again. So this tree differs in two rules.

An entry absorbs a reading only if that is within its own spread on every axis, as well as within
the threshold. And a full tree merges the pairs that a pool would (rows.py), and then sets the
threshold by the gaps that are left, so that it falls as well as rises.

While pairs are merged there is no root, and the nodes' words hold three notes for each entry.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, halved, log2, mul_div
from motewise.base.config import Config
from motewise.base.kernel import const, micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch import nodes, tree
from motewise.birch.additivity import add
from motewise.birch.distances import closest, gap
from motewise.birch.feature import ALL, CENTRE, DIMS, MOMENTS, OWED, SCRATCH, scale, set_centre
from motewise.birch.nodes import (
    BUSY,
    CHILDREN,
    ENTRY_WORDS,
    IS_LEAF,
    MAX_WEIGHT,
    NODES,
    PROBE,
    ROOT,
    THRESHOLD,
    WEIGHT,
)
from motewise.birch.nodes import SIZE as NODE_SIZE
from motewise.mixture.moments import FLOORS, LIMIT, STRIDE, factor
from motewise.mixture.moments import SCRATCH as WORK_ROW
from motewise.mixture.rows import SHORTLIST, SIZE, merge_cost, table, variance_floors

# An entry's notes
_COST = const(0)  # of merging with the partner; odd if it is only an estimate
_PARTNER = const(1)
_SIZE = const(2)  # the log determinant
_UNSIZED = const(0)
_UNKNOWN = const(1)
_NEVER = const((1 << 30) - 2)

_LEAST_FLOOR = const(16)  # two steps, squared: an entry's moments are only right to one


@unrolled
@micropython.viper
def _belongs(words: object, work: object, entry: int) -> int:
    """Whether the entry should absorb the probe: within 4 deviations, or more while it is young."""
    w = ptr32(words)
    floors = ptr32(work)
    dims = w[DIMS]
    room = w[THRESHOLD]
    benefit = room // w[entry] >> 1
    point = w[PROBE] - entry
    entry += CENTRE
    variance = entry + dims + dims
    axis = 0
    while axis < dims:
        step = w[entry + point + axis] - w[entry + axis]
        step *= step
        room -= step
        if room < 0 or (step - benefit >> 4) > w[variance] - BIAS + (floors[FLOORS + axis] >> 2):
            return 0
        axis += 1
        variance += axis + axis + 2
    # Some 16 readings in each doubling start afresh, or no class could form inside a wide entry.
    count = w[WEIGHT]
    if (count ^ (count - 1)) > count >> 4 and room < w[THRESHOLD]:
        return 0
    return 1


@micropython.viper
def _learn(words: object, work: object, points: object, at: int) -> int:
    w = ptr32(words)
    probe = w[PROBE]
    set_centre(words, probe, points, at)
    w[WEIGHT] += 1
    if w[WEIGHT] >= w[MAX_WEIGHT]:
        w[BUSY] = 1
    node = w[ROOT]
    while w[node - NODE_SIZE]:
        child = int(closest(words, node + w[CHILDREN], w[node - NODE_SIZE], probe))
        if w[node - IS_LEAF]:
            if int(_belongs(words, work, child)):
                return int(add(words, child, probe, w[MOMENTS]))
            break
        add(words, child, probe, 0)
        node = child
    return int(nodes.open_entry(words, node, probe))


@routine
def _entry(w: array[int], index: int) -> int:
    return w[PROBE] + (index + 1) * w[ENTRY_WORDS]


@routine
def _load(w: array[int], index: int, work: array[int], row: int) -> None:
    """Write an entry as a component. A light one is widened, since it may be flat by chance."""
    entry, dims = _entry(w, index), w[DIMS]
    work[row] = w[entry]
    work[row + work[STRIDE] - SIZE] = w[w[NODES] + 3 * index + _SIZE]
    ridge = w[THRESHOLD] // dims // w[entry] >> 6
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
def _choose_partner(w: array[int], work: array[int], index: int) -> None:
    entry, near = _entry(w, index), w[SCRATCH]
    found = 0
    for other in range(w[nodes.MAX_ENTRIES] + 1):
        if other != index and w[_entry(w, other)]:
            nodes.rank(w, found, gap(w, entry, _entry(w, other)), other)
            found = min(found + 1, SHORTLIST)
    row = WORK_ROW + work[STRIDE]
    _load(w, index, work, row)
    notes = w[NODES] + 3 * index
    w[notes + _COST] = _NEVER
    for place in range(found):
        other = w[near + 2 * place + 1]
        _load(w, other, work, row + work[STRIDE])
        # The more axes, the less a few readings tell of a shape, so the more distance counts.
        cost = log2(w[near + 2 * place] | 1) * w[DIMS] >> 4
        cost = ((cost + merge_cost(work, row, row + work[STRIDE])) | 1) + 1
        if cost < w[notes + _COST]:
            w[notes + _COST] = cost
            w[notes + _PARTNER] = other


@routine
def _merge(w: array[int], index: int) -> None:
    notes = w[NODES] + 3 * index
    other = w[notes + _PARTNER]
    entry, gone = _entry(w, index), _entry(w, other)
    weight = add(w, entry, gone, w[MOMENTS])
    w[gone] = 0
    if w[gone + OWED]:  # what fading has yet to take must not be forgiven
        w[entry + OWED] += w[gone + OWED]
        scale(w, entry, ALL)
        w[WEIGHT] += w[entry] - weight
    w[nodes.COUNT] -= 1
    w[notes + _COST] = _UNSIZED
    w[w[NODES] + 3 * other + _COST] = _NEVER
    for each in range(w[nodes.MAX_ENTRIES] + 1):
        at = w[NODES] + 3 * each
        partner = w[at + _PARTNER]
        if each != index and (partner == index or partner == other):  # noqa: SIM109 (allocates)
            w[at + _PARTNER] = index
            w[at + _COST] |= 1


@routine
def _usual_gap(w: array[int]) -> int:
    """The geometric mean, over the readings, of the squared distance from entry to partner."""
    bits = 0
    for index in range(w[nodes.MAX_ENTRIES] + 1):
        entry = _entry(w, index)
        if w[entry]:
            partner = _entry(w, w[w[NODES] + 3 * index + _PARTNER])
            bits += mul_div(log2(gap(w, entry, partner) | 1), w[entry], w[WEIGHT])
    whole = min(bits >> 16, 28) + 1
    return mul_div(halved(max((whole << 16) - bits, 0)), 1 << whole, 1 << 22)


@routine
def _thin_out(w: array[int], work: array[int]) -> None:
    """One step of merging the cheapest pairs. They stop where a rebuild merges no more."""
    first = cheapest = w[NODES]
    for at in range(first, first + 3 * w[nodes.MAX_ENTRIES] + 3, 3):
        if w[at + _COST] < w[cheapest + _COST]:
            cheapest = at
    index, cost = (cheapest - first) // 3, w[cheapest + _COST]
    if cost == _UNSIZED:
        _load(w, index, work, WORK_ROW)
        w[cheapest + _SIZE] = factor(work, WORK_ROW, WORK_ROW)
        w[cheapest + _COST] = _UNKNOWN
    elif cost != _UNKNOWN and w[nodes.COUNT] * 8 <= w[nodes.MAX_ENTRIES] * 5:
        w[THRESHOLD] = _usual_gap(w)
        tree.start_rebuild(w, ALL)
    elif cost & 1:
        _choose_partner(w, work, index)
    else:
        _merge(w, index)


@routine
def _step(w: array[int], work: array[int]) -> None:
    if not w[ROOT]:
        _thin_out(w, work)
    elif w[nodes.COUNT] > w[nodes.MAX_ENTRIES]:
        w[ROOT] = 0
        for at in range(w[NODES], len(w)):
            w[at] = _UNSIZED
    else:
        tree.step(w)


@routine
def _learn_many(w: array[int], work: array[int], points: array[int], count: int) -> None:
    for index in range(count + 1):
        while w[BUSY]:
            _step(w, work)
        if index < count:
            _learn(w, work, points, index * w[DIMS])


class Summary(tree.CFTree):
    _shared: tuple[Config | None, array[int]] = None, array("i")  # by a simulated fleet

    def __init__(self, config: Config) -> None:
        # Small leaves in a small tree, so that its nodes have room for the notes.
        super().__init__(config.dims, config.entries, leaf_size=min(config.entries, 11))
        if Summary._shared[0] is not config:
            floors = [max(floor, _LEAST_FLOOR) for floor in variance_floors(config)]
            Summary._shared = config, table(2, config.model == "gaussian", floors)
        self._work = Summary._shared[1]  # nothing in it outlasts a step

    def step(self) -> None:
        _step(self.words, self._work)

    def learn(self, point: array[int]) -> None:
        if len(point) < self.dims:
            raise ValueError("a point has %d coordinates" % self.dims)
        if self.words[BUSY]:
            self.settle()
        _learn(self.words, self._work, point, 0)

    def learn_many(self, points: array[int], count: int) -> None:
        if not 0 <= count * self.dims <= len(points):
            raise ValueError("there are not %d points" % count)
        _learn_many(self.words, self._work, points, count)
