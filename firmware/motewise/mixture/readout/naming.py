"""Class ids that last from one model to the next.

Classes are compared by outline: (id, mean by axis, deviation by axis), in quarter grid steps.
A class takes the id of the likeliest old one that it overlaps, or that has moved only a little
of the way to any other. A model remembers the outlines of the last few classes that vanished.

Where k is more than the site needs, the spare class is a *fringe*: a few readings at the edge of
another class, and other ones each epoch. One fringe may take the id of another.
"""

from __future__ import annotations

from collections.abc import Generator
from struct import pack

from motewise.base.arithmetic import ONE, log2, root, times
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.mixture.model import Model, Outline
from motewise.mixture.packing import packed_count

_REMEMBERED = const(4)
_OVERLAP = const(8 << 16)  # two equal classes four deviations apart
_NEAR = const(32 << 16)
_ABSENCE = const(2 << 16)  # a present class is preferred to a former one that is this much closer
# New classes are numbered along this direction. Its slopes are far from any simple ratio, so
# that classes in a row, a square or a diagonal do not tie.
_DIRECTION = (1000, 607, 373, 229, 139, 83, 53, 31)


@seldom
def name_classes(packed: bytes, dims: int, previous: Model | None) -> Generator[None, None, Model]:
    """The model of these packed classes."""
    count = packed_count(packed, dims)
    new, light = _outlines(_model(dims, list(range(count)), packed, [], 0))
    old, was_light = _outlines(previous) if previous else ([], [])
    present = len(old)
    old += previous.former() if previous else []

    pairs = []
    near_new, near_old = [], []  # the ids that lie near a class of the other model
    for index, before in enumerate(old):
        yield
        others = [_apart(before, other) for other in old[:present] if other is not before]
        for now in new:
            gap, unlikeness = _compare(before, now)
            if gap < _NEAR:
                near_old.append(before[0])
                if index < present:
                    near_new.append(now[0])
            if index >= present:
                if gap < _OVERLAP:
                    pairs.append((unlikeness + _ABSENCE, now[0], before[0]))
            elif gap < _OVERLAP or not others or 9 * _apart(before, now) < min(others):
                pairs.append((unlikeness, now[0], before[0]))
    pairs.sort()
    pairs += [(0, i, j) for i in light if i in near_new for j in was_light if j in near_old]
    ids = [-1] * count
    for _, index, class_id in pairs:
        if ids[index] < 0 and class_id not in ids:
            ids[index] = class_id

    next_id = previous.next_id if previous else 0
    taken = [outline[0] for outline in old]
    for _, index in sorted((_rank(now), now[0]) for now in new if ids[now[0]] < 0):
        while next_id in taken:  # only once the 16 bits have wrapped
            next_id = (next_id + 1) & 0xFFFF
        ids[index] = next_id
        next_id = (next_id + 1) & 0xFFFF
    # A class that has left a hole is more worth remembering than one that another now covers.
    former = [outline for outline in old if outline[0] not in ids and outline[0] not in near_old]
    former += [outline for outline in old if outline[0] not in ids and outline[0] in near_old]
    return _model(dims, ids, packed, former[: min(count, _REMEMBERED)], next_id)


def _model(dims: int, ids: list[int], packed: bytes, former: list[Outline], next_id: int) -> Model:
    numbers = [next_id] + ids
    for outline in former:
        numbers += outline
    return Model(pack(">BB%dH" % len(numbers), len(ids), len(former), *numbers) + packed, dims)


def _outlines(model: Model) -> tuple[list[Outline], list[int]]:
    """And the ids of the classes that hold under a sixteenth."""
    outlines, light = [], []
    for class_id, weight, mean, triangle in model.factors():
        if weight < model.weight >> 4:
            light.append(class_id)
        outline = [class_id] + [x >> 6 for x in mean]
        for i in range(model.dims):
            variance = sum(times(x, x) for x in triangle[i * (i + 1) // 2 :][: i + 1])
            outline.append(root(min(variance, ONE - 1)) >> 13)
        outlines.append(tuple(outline))
    return outlines, light


def _compare(a: Outline, b: Outline) -> tuple[int, int]:
    """The squared gap in joint deviations, and about four times the Bhattacharyya distance."""
    dims = len(a) // 2
    gap = shape = 0
    for axis in range(1, dims + 1):
        first, second = a[axis + dims] + 1, b[axis + dims] + 1
        joint = first * first + second * second
        gap += ((a[axis] - b[axis]) ** 2 << 16) // joint
        shape += log2((joint << 7) // (first * second)) - (8 << 16)
    return gap, gap + shape * 7 // 5


def _apart(a: Outline, b: Outline) -> int:
    return sum((a[axis] - b[axis]) ** 2 for axis in range(1, len(a) // 2 + 1))


def _rank(outline: Outline) -> int:
    """Deviations count a little, to tell apart classes with one centre."""
    dims = len(outline) // 2
    return sum(_DIRECTION[i] * (7 * outline[1 + i] + outline[1 + dims + i]) for i in range(dims))
