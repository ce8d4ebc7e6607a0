"""Weighted components as rows of one flat array, and the merging of them.

    words:  dims | stride | gaussian | 8 floors | scratch row | spare row | row | row | ...
    row:    weight | mean, by axis | covariance, lower triangle by rows | size | partner | cost

Kernels name a row by the index of its first word. A mean is in 1/256 grid steps. A covariance
is in quarter steps squared, below 2**28 in size, and includes the floor. Its Cholesky factor
takes the same places and is in 1/32768 steps, so `times` of two entries is a covariance again.
Both are stored plus 2**29, since ptr32 does not extend signs.

The last three words are notes: the log determinant, the row that is cheapest to merge with
(0 when that row has changed since), and the logarithm of that cost (0 in a new row).
"""

from array import array

from motewise.kernel import const, micropython, ptr32
from motewise.mixture.fixed import log2, ratio, root, times

_DIMS = const(0)
_STRIDE = const(1)
_GAUSSIAN = const(2)
_FLOORS = const(3)
SCRATCH = const(11)

_SIZE = const(3)  # the notes, counted back from the row's end
_PARTNER = const(2)
_COST = const(1)

BIAS = const(1 << 29)
LIMIT = const((1 << 28) - 1)
_ONE = const(1 << 28)
_NEVER = const((1 << 30) - 1)
_SHORTLIST = const(4)


class Rows:
    def __init__(self, dims: int, room: int, gaussian: bool, floors: "list[int]") -> None:
        self.dims = dims
        self.stride = stride = 4 + dims * (dims + 3) // 2
        self.first = self.end = SCRATCH + 2 * stride
        self.words = array("i", bytes(4 * (self.first + room * stride)))
        self.words[: _FLOORS + dims] = array("i", [dims, stride, int(gaussian)] + floors)

    def __len__(self) -> int:
        return (self.end - self.first) // self.stride

    def reduce(self, count: int) -> None:
        """Merge the cheapest pair until at most `count` rows are left."""
        self.end = reduce(self.words, self.first, self.end, self.first + count * self.stride)


@micropython.viper
def clamp(value: int) -> int:
    if value > LIMIT:
        return LIMIT
    if value < -LIMIT:
        return -LIMIT
    return value


@micropython.viper
def copy(words: object, into: int, row: int):  # type: ignore[no-untyped-def]
    w = ptr32(words)
    for word in range(w[_STRIDE]):
        w[into + word] = w[row + word]


@micropython.viper
def admit(words: object, row: int, entries: object, start: int, stop: int) -> int:
    """Turn a CF tree's exported entries into rows, but for those of weight 0. Return the end."""
    w = ptr32(words)
    source = ptr32(entries)
    dims = w[_DIMS]
    while start < stop:
        w[row] = source[start]
        word = 1 + dims
        for i in range(dims):
            w[row + 1 + i] = source[start + 1 + i]
            for j in range(i + 1):
                value = (source[start + word] - BIAS) << 2
                if j == i:
                    value += w[_FLOORS + i]
                w[row + word] = int(clamp(value)) + BIAS
                word += 1
        start += word
        if w[row]:
            row += w[_STRIDE]
            w[row - _COST] = 0
    return row


@micropython.viper
def merge(words: object, into: int, a: int, b: int, weight: int) -> int:
    """Write the moments of row a with `weight` of row b. Return b's share."""
    w = ptr32(words)
    dims = w[_DIMS]
    total = w[a] + weight
    share = int(ratio(weight, total))
    w[into] = total
    word = dims * (dims + 3) >> 1
    i = dims
    while i:  # backwards, since `into` may be `a` and row i needs the old means up to axis i
        gap = (w[b + i] - w[a + i]) << 7
        pull = int(times(share, gap))
        j = i
        while j:
            value = w[a + word]
            value += int(times(share, w[b + word] - value))
            value += int(times(pull, int(times(_ONE - share, (w[b + j] - w[a + j]) << 7))))
            w[into + word] = int(clamp(value - BIAS)) + BIAS
            word -= 1
            j -= 1
        w[into + i] = w[a + i] + ((pull + 64) >> 7)
        i -= 1
    return share


@micropython.viper
def less_dot(words: object, value: int, a: int, b: int, length: int) -> int:
    """`value` less the dot product of the biased vectors at a and b."""
    w = ptr32(words)
    for i in range(length):
        value = int(clamp(value - int(times(w[a + i] - BIAS, w[b + i] - BIAS))))
    return value


