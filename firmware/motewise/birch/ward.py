"""Phase 3 by agglomeration: merge the two features that add least to the squared error (D4).

The work table has a record for each live feature:

    | row | partner row | that partner's weight then | rank of the cost of merging with it |

A merged feature is never closer to a third than the closer of its parts was. So a record whose
partner has changed since is a lower bound, and needs a new search only when it comes out lowest.
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import mul_div
from motewise.base.kernel import const, routine, unrolled
from motewise.birch import feature
from motewise.birch.additivity import add
from motewise.birch.distances import gap, spread

# The table begins with these.
LIVE = const(0)
_SOLID = const(1)  # how many of the live ones are not strays
_WANTED = const(2)
_STRAY_WEIGHT = const(3)  # up to this weight a feature may be an outlier
RECORDS = const(4)

RECORD_WORDS = const(4)
_PARTNER = const(1)
_WEIGHED = const(2)
_COST = const(3)


@routine
def rank_product(a: int, b: int) -> int:
    """A number below 2**30 that grows with a * b, to 4 digits: an exponent and a mantissa."""
    if a == 0:
        return 0
    exponent = 32
    while a >> 15:
        a >>= 1
        exponent += 1
    while b >> 15:
        b >>= 1
        exponent += 1
    product = a * b
    while product >> 29 == 0:
        product <<= 1
        exponent -= 1
    return exponent << 22 | product >> 8


@routine
def start(
    w: array[int], table: array[int], first: int, size: int, wanted: int, stray_weight: int
) -> None:
    """List the rows from `first` on, `size` words apart, in a table of zeros."""
    table[_WANTED] = wanted
    table[_STRAY_WEIGHT] = stray_weight
    for row in range(first, len(w), size):
        if w[row]:
            table[RECORDS + table[LIVE] * RECORD_WORDS] = row
            table[LIVE] += 1
            table[_SOLID] += int(w[row] > stray_weight)


@routine
def drop_strays(w: array[int], table: array[int], bulk: int, radii: int) -> None:
    """Vacate the strays that are far from all the rest together, whose sum is made in `bulk`.

    Far is a squared distance over `radii` 16ths of that sum's squared radius.
    """
    end = RECORDS + table[LIVE] * RECORD_WORDS
    w[bulk] = 0
    for at in range(RECORDS, end, RECORD_WORDS):
        if w[table[at]] > table[_STRAY_WEIGHT]:
            add(w, bulk, table[at], w[feature.MOMENTS])
    for at in range(RECORDS, end, RECORD_WORDS):
        row = table[at]
        far = mul_div(gap(w, row, bulk), 16, radii) > spread(w, bulk)
        if far and w[row] <= table[_STRAY_WEIGHT]:
            w[row] = 0


@unrolled
@routine
def _search(w: array[int], table: array[int], record: int) -> None:
    row = table[record]
    weight = w[row]
    far = w[feature.FAR]
    # The cost is weight * each, where each = gap * theirs / (weight + theirs).
    least = limit = near = far + 1
    most = far // (weight + 1)
    light = weight >> 2
    best = 0
    for at in range(RECORDS, RECORDS + table[LIVE] * RECORD_WORDS, RECORD_WORDS):
        other = table[at]
        apart = gap(w, row, other)
        if apart < (near if w[other] > light else limit) and other != row:
            each = mul_div(apart, w[other], weight + w[other])
            if each < least:
                least = each
                best = other
                # No single point beyond `limit` is cheaper, nor any but a light one beyond `near`.
                limit = (least + 1) * (weight + 1) if least < most else limit
                near = min(least, far >> 2) * 5 + 5
    table[record + _PARTNER] = best
    table[record + _WEIGHED] = w[best]
    table[record + _COST] = rank_product(least, weight)


@routine
def advance(w: array[int], table: array[int], steps: int) -> bool:
    """Take so many searches or merges. Return whether there is more to do.

    Strays that are still apart once only the wanted number of other features is left would cost
    more to merge than two whole clusters. It stops there, as they may be outliers.
    """
    wanted = table[_WANTED]
    stray = table[_STRAY_WEIGHT]
    for _ in range(steps):
        if table[LIVE] <= wanted:
            return False
        record = RECORDS
        last = RECORDS + (table[LIVE] - 1) * RECORD_WORDS
        lowest = table[RECORDS + _COST]
        at = RECORDS
        while at <= last and lowest:
            if table[at + _COST] < lowest:
                lowest = table[at + _COST]
                record = at
            at += RECORD_WORDS
        row = table[record]
        partner = table[record + _PARTNER]
        if partner == 0 or w[partner] != table[record + _WEIGHED]:
            _search(w, table, record)
            continue
        solid = int(w[row] > stray) + int(w[partner] > stray)
        if solid == 2 and table[_SOLID] == wanted:
            return False
        add(w, partner, row, w[feature.MOMENTS])
        w[row] = 0
        table[_SOLID] += int(w[partner] > stray) - solid
        table[LIVE] -= 1
        for word in range(RECORD_WORDS):
            table[record + word] = table[last + word]
        for at in range(RECORDS, last, RECORD_WORDS):
            if table[at] == partner:
                table[at + _PARTNER] = 0
    return True
