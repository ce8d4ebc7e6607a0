"""The end of a read-out: components that hold readings of several classes are parted among them.

Where classes cross, most components are such. EM gives each class a share of the whole component,
so one class grows wide enough to take all that are mixed, and the others starve. Here a component
is instead taken to be the site's mixture seen through a Gaussian window: the one window that gives
it its mean and covariance, which assumes the least about it. Each class seen through that window
is a Gaussian, its part. The parts add up to the component, and make the next round's classes.

Windows are found by gradient descent, a few steps in each round, in coordinates that make the
component round. A component whose window is not found is shared out by EM. A class is blurred by
1/128 of the component's covariance, which bounds every number, and its part is sharpened again.

The work has a table of its own, with matrices (matrices.py) over a reading's axes and a constant 1:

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
    area = (dims + 1) * (dims + 1)
    slots = min(len(classes) // stride, _MOST_PARTS)
    work = blank(SCRATCH + 3 * stride + _SLOTS * area + slots * (2 * area + _CLASS), False)
    work[:SCRATCH] = words[:SCRATCH]
    kept = (dims + 1) * (dims + 2) // 2
    windows = array("h", bytes(2 * kept * (end - first) // stride))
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
        for index, row in enumerate(range(first, end, stride)):
            if _part(words, row, wider, sums, work, windows, index * kept):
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
def _matrix(m: array[int], number: int) -> int:
    return SCRATCH + 3 * m[STRIDE] + number * (m[DIMS] + 1) * (m[DIMS] + 1)


@routine
def _widen(w: array[int], first: int, end: int) -> None:
    """Each window is fitted alone, which slowly shrinks the classes. This holds that back."""
    for row in range(first, end, w[STRIDE]):
        for at in range(row + 1 + w[DIMS], row + w[STRIDE] - NOTES):
            w[at] = max(min(w[at] + ((w[at] - BIAS + 16) >> 5), BIAS + LIMIT), BIAS - LIMIT)
        mend(w, row)  # the parts of an indefinite class would be more so


@routine
def _part(
    w: array[int],
    row: int,
    classes: array[int],
    sums: int,
    m: array[int],
    windows: array[int],
    at: int,
) -> bool:
    """Add the component to the sums, in parts or by EM. True if it is near several classes."""
    weight = w[row]
    end = _gather(w, row, classes, m)
    if end:
        error = _descend(m, end, windows, at)
        # Trust fades gradually, or rounds would swing between parting and not.
        trusted = times(weight, ratio(max(_LOST - error, 0), _LOST * 3 // 4))
        slot = _matrix(m, _SLOTS)
        while slot < end:
            notes = slot + 2 * (m[DIMS] + 1) * (m[DIMS] + 1) + _CLASS
            part = min(times(trusted, m[notes - _SHARE]), w[row])
            if part > weight >> 12:
                group = m[notes - _CLASS]
                _sharpen(m, slot, classes, group, w)
                merge(w, sums + group, sums + group, SCRATCH, part)
                w[row] -= part
            slot = notes
    if w[row] > weight >> 9:  # less is rounding, and could thicken a flat class
        share_out(w, row, row + 1, sums - len(classes), sums, sums)
    w[row] = weight
    return end > 0


@routine
def _look_at(m: array[int], classes: array[int], group: int) -> int:
    """The component's deviation from a class, to which a little of its covariance is added."""
    row = SCRATCH + m[STRIDE]
    view = row + m[STRIDE]
    for at in range(m[STRIDE] - NOTES):
        value = classes[group + at]
        if at > m[DIMS]:
            value += (m[row + at] - BIAS + (1 << _BLUR >> 1)) >> _BLUR
            value = max(min(value, BIAS + LIMIT), BIAS - LIMIT)
        m[view + at] = value
    make_class(m, view)
    return deviation(m, row, view, _matrix(m, _WHITE))


@routine
def _gather(w: array[int], row: int, classes: array[int], m: array[int]) -> int:
    """Fill a slot for each class that may have a part, nearest first. Return their end, or 0."""
    dims, stride = m[DIMS], m[STRIDE]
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

    for at in range(stride):
        m[SCRATCH + stride + at] = w[row + at]
    factor(m, SCRATCH, SCRATCH + stride)
    white = _matrix(m, _WHITE)
    add_scaled(m, white, 0, 0, SCRATCH, dims * (dims + 1))  # zeros
    end = _matrix(m, _SLOTS)
    near = 0
    while end < len(m):
        notes = lowest(classes, stride - MISFIT, len(classes), stride)
        if classes[notes] == NO_FIT:
            break
        classes[notes] = NO_FIT
        if _look_at(m, classes, notes + MISFIT - stride) < _FARTHEST:
            product(m, end, 0, white, white, dims + 1, dims, dims + 1, 14)
            end += 2 * (dims + 1) * (dims + 1) + _CLASS
            m[end - _CLASS] = notes + MISFIT - stride
            m[end - _BASE] = m[SCRATCH + 3 * stride - BASE]
            near += 1
    return end if near > 1 else 0


