"""The site's model, made ready for judging readings."""

from array import array

from motewise.kernel import const
from motewise.verdict.gaussian import BIAS, FARTHEST, distance, fit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from motewise.mixture.model import Model

_RARE_ONE_IN = const(10)
_FLOOR = const(16)  # a thousandth of the range


class Site:
    """After `place`, `class_id` and `rare` describe the likeliest class that holds the point."""

    def __init__(self, model: "Model", dims: int) -> None:
        self.data = model.data
        self.dims = dims
        self.class_id = -1
        self.rare = False
        self._work = array("i", [_FLOOR] * dims)
        self._classes = []
        for class_id, weight, mean, covariance in model.classes():
            moments = array("i", mean + [value + BIAS for value in covariance])
            shape = array("i", moments)
            fit(shape, moments, self._work, dims)
            volume = 1 << 30
            for axis in range(dims):
                volume *= shape[axis] * (shape[dims + axis * (axis + 3) // 2] - 0x4000)
            # 2 ln(volume / weight), times 256: the rest of a class's negative log-likelihood.
            penalty = 89 * len(bin((volume // weight) ** 4))
            self._classes.append((shape, moments, penalty, class_id, weight * 256 // model.weight))

    def place(self, point: "array[int]", limit: int) -> int:
        """The distance to the nearest class. A class holds the points within `limit` of it."""
        nearest = FARTHEST
        best = BIAS
        self.class_id = -1
        for shape, moments, penalty, class_id, share in self._classes:
            gap = distance(shape, moments, point, self._work, self.dims)
            if gap < nearest:
                nearest = gap
            if gap < limit and (gap * gap >> 8) + penalty < best:
                best = (gap * gap >> 8) + penalty
                self.class_id = class_id
                self.rare = share * _RARE_ONE_IN < 256
        return nearest

    def elsewhere(self, axis: int, reading: int) -> int:
        """Where most of the site reads, if it varies there and is far from `reading`; else -1."""
        varied = 0
        nearest = -BIAS
        for shape, moments, _, _, share in self._classes:
            if shape[axis] > _FLOOR + 1:
                varied += share
                mean = moments[axis] >> 8
                if abs(mean - reading) < 6 * shape[axis]:
                    return -1
                if abs(mean - reading) < abs(nearest - reading):
                    nearest = mean
        return nearest if varied > 112 else -1
