"""Data that a sweep makes for each run from its seed, with the measures that go with it."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

Points = NDArray[np.float64]


class _Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    points: int = Field(1000, ge=2, le=10_000_000)


class Outliers(_Recipe):
    """Points from N(0, I), and a share from N((0, delta), 0.1 I): Eyal, Keidar and Rom's test."""

    kind: Literal["outliers"]
    delta: float = 10
    share: float = Field(0.05, ge=0, lt=0.5)

    def make(self, seed: int) -> tuple[Points, Points]:
        """The points, and the mean that a perfect method would find."""
        rng = np.random.default_rng(seed)
        points = rng.normal(size=(self.points, 2))
        bad = round(self.share * self.points)
        points[:bad] = points[:bad] * math.sqrt(0.1) + (0, self.delta)
        return rng.permutation(points), points[bad:].mean(axis=0)

    def measure(self, points: Points, truth: Points, result: dict[str, Any]) -> dict[str, float]:
        if not result.get("robust_mean"):
            return {}
        return {
            "robust_error": math.dist(result["robust_mean"], truth),
            "plain_error": math.dist(points.mean(axis=0), truth),
        }


class Blobs(_Recipe):
    """Round clusters of deviation 1 on a square grid, `spacing` apart, in random order."""

    kind: Literal["blobs"]
    blobs: int = Field(9, ge=1, le=100_000)
    spacing: float = Field(10, gt=0)

    def make(self, seed: int) -> tuple[Points, Points]:
        """The points, and the clusters' centres."""
        rng = np.random.default_rng(seed)
        across = math.isqrt(self.blobs - 1) + 1
        centres = np.column_stack(np.divmod(np.arange(self.blobs), across)) * float(self.spacing)
        owners = rng.permutation(np.arange(self.points) % self.blobs)
        return centres[owners] + rng.normal(size=(self.points, 2)), centres

    def measure(self, points: Points, truth: Points, result: dict[str, Any]) -> dict[str, float]:
        return {}


recipe = TypeAdapter[Outliers | Blobs](
    Annotated[Outliers | Blobs, Field(discriminator="kind")]
).validate_python