@routine
def _descend(m: array[int], end: int, windows: array[int], at: int) -> int:
    """Improve the window that is kept at `at`. Return its error, with its parts in the slots.

    Its lower triangle is kept in 1/1024s. The corner would only scale it, and has the last pace.
    """
    size = m[DIMS] + 1
    area = size * size
    window, way, excess = _matrix(m, _WINDOW), _matrix(m, _WAY), _matrix(m, _EXCESS)
    corner = at + (size * (size + 1) >> 1) - 1
    pace = max(windows[corner] << 6, BIT >> 4) if windows[corner] else BIT >> 1
    word = at
    for i in range(size):
        for j in range(i + 1):
            value = windows[word] << 6 if windows[corner] else BIT * (i == j)
            m[window + i * size + j] = m[window + j * size + i] = BIAS + value
            word += 1
    m[way - 1] = BIAS

    best = NO_FIT
    error = _LOST
    for attempt in range(_TRIES):
        loss = _see_through(m, end)
        if loss < best:
            if best < NO_FIT:
                pace = min(pace * 3 >> 1, 2 * BIT)
            best = loss
            squares = 0
            for word in range(area):
                value = m[way + word] = m[excess + word]
                value = min(abs(value - BIAS) >> 8, 2048)
                squares += value * value
            if squares < _FOUND or attempt >= _STEPS:
                error = squares
                break
            add_scaled(m, window, window, pace, way, area)
        elif best < NO_FIT:
            back = pace - pace // 3
            if attempt == _TRIES - 2:  # the last try is the best window so far
                back, best = pace, NO_FIT
            add_scaled(m, window, window, -back, way, area)
            pace //= 3
        else:  # the classes have moved, and one of them is unbounded in this window
            for word in range(window, way - 1, size + 1):
                m[word] += BIT >> 5 << attempt

    for i in range(size):
        for j in range(i + 1):
            windows[at] = max(min((m[window + i * size + j] - BIAS + 32) >> 6, 32767), -32767)
            at += 1
    windows[corner] = (pace >> 6) + 1
    return error


@routine
def _see_through(m: array[int], end: int) -> int:
    """The parts and their excess. Return the convex loss whose slope that is, or NO_FIT."""
    dims = m[DIMS]
    size = dims + 1
    area = size * size
    span = 2 * area + _CLASS
    window, excess, first = _matrix(m, _WINDOW), _matrix(m, _EXCESS), _matrix(m, _SLOTS)
    spare = first - size
    for slot in range(first, end, span):
        add_scaled(m, slot + area, slot, BIT, window, area)
        determinant = sweep(m, slot + area, spare)
        corner = slot + 2 * area - 1
        if not determinant or m[corner] < BIAS - _FARTHEST:
            return NO_FIT
        misfit = m[slot + span - _BASE] + times((m[corner] - BIAS) >> 2, HALF_LOG2_E)
        m[slot + span - _SHARE] = misfit + (determinant >> 1)
        m[corner] = BIAS - BIT
    loss = -to_shares(m, first + span - _SHARE, end, span)

    # A swept slot is minus [[covariance, mean], [mean, 1]].
    for slot in range(first, end, span):
        share = (m[slot + span - _SHARE] + 2048) >> 12
        mean = slot + 2 * area - size
        add_scaled(m, excess, excess if slot > first else 0, -share, slot + area, area)
        add_scaled(m, spare, 0, share, mean, dims)
        product(m, excess, excess, spare, mean, dims, 1, dims, 16)
    trace = 0
    for word in range(0, area - 1, size + 1):
        m[excess + word] -= min(BIT, m[excess + word])
        trace += (m[window + word] - BIAS) >> 4
    m[excess + area - 1] = BIAS
    return loss + (times(trace >> 1, HALF_LOG2_E) << 3)


@routine
def _sharpen(m: array[int], slot: int, classes: array[int], group: int, w: array[int]) -> None:
    """Write a slot's part, on the grid and without the blur, into the scratch row of `w`.

    The class's `gain` is its covariance with its blurred and whitened self, and its `reach` the
    regression on the component's coordinates. Both are in 1/512 steps.
    """
    dims = m[DIMS]
    size = dims + 1
    swept = slot + size * size
    reach, other, gain = _matrix(m, _WINDOW), _matrix(m, _WAY), _matrix(m, _EXCESS)
    _look_at(m, classes, group)
    unfold(m, reach, m, SCRATCH + 2 * m[STRIDE] + size, 0)
    unfold(m, other, classes, group + size, 1)
    product(m, gain, 0, reach, other, dims, dims, dims, 19)
    product(m, reach, 0, _matrix(m, _WHITE), gain, size, dims, dims, 15)
    product(m, other, 0, swept, reach, dims, dims, dims, 16)
    # The slot's quadratic form makes way for what the class's moments exceed the part's by.
    product(m, slot, 0, gain, gain, dims, dims, dims, 16)
    product(m, slot, slot, reach, other, dims, dims, dims, 16)
    product(m, slot + dims * size, 0, swept + dims, reach, 1, size, dims, 17)
    word = size
    for i in range(dims):
        mean = classes[group + 1 + i] - (m[slot + dims * size + i] - BIAS)
        w[SCRATCH + 1 + i] = max(min(mean, GRID_TOP << 8), 0)
        for j in range(i + 1):
            value = classes[group + word] - m[slot + i * size + j]
            w[SCRATCH + word] = BIAS + max(min(value, LIMIT), w[FLOORS + i] if i == j else -LIMIT)
            word += 1
