"""The site's model, made ready for judging readings."""

from array import array

from motewise.kernel import const
from motewise.mixture.fixed import log2
from motewise.verdict.gaussian import BIAS, distance, fit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from motewise.mixture.model import Model

_FLOOR = const(16)  # a thousandth of the range
_RARE = const(25)  # shares are in 256ths: this is a tenth
_NOWHERE = const(0x3FFFFFFF)


class Site:
    """After `place`, `class_id` and `rare` describe the likeliest class that holds the point."""

    def __init__(self, model: "Model", dims: int) -> None:
        self.data = model.data
        self.dims = dims
        self.class_id = -1
        self.rare = False
        self.work = array("i", [_FLOOR] * dims)
        self.classes = []
        for class_id, weight, mean, covariance in model.classes():
            moments = array("i", mean + [value + BIAS for value in covariance])
            shape = array("i", moments)
            fit(shape, moments, self.work, dims)
            bits = -log2(weight)
            for axis in range(dims):
                bits += log2(shape[axis] * (shape[dims + axis * (axis + 3) // 2] - 0x4000))
            # 2 ln(volume / weight), times 256: the rest of the negative log-likelihood.
            penalty = bits // 185
            self.classes.append((shape, moments, penalty, class_id, weight * 256 // model.weight))

    def place(self, point: "array[int]", limit: int) -> int:
        """The distance to the nearest class. A class holds the points within `limit` of it."""
        nearest = best = _NOWHERE
        self.class_id = -1
        for shape, moments, penalty, class_id, share in self.classes:
            gap = distance(shape, moments, point, self.work, self.dims)
            if gap < nearest:
                nearest = gap
            if gap < limit:
                penalty += gap * gap >> 8
                if penalty < best:
                    best = penalty
                    self.class_id = class_id
                    self.rare = share < _RARE
        return nearest

    def usual(self, axis: int, reading: int) -> int:
        """The nearest mean on this axis, if much of the site varies on it; else `reading`.

        Classes that do not vary are left out: a stuck sensor may have made them.
        """
        varied = 0
        nearest = -_NOWHERE >> 1
        for shape, moments, _, _, share in self.classes:
            if shape[axis] > _FLOOR + 2:
                varied += share
                mean = moments[axis] >> 8
                if abs(mean - reading) < 6 * shape[axis]:
                    return reading
                if abs(mean - reading) < abs(nearest - reading):
                    nearest = mean
        return nearest if varied > 112 else reading
