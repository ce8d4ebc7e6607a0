"""The built-in scenario: a field of motes, part of it in the shade, and some near a fire."""

import numpy as np
from numpy.typing import NDArray

FEATURES = ("temperature", "humidity")
MOTES = 200
_READINGS = 24

# Mean, standard deviations and correlation, in °C and % relative humidity
_SUN = (26.0, 45.0), (1.2, 3.0), -0.6
_SHADE = (18.0, 68.0), (0.8, 3.5), -0.4
_FIRE = (58.0, 16.0), (6.0, 2.5), -0.7


def readings(positions: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """Shaped (mote, reading, feature). 6% of the motes are at the fire and 34% in the shade."""
    rng = np.random.default_rng([seed, 3])
    size = len(positions)
    low, high = positions.min(axis=0), positions.max(axis=0)
    by_fire = np.argsort(((positions - low - 0.75 * (high - low)) ** 2).sum(axis=1), kind="stable")
    burning, rest = np.split(by_fire, [round(0.06 * size)])
    westward = rest[np.argsort(positions[rest, 0], kind="stable")]
    shaded, sunny = np.split(westward, [round(0.34 * size)])
    field = np.empty((size, _READINGS, len(FEATURES)))
    for motes, (mean, spread, correlation) in (sunny, _SUN), (shaded, _SHADE), (burning, _FIRE):
        covariance = np.outer(spread, spread) * [[1, correlation], [correlation, 1]]
        field[motes] = rng.multivariate_normal(
            mean, covariance, (len(motes), _READINGS), method="cholesky"
        )
    return field.round(2)
