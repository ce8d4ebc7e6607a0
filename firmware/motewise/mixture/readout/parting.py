"""The end of a read-out: components that hold readings of several classes are parted among them.

Where classes cross, most components are such. EM gives each class a share of the whole component,
so one class grows wide enough to take all that are mixed, and the others starve. Here a component
is instead taken to be the site's mixture seen through a Gaussian window: the one window that gives
it its mean and covariance, which assumes the least about it. Each class seen through that window
is a Gaussian, its part. The parts add up to the component, and make the next round's classes.

Windows are found by gradient descent, a few steps in each round, in coordinates that make the
component round. A component whose window is not found is shared out by EM. A class is blurred by
1/128 of the component's covariance, which bounds every number, and its part is sharpened again.

The work is at the table's start, with matrices (matrices.py) over the axes and a constant 1:

    | scratch row | component | class | window | way | excess | white | slot | slot | ...
    slot:  a near class's quadratic form | that with the window's, swept | class, base, share
"""

from __future__ import annotations

from array import array
from collections.abc import Generator

from motewise.base.arithmetic import BIAS, BIT, ONE, ratio, times
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const, routine
from motewise.base.overlay import seldom
from motewise.birch.feature import DIMS, blank
from motewise.mixture.moments import (
    FLOORS,
    GAUSSIAN,
    LIMIT,
    NOTES,
    SCRATCH,
    STRIDE,
    factor,
    lowest,
    merge,
)
from motewise.mixture.packing import mend
from motewise.mixture.readout.em import (
    BASE,
    HALF_LOG2_E,
    MISFIT,
    NO_FIT,
    begin_round,
    deviation,
    make_class,
    share_out,
    to_shares,
)
from motewise.mixture.readout.matrices import add_scaled, product, sweep, unfold

_WINDOW = const(0)
_WAY = const(1)  # along which the window is being moved
_EXCESS = const(2)  # of the parts' moments over the component's
_WHITE = const(3)  # what `deviation` writes; its last line is spare
_SLOTS = const(4)
# A slot's notes, counted back from its end.
_CLASS = const(3)
_BASE = const(2)
_SHARE = const(1)

_MOST_PARTS = const(4)
_BLUR = const(7)
_FARTHEST = const(1 << 26)  # a deviation whose matrices still fit
_SETTLED = const(2000)  # a round's change in the classes' misfits at their means
_STEPS = const(4)  # in a round
_TRIES = const(9)  # for the last step to go downhill
# Sums of the excess's squares, in BITs.
_FOUND = const(650)
_LOST = const(32768)


