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

from motewise.base.config import Config
from motewise.base.kernel import const, micropython, routine, unrolled
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch import nodes, tree
from motewise.birch.feature import ALL, add, closest, gap, scale, set_centre
from motewise.birch.wide import mul_div
from motewise.mixture.fixed import halved, log2
from motewise.mixture.moments import LIMIT, SCRATCH, STRIDE, factor
from motewise.mixture.rows import SIZE, Rows, merge_cost, variance_floors

# From feature.py, nodes.py and moments.py, repeated for `const` to fold them.
_DIMS = const(0)
_MOMENTS = const(1)
_SCRATCH = const(3)
_OWED = const(1)
_CENTRE = const(2)
_BIAS = const(1 << 29)
_CHILDREN = const(6)
_ENTRY_WORDS = const(7)
_PROBE = const(9)
_NODES = const(10)
_MAX_WEIGHT = const(14)
_THRESHOLD = const(18)
_WEIGHT = const(20)
_ROOT = const(21)
_BUSY = const(27)
_IS_LEAF = const(3)
_NODE_SIZE = const(1)
_FLOORS = const(3)

# An entry's notes
_COST = const(0)  # of merging with the partner; odd if it is only an estimate
_PARTNER = const(1)
_SIZE = const(2)  # the log determinant
_UNSIZED = const(0)
_UNKNOWN = const(1)
_NEVER = const((1 << 30) - 2)

_SHORTLIST = const(3)
_LEAST_FLOOR = const(16)  # two steps, squared: an entry's moments are only right to one


@unrolled
@micropython.viper
def _belongs(words: object, work: object, entry: int) -> int:
    """Whether the entry should absorb the probe: within 4 deviations, or more while it is young."""
    w = ptr32(words)
    floors = ptr32(work)
    dims = w[_DIMS]
    room = w[_THRESHOLD]
    benefit = room // w[entry] >> 1
    point = w[_PROBE] - entry
    entry += _CENTRE
    variance = entry + dims + dims
    axis = 0
    while axis < dims:
        step = w[entry + point + axis] - w[entry + axis]
        step *= step
        room -= step
        if room < 0 or (step - benefit >> 4) > w[variance] - _BIAS + (floors[_FLOORS + axis] >> 2):
            return 0
        axis += 1
        variance += axis + axis + 2
    # Some 16 readings in each doubling start afresh, or no class could form inside a wide entry.
    count = w[_WEIGHT]
    if (count ^ (count - 1)) > count >> 4 and room < w[_THRESHOLD]:
        return 0
    return 1


@micropython.viper
def _learn(words: object, work: object, points: object, at: int) -> int:
    w = ptr32(words)
    probe = w[_PROBE]
    set_centre(words, probe, points, at)
    w[_WEIGHT] += 1
    if w[_WEIGHT] >= w[_MAX_WEIGHT]:
        w[_BUSY] = 1
    node = w[_ROOT]
    while w[node - _NODE_SIZE]:
        child = int(closest(words, node + w[_CHILDREN], w[node - _NODE_SIZE], probe))
        if w[node - _IS_LEAF]:
            if int(_belongs(words, work, child)):
                return int(add(words, child, probe, w[_MOMENTS]))
            break
        add(words, child, probe, 0)
        node = child
    return int(nodes.open_entry(words, node, probe))


@routine
def _entry(w: array[int], index: int) -> int:
    return w[_PROBE] + (index + 1) * w[_ENTRY_WORDS]


@routine
def _load(w: array[int], index: int, work: array[int], row: int) -> None:
    """Write an entry as a component. A light one is widened, since it may be flat by chance."""
    entry, dims = _entry(w, index), w[_DIMS]
    work[row] = w[entry]
    work[row + work[STRIDE] - SIZE] = w[w[_NODES] + 3 * index + _SIZE]
    ridge = w[_THRESHOLD] // dims // w[entry] >> 6
    word = row + dims
    moment = entry + _CENTRE + 2 * dims
    for i in range(dims):
        work[row + 1 + i] = w[entry + _CENTRE + i] << 8
        for _ in range(i + 1):
            word += 1
            work[word] = _BIAS + 4 * (w[moment] - _BIAS)
            moment += 2
        work[word] = min(work[word] + work[_FLOORS + i] + ridge, _BIAS + LIMIT)


