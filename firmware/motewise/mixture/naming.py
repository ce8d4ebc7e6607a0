"""Class ids that last from one model to the next.

Classes are compared by outline: (id, mean by axis, deviation by axis), in quarter grid steps.
A class takes the id of the likeliest old one that it overlaps, or that has moved only a little
of the way to any other. A model remembers the outlines of the last few classes that vanished.
"""

from motewise.kernel import const
from motewise.mixture.fixed import log2, root, times
from motewise.mixture.model import Model

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from motewise.mixture.model import Outline

_REMEMBERED = const(4)
_OVERLAP = const(8 << 16)  # two equal classes four deviations apart
_ABSENCE = const(2 << 16)  # a present class is preferred to a former one that is this much closer
# New classes are numbered along this direction. Its slopes are far from any simple ratio, so
# that classes in a row, a square or a diagonal do not tie.
_DIRECTION = (1000, 607, 373, 229, 139, 83, 53, 31)


def name_classes(
    packed: bytes, count: int, dims: int, previous: "Model | None"
) -> "Generator[None, None, Model]":
    """The model of these packed classes."""
    new = _outlines(Model.build(dims, list(range(count)), packed, [], 0))
    old = _outlines(previous) if previous else []
    present = len(old)
    old += previous.former() if previous else []

    pairs = []
    for index, before in enumerate(old):
        yield
        others = [_apart(before, other) for other in old[:present] if other is not before]
        for now in new:
            gap, unlikeness = _compare(before, now)
            if index >= present:
                if gap < _OVERLAP:
                    pairs.append((unlikeness + _ABSENCE, now[0], before[0]))
            elif gap < _OVERLAP or not others or 9 * _apart(before, now) < min(others):
                pairs.append((unlikeness, now[0], before[0]))
    ids = [-1] * count
    for _, index, class_id in sorted(pairs):
        if ids[index] < 0 and class_id not in ids:
            ids[index] = class_id

    next_id = previous.next_id if previous else 0
    taken = [outline[0] for outline in old]
    for _, index in sorted((_rank(now), now[0]) for now in new if ids[now[0]] < 0):
        while next_id in taken:  # only once the 16 bits have wrapped
            next_id = (next_id + 1) & 0xFFFF
        ids[index] = next_id
        next_id = (next_id + 1) & 0xFFFF
    former = [outline for outline in old if outline[0] not in ids]
    return Model.build(dims, ids, packed, former[: min(count, _REMEMBERED)], next_id)


def _outlines(model: Model) -> "list[Outline]":
    outlines = []
    for class_id, _, mean, triangle in model.factors():
        outline = [class_id] + [x >> 6 for x in mean]
        for i in range(model.dims):
            variance = sum(times(x, x) for x in triangle[i * (i + 1) // 2 :][: i + 1])
            outline.append(root(min(max(variance, 1), (1 << 28) - 1)) >> 13)
        outlines.append(tuple(outline))
    return outlines


def _compare(a: "Outline", b: "Outline") -> "tuple[int, int]":
    """The squared gap in joint deviations, and about four times the Bhattacharyya distance."""
    dims = len(a) // 2
    gap = shape = 0
    for axis in range(1, dims + 1):
        first, second = a[axis + dims] + 1, b[axis + dims] + 1
        joint = first * first + second * second
        gap += ((a[axis] - b[axis]) ** 2 << 16) // joint
        shape += log2((joint << 7) // (first * second)) - (8 << 16)
    return gap, gap + shape * 7 // 5


def _apart(a: "Outline", b: "Outline") -> int:
    return sum((a[axis] - b[axis]) ** 2 for axis in range(1, len(a) // 2 + 1))


def _rank(outline: "Outline") -> int:
    """Deviations count a little, to tell apart classes with one centre."""
    dims = len(outline) // 2
    return sum(_DIRECTION[i] * (7 * outline[1 + i] + outline[1 + dims + i]) for i in range(dims))