@seldom
def part_components(
    words: array[int], end: int, classes: array[int]
) -> Generator[None, None, array[int]]:
    """Better classes than the search's, from the components that it leaves in `words`."""
    dims, stride = words[DIMS], words[STRIDE]
    if dims < 3 or not words[GAUSSIAN]:  # with few axes, components are small and seldom mixed
        return classes
    yield
    first = SCRATCH + stride
    rows = range(first, end, stride)
    # A tight heap has only small blocks left, so the work takes the place of the first rows.
    slots = min(len(classes) // stride, _MOST_PARTS)
    room = _matrix(words, _SLOTS + 2 * slots) + slots * _CLASS
    displaced = [words[row : row + stride] for row in range(first, min(room, end), stride)]
    windows = [array("h", bytes((dims + 1) * (dims + 2))) for _ in rows]
    end = max(end, room)
    if len(words) < end + 2 * len(classes):
        words = words + blank(end + 2 * len(classes) - len(words), False)
    bases = [NO_FIT >> 1] * (len(classes) // stride)
    # The more axes, the more of a class is hidden in others, and the slower it comes out.
    for _ in range(dims * dims // 3 + 1):
        sums = end + len(classes)
        stop = sums + len(classes)
        words[sums:stop] = classes
        _widen(words, sums, stop)
        wider = words[sums:stop]
        begin_round(words, end, sums, stop)
        before, bases = bases, [words[row + stride - BASE] for row in range(end, sums, stride)]
        change = 0
        for index, base in enumerate(bases):
            change += times(abs(base - before[index]), classes[index * stride] >> 2)
        if change < _SETTLED:
            break
        parted = False
        for index, row in enumerate(rows):
            component = displaced[index] if row < room else words[row : row + stride]
            words[first : first + stride] = component
            if _part(words, wider, sums, windows[index]):
                parted = True
                yield
            elif not index & 7:
                yield
        if not parted:
            break
        classes = words[:0]
        for row in range(sums, stop, stride):
            if words[row]:
                classes += words[row : row + stride]
    return classes


@routine
def _matrix(w: array[int], number: int) -> int:
    return SCRATCH + 3 * w[STRIDE] + number * (w[DIMS] + 1) * (w[DIMS] + 1)


@routine
def _widen(w: array[int], first: int, end: int) -> None:
    """Each window is fitted alone, which slowly shrinks the classes. This holds that back."""
    for row in range(first, end, w[STRIDE]):
        for at in range(row + 1 + w[DIMS], row + w[STRIDE] - NOTES):
            w[at] = max(min(w[at] + ((w[at] - BIAS + 16) >> 5), BIAS + LIMIT), BIAS - LIMIT)
        mend(w, row)  # the parts of an indefinite class would be more so


@routine
def _part(w: array[int], classes: array[int], sums: int, kept: array[int]) -> bool:
    """Add the component to the sums, in parts or by EM. True if it is near several classes."""
    row = SCRATCH + w[STRIDE]
    weight = w[row]
    end = _gather(w, row, classes)
    if end:
        error = _descend(w, end, kept)
        # Trust fades gradually, or rounds would swing between parting and not.
        trusted = times(weight, ratio(max(_LOST - error, 0), _LOST * 3 // 4))
        slot = _matrix(w, _SLOTS)
        while slot < end:
            notes = slot + 2 * (w[DIMS] + 1) * (w[DIMS] + 1) + _CLASS
            part = min(times(trusted, w[notes - _SHARE]), w[row])
            if part > weight >> 12:
                group = w[notes - _CLASS]
                _sharpen(w, slot, classes, group)
                merge(w, sums + group, sums + group, row + w[STRIDE], part)
                w[row] -= part
            slot = notes
    if w[row] > weight >> 9:  # less is rounding, and could thicken a flat class
        share_out(w, row, row + 1, sums - len(classes), sums, sums)
    return end > 0


@routine
def _look_at(w: array[int], classes: array[int], group: int) -> int:
    """The component's deviation from a class, to which a little of its covariance is added."""
    row = SCRATCH + w[STRIDE]
    view = row + w[STRIDE]
    for at in range(w[STRIDE] - NOTES):
        value = classes[group + at]
        if at > w[DIMS]:
            value += (w[row + at] - BIAS + (1 << _BLUR >> 1)) >> _BLUR
            value = max(min(value, BIAS + LIMIT), BIAS - LIMIT)
        w[view + at] = value
    make_class(w, view)
    return deviation(w, row, view, _matrix(w, _WHITE))


@routine
def _gather(w: array[int], row: int, classes: array[int]) -> int:
    """Fill a slot for each class that may have a part, nearest first. Return their end, or 0."""
    dims, stride = w[DIMS], w[STRIDE]
    near = 0  # by the axes, within 5.6 joint deviations
    for group in range(0, len(classes), stride):
        misfit = 0
        variance = dims
        for axis in range(1, dims + 1):
            variance += axis
            gap = (w[row + axis] - classes[group + axis]) >> 8
            joint = w[row + variance] - BIAS + classes[group + variance] - BIAS
            misfit += ratio(gap * gap >> 3, joint) >> 3
            if misfit >= ONE >> 3:
                misfit = NO_FIT
                break
        classes[group + stride - MISFIT] = misfit
        near += misfit < NO_FIT
    if near < 2:
        return 0

    factor(w, SCRATCH, row)
    white = _matrix(w, _WHITE)
    add_scaled(w, white, 0, 0, SCRATCH, dims * (dims + 1))  # zeros
    end = _matrix(w, _SLOTS)
    near = 0
    while near < _MOST_PARTS:
        notes = lowest(classes, stride - MISFIT, len(classes), stride)
        if classes[notes] == NO_FIT:
            break
        classes[notes] = NO_FIT
        if _look_at(w, classes, notes + MISFIT - stride) < _FARTHEST:
            product(w, end, 0, white, white, dims + 1, dims, dims + 1, 14)
            end += 2 * (dims + 1) * (dims + 1) + _CLASS
            w[end - _CLASS] = notes + MISFIT - stride
            w[end - _BASE] = w[SCRATCH + 3 * stride - BASE]
            near += 1
    return end if near > 1 else 0


@routine
def _descend(w: array[int], end: int, kept: array[int]) -> int:
    """Improve the `kept` window. Return its error, with its parts in the slots.

    Its lower triangle is kept in 1/1024s. The corner would only scale it, and has the last pace.
    """
    size = w[DIMS] + 1
    area = size * size
    window, way, excess = _matrix(w, _WINDOW), _matrix(w, _WAY), _matrix(w, _EXCESS)
    corner = len(kept) - 1
    pace = max(kept[corner] << 6, BIT >> 4) if kept[corner] else BIT >> 1
    word = 0
    for i in range(size):
        for j in range(i + 1):
            value = kept[word] << 6 if kept[corner] else BIT * (i == j)
            w[window + i * size + j] = w[window + j * size + i] = BIAS + value
            word += 1
    w[way - 1] = BIAS

    best = NO_FIT
    error = _LOST
    for attempt in range(_TRIES):
        loss = _see_through(w, end)
        if loss < best:
            if best < NO_FIT:
                pace = min(pace * 3 >> 1, 2 * BIT)
            best = loss
            squares = 0
            for word in range(area):
                value = w[way + word] = w[excess + word]
                value = min(abs(value - BIAS) >> 8, 2048)
                squares += value * value
            if squares < _FOUND or attempt >= _STEPS:
                error = squares
                break
            add_scaled(w, window, window, pace, way, area)
        elif best < NO_FIT:
            back = pace - pace // 3
            if attempt == _TRIES - 2:  # the last try is the best window so far
                back, best = pace, NO_FIT
            add_scaled(w, window, window, -back, way, area)
            pace //= 3
        else:  # the classes have moved, and one of them is unbounded in this window
            for word in range(window, way - 1, size + 1):
                w[word] += BIT >> 5 << attempt

    word = 0
    for i in range(size):
        for j in range(i + 1):
            kept[word] = max(min((w[window + i * size + j] - BIAS + 32) >> 6, 32767), -32767)
            word += 1
    kept[corner] = (pace >> 6) + 1
    return error


@routine
def _see_through(w: array[int], end: int) -> int:
    """The parts and their excess. Return the convex loss whose slope that is, or NO_FIT."""
    dims = w[DIMS]
    size = dims + 1
    area = size * size
    span = 2 * area + _CLASS
    window, excess, first = _matrix(w, _WINDOW), _matrix(w, _EXCESS), _matrix(w, _SLOTS)
    spare = first - size
    for slot in range(first, end, span):
        add_scaled(w, slot + area, slot, BIT, window, area)
        determinant = sweep(w, slot + area, spare)
        corner = slot + 2 * area - 1
        if not determinant or w[corner] < BIAS - _FARTHEST:
            return NO_FIT
        misfit = w[slot + span - _BASE] + times((w[corner] - BIAS) >> 2, HALF_LOG2_E)
        w[slot + span - _SHARE] = misfit + (determinant >> 1)
        w[corner] = BIAS - BIT
    loss = -to_shares(w, first + span - _SHARE, end, span)

    # A swept slot is minus [[covariance, mean], [mean, 1]].
    for slot in range(first, end, span):
        share = (w[slot + span - _SHARE] + 2048) >> 12
        mean = slot + 2 * area - size
        add_scaled(w, excess, excess if slot > first else 0, -share, slot + area, area)
        add_scaled(w, spare, 0, share, mean, dims)
        product(w, excess, excess, spare, mean, dims, 1, dims, 16)
    trace = 0
    for word in range(0, area - 1, size + 1):
        w[excess + word] -= min(BIT, w[excess + word])
        trace += (w[window + word] - BIAS) >> 4
    w[excess + area - 1] = BIAS
    return loss + (times(trace >> 1, HALF_LOG2_E) << 3)


@routine
def _sharpen(w: array[int], slot: int, classes: array[int], group: int) -> None:
    """Write a slot's part, on the grid and without the blur, into the class's row.

    The class's `gain` is its covariance with its blurred and whitened self, and its `reach` the
    regression on the component's coordinates. Both are in 1/512 steps.
    """
    dims = w[DIMS]
    size = dims + 1
    swept = slot + size * size
    reach, other, gain = _matrix(w, _WINDOW), _matrix(w, _WAY), _matrix(w, _EXCESS)
    view = SCRATCH + 2 * w[STRIDE]
    _look_at(w, classes, group)
    unfold(w, reach, w, view + size, 0)
    unfold(w, other, classes, group + size, 1)
    product(w, gain, 0, reach, other, dims, dims, dims, 19)
    product(w, reach, 0, _matrix(w, _WHITE), gain, size, dims, dims, 15)
    product(w, other, 0, swept, reach, dims, dims, dims, 16)
    # The slot's quadratic form makes way for what the class's moments exceed the part's by.
    product(w, slot, 0, gain, gain, dims, dims, dims, 16)
    product(w, slot, slot, reach, other, dims, dims, dims, 16)
    product(w, slot + dims * size, 0, swept + dims, reach, 1, size, dims, 17)
    word = size
    for i in range(dims):
        mean = classes[group + 1 + i] - (w[slot + dims * size + i] - BIAS)
        w[view + 1 + i] = max(min(mean, GRID_TOP << 8), 0)
        for j in range(i + 1):
            value = classes[group + word] - w[slot + i * size + j]
            w[view + word] = BIAS + max(min(value, LIMIT), w[FLOORS + i] if i == j else -LIMIT)
            word += 1