@routine
def _choose_partner(w: array[int], work: array[int], index: int) -> None:
    entry, near = _entry(w, index), w[_SCRATCH]
    found = 0
    for other in range(w[nodes.MAX_ENTRIES] + 1):
        if other != index and w[_entry(w, other)]:
            nodes.rank(w, found, gap(w, entry, _entry(w, other)), other)
            found = min(found + 1, _SHORTLIST)
    row = SCRATCH + work[STRIDE]
    _load(w, index, work, row)
    notes = w[_NODES] + 3 * index
    w[notes + _COST] = _NEVER
    for place in range(found):
        other = w[near + 2 * place + 1]
        _load(w, other, work, row + work[STRIDE])
        # The more axes, the less a few readings tell of a shape, so the more distance counts.
        cost = log2(w[near + 2 * place] | 1) * w[_DIMS] >> 4
        cost = ((cost + merge_cost(work, row, row + work[STRIDE])) | 1) + 1
        if cost < w[notes + _COST]:
            w[notes + _COST] = cost
            w[notes + _PARTNER] = other


@routine
def _merge(w: array[int], index: int) -> None:
    notes = w[_NODES] + 3 * index
    other = w[notes + _PARTNER]
    entry, gone = _entry(w, index), _entry(w, other)
    weight = add(w, entry, gone, w[_MOMENTS])
    w[gone] = 0
    if w[gone + _OWED]:  # what fading has yet to take must not be forgiven
        w[entry + _OWED] += w[gone + _OWED]
        scale(w, entry, ALL)
        w[_WEIGHT] += w[entry] - weight
    w[nodes.COUNT] -= 1
    w[notes + _COST] = _UNSIZED
    w[w[_NODES] + 3 * other + _COST] = _NEVER
    for each in range(w[nodes.MAX_ENTRIES] + 1):
        at = w[_NODES] + 3 * each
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
            partner = _entry(w, w[w[_NODES] + 3 * index + _PARTNER])
            bits += mul_div(log2(gap(w, entry, partner) | 1), w[entry], w[_WEIGHT])
    whole = min(bits >> 16, 28) + 1
    return mul_div(halved(max((whole << 16) - bits, 0)), 1 << whole, 1 << 22)


@routine
def _thin_out(w: array[int], work: array[int]) -> None:
    """One step of merging the cheapest pairs. They stop where a rebuild merges no more."""
    first = cheapest = w[_NODES]
    for at in range(first, first + 3 * w[nodes.MAX_ENTRIES] + 3, 3):
        if w[at + _COST] < w[cheapest + _COST]:
            cheapest = at
    index, cost = (cheapest - first) // 3, w[cheapest + _COST]
    if cost == _UNSIZED:
        _load(w, index, work, SCRATCH)
        w[cheapest + _SIZE] = factor(work, SCRATCH, SCRATCH)
        w[cheapest + _COST] = _UNKNOWN
    elif cost != _UNKNOWN and w[nodes.COUNT] * 8 <= w[nodes.MAX_ENTRIES] * 5:
        w[_THRESHOLD] = _usual_gap(w)
        tree.start_rebuild(w, ALL)
    elif cost & 1:
        _choose_partner(w, work, index)
    else:
        _merge(w, index)


@routine
def _step(w: array[int], work: array[int]) -> None:
    if not w[_ROOT]:
        _thin_out(w, work)
    elif w[nodes.COUNT] > w[nodes.MAX_ENTRIES]:
        w[_ROOT] = 0
        for at in range(w[_NODES], len(w)):
            w[at] = _UNSIZED
    else:
        tree.step(w)


@routine
def _learn_many(w: array[int], work: array[int], points: array[int], count: int) -> None:
    for index in range(count + 1):
        while w[_BUSY]:
            _step(w, work)
        if index < count:
            _learn(w, work, points, index * w[_DIMS])


class Summary(tree.CFTree):
    _shared: tuple[Config | None, array[int]] = None, array("i")  # by a simulated fleet

    def __init__(self, config: Config) -> None:
        # Small leaves in a small tree, so that its nodes have room for the notes.
        super().__init__(config.dims, config.entries, leaf_size=min(config.entries, 11))
        if Summary._shared[0] is not config:
            floors = [max(floor, _LEAST_FLOOR) for floor in variance_floors(config)]
            Summary._shared = config, Rows(2, config.model == "gaussian", floors).words
        self._work = Summary._shared[1]  # nothing in it outlasts a step

    def step(self) -> None:
        _step(self.words, self._work)

    def learn(self, point: array[int]) -> None:
        if len(point) < self.dims:
            raise ValueError("a point has %d coordinates" % self.dims)
        if self.words[_BUSY]:
            self.settle()
        _learn(self.words, self._work, point, 0)

    def learn_many(self, points: array[int], count: int) -> None:
        if not 0 <= count * self.dims <= len(points):
            raise ValueError("there are not %d points" % count)
        _learn_many(self.words, self._work, points, count)