@micropython.viper
def factor(words: object, into: int, row: int) -> int:
    """Write the Cholesky factor of the row's covariance. Return the log determinant.

    A matrix that rounding has left indefinite keeps its variances and loses some correlation.
    """
    w = ptr32(words)
    dims = w[_DIMS]
    row += 1 + dims
    line = into + 1 + dims
    size = 0
    for i in range(dims):
        left = w[row + i] - BIAS
        above = into + 1 + dims
        for j in range(i):
            entry = int(less_dot(words, w[row + j] - BIAS, line, above, j))
            above += j + 1
            entry = int(ratio(entry, w[above - 1] - BIAS))
            square = int(times(entry, entry))
            while square and square >= left:
                entry -= (entry >> 6) | 1
                square = int(times(entry, entry))
            left -= square
            w[line + j] = entry + BIAS
        if left < 1:
            left = 1
        w[line + i] = int(root(left)) + BIAS
        size += int(log2(left))
        row += i + 1
        line += i + 1
    return size


@micropython.viper
def distance(words: object, a: int, b: int) -> int:
    """The squared distance between two means, in units of 4 steps squared: below 2**29."""
    w = ptr32(words)
    total = 0
    for axis in range(1, w[_DIMS] + 1):
        gap = (w[a + axis] - w[b + axis]) >> 8
        total += gap * gap >> 2
    return total


@micropython.viper
def _choose_partner(words: object, row: int, first: int, end: int):  # type: ignore[no-untyped-def]
    """Note which of the row's nearest neighbours is cheapest to merge with."""
    w = ptr32(words)
    stride = w[_STRIDE]
    notes = row + stride
    w[notes - _PARTNER] = row
    w[notes - _COST] = _NEVER
    passed = -1
    for _ in range(_SHORTLIST):
        nearest = _NEVER
        other = 0
        at = first
        while at < end:
            apart = 0
            for axis in range(1, w[_DIMS] + 1):
                gap = w[row + axis] - w[at + axis]
                if gap < 0:
                    gap = 0 - gap
                apart += gap
            apart = (apart << 4) + at  # the address breaks ties
            if apart > passed and apart < nearest and at != row:
                nearest = apart
                other = at
            at += stride
        if not other:
            break
        passed = nearest
        share = int(merge(words, SCRATCH, row, other, w[other]))
        if w[_GAUSSIAN]:  # Runnalls' cost: how much the log determinant grows
            size = w[notes - _SIZE]
            size += int(times(share, w[other + stride - _SIZE] - size))
            growth = int(factor(words, SCRATCH, SCRATCH)) - size
        else:  # Ward's cost: how much the variance grows
            growth = int(times(int(times(share, _ONE - share)), int(distance(words, row, other))))
        if growth < 1:
            growth = 1
        cost = int(log2(w[SCRATCH])) + int(log2(growth))
        if cost < w[notes - _COST]:
            w[notes - _COST] = cost
            w[notes - _PARTNER] = other


@micropython.viper
def reduce(words: object, first: int, end: int, goal: int) -> int:
    """Merge the cheapest pairs of the rows from `first` until they end by `goal`. Return the end.

    A cost whose partner has changed stands as an estimate until it is the lowest. So a merge
    takes a few new costs, however many rows there are.
    """
    w = ptr32(words)
    stride = w[_STRIDE]
    while first < end:
        row = at = first
        while at < end:
            if w[at + stride - _COST] == 0:
                w[at + stride - _SIZE] = int(factor(words, SCRATCH, at))
                w[at + stride - _COST] = 1
                w[at + stride - _PARTNER] = 0
            if w[at + stride - _COST] < w[row + stride - _COST]:
                row = at
            at += stride
        other = w[row + stride - _PARTNER]
        if end <= goal and w[row + stride - _COST] > 1:
            break
        if not other:
            _choose_partner(words, row, first, end)
            continue
        merge(words, row, row, other, w[other])
        w[row + stride - _COST] = 0
        end -= stride
        copy(words, other, end)
        at = first + stride - _PARTNER
        while at < end:
            if w[at] == row or w[at] == other:
                w[at] = 0
            elif w[at] == end:
                w[at] = other
            at += stride
    return end
