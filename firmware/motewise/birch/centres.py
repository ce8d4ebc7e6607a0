"""Cluster centres, and one pass of k-means over features or points: the heart of phases 3 and 4.

    | header | scratch | probe | centres ... | sums ... | reaches | neighbours ... | entries ... |

A pass adds each point to the sum of its closest centre, and `turn` makes those sums the centres.
The search starts from a guess, and looks only at centres less than twice as far from the guess as
the point is, since no other can be closer (Phillips, 2002). For that each centre lists its closest
neighbours in order, as pairs (quarter of the squared gap, label).
"""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import mul_div
from motewise.base.kernel import const, routine, unrolled
from motewise.birch import feature
from motewise.birch.additivity import add
from motewise.birch.distances import gap, spread

# The header goes on from feature.py's words.
ROW_WORDS = const(5)
COUNT = const(6)
PROBE = const(7)
CENTRES = const(8)
SUMS = const(9)
REACHES = const(10)  # per centre, the squared distance beyond which a point is an outlier
NEIGHBOURS = const(11)
LISTED = const(12)  # neighbours per centre
RADII = const(13)  # squared, in 16ths: a reach as a multiple of the radius; 0 for no outliers
HEADER_WORDS = const(14)

OUTLIER = const(-1)
EVIDENCE = const(8)  # a cluster of fewer points has no radius to judge by


@routine
def turn(w: array[int]) -> None:
    """Make each sum its cluster's centre, unless it is empty, and start the sums afresh."""
    size = w[ROW_WORDS]
    total = pooled = 0
    for label in range(w[COUNT]):
        centre = w[CENTRES] + label * size
        row = w[SUMS] + label * size
        w[centre] = 0
        if w[row]:
            feature.copy(w, centre, row, w[feature.MOMENTS])
            total += w[row]
            pooled += mul_div(spread(w, row) - pooled, w[row], total)
        feature.make_point(w, row)
        w[row] = 0
    far = w[feature.FAR]
    for label in range(w[COUNT]):
        centre = w[CENTRES] + label * size
        radius = max(spread(w, centre), pooled) + w[feature.DIMS]  # centres are rounded
        w[w[REACHES] + label] = far
        if w[RADII] and w[centre] >= EVIDENCE and radius < far // (w[RADII] // 16 + 1):
            w[w[REACHES] + label] = mul_div(radius, w[RADII], 16)


@routine
def list_neighbours(w: array[int], first: int, end: int) -> None:
    size = w[ROW_WORDS]
    for label in range(first, end):
        start = stop = w[NEIGHBOURS] + 2 * w[LISTED] * label
        full = start + 2 * w[LISTED]
        for other in range(w[COUNT]):
            quarter = gap(w, w[CENTRES] + label * size, w[CENTRES] + other * size) >> 2
            if other == label or (stop == full and quarter >= w[full - 2]):
                continue
            stop = min(stop + 2, full)
            at = stop - 2
            while at > start and w[at - 2] > quarter:
                w[at] = w[at - 2]
                w[at + 1] = w[at - 1]
                at -= 2
            w[at] = quarter
            w[at + 1] = other


@unrolled
@routine
def _closest(w: array[int], row: int, best: int) -> int:
    """The label of the closest centre, the lowest if there is a tie, whatever the guess."""
    centres = w[CENTRES]
    size = w[ROW_WORDS]
    listed = 2 * w[LISTED]
    least = anchor = gap(w, row, centres + best * size)
    at = w[NEIGHBOURS] + listed * best
    end = at + listed
    while at < end and w[at] <= anchor:
        label = w[at + 1]
        at += 2
        apart = gap(w, row, centres + label * size)
        if apart < least or (apart == least and label < best):
            least = apart
            best = label
            if apart < anchor - (anchor >> 2) or at == end:  # a guess worth starting over from
                anchor = apart
                at = w[NEIGHBOURS] + listed * best
                end = at + listed
    if at == end and w[LISTED] < w[COUNT] - 1:
        for label in range(w[COUNT]):
            apart = gap(w, row, centres + label * size)
            if apart < least or (apart == least and label < best):
                least = apart
                best = label
                if apart < w[w[NEIGHBOURS] + listed * best]:
                    break
    return best if least <= w[w[REACHES] + best] else OUTLIER


@routine
def _row(w: array[int], rows: int, points: array[int], index: int) -> int:
    if rows:
        return rows + index * w[ROW_WORDS]
    feature.set_centre(w, w[PROBE], points, index * w[feature.DIMS])
    return w[PROBE]


@routine
def assign(
    w: array[int],
    rows: int,
    points: array[int],
    labels: array[int],
    hints: array[int],
    first: int,
    end: int,
) -> int:
    """Label the features from w[rows] on, or else the points; return how many labels changed.

    The labels that come in are the guesses. Without one, the guess is the label before. If there
    are `hints`, what comes in is a place among them, which holds the guess and takes the label.
    """
    changed = guess = 0
    for index in range(first, end):
        given = hints[labels[index]] if len(hints) else labels[index]
        if 0 <= given < w[COUNT]:
            guess = given
        label = _closest(w, _row(w, rows, points, index), guess)
        changed += int(label != given)
        if len(hints):
            hints[labels[index]] = label
        labels[index] = label
        if label != OUTLIER:
            guess = label
    return changed


@routine
def sum_up(
    w: array[int], rows: int, points: array[int], labels: array[int], first: int, end: int
) -> None:
    """Add what `assign` has labelled to the sums of its clusters."""
    for index in range(first, end):
        if labels[index] != OUTLIER:
            row = _row(w, rows, points, index)
            add(w, w[SUMS] + labels[index] * w[ROW_WORDS], row, w[feature.MOMENTS])
