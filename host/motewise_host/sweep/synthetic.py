"""Data that a sweep makes for each run from its seed, with the measures that go with it."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

Points = NDArray[np.float64]
Labels = NDArray[np.int64]

MAX_VALUES = 100_000_000


class _Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    points: int = Field(1000, ge=2, le=10_000_000)
    dims: int = Field(2, ge=1, le=2048)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.points * self.dims > MAX_VALUES:
            raise ValueError(f"points times dims must be at most {MAX_VALUES:,}")
        return self

    @property
    def names(self) -> list[str]:
        return (
            list("xyz"[: self.dims]) if self.dims <= 3 else [f"x{n + 1}" for n in range(self.dims)]
        )

    def write(self, points: Points, path: Path) -> None:
        np.savetxt(path, points, "%.6f", ",", header=",".join(self.names), comments="")

    def columns(self, points: Points, features: list[str]) -> Points:
        """Those that a run took as its features. Under other names, it took them all."""
        if not set(features) <= set(self.names):
            return points
        return points[:, [self.names.index(name) for name in features]]

    def measure(self, points: Points, labels: Labels, result: dict[str, Any]) -> dict[str, float]:
        return {}


class Outliers(_Recipe):
    """Points from N(0, I), and a share from N((0, delta), 0.1 I): Eyal, Keidar and Rom's test."""

    kind: Literal["outliers"]
    delta: float = 10
    share: float = Field(0.05, ge=0, lt=0.5)

    def make(self, seed: int) -> tuple[Points, Labels]:
        """The points, and a 1 for each outlier. `delta` is along the last axis."""
        rng = np.random.default_rng(seed)
        points = rng.normal(size=(self.points, self.dims))
        bad = round(self.share * self.points)
        points[:bad] *= math.sqrt(0.1)
        points[:bad, -1] += self.delta
        order = rng.permutation(self.points)
        return points[order], (order < bad).astype(np.int64)

    def measure(self, points: Points, labels: Labels, result: dict[str, Any]) -> dict[str, float]:
        if not result.get("robust_mean"):
            return {}
        truth = points[labels == 0].mean(axis=0)
        return {
            "robust_error": math.dist(result["robust_mean"], truth),
            "plain_error": math.dist(points.mean(axis=0), truth),
        }


class Blobs(_Recipe):
    """Round clusters of deviation 1 on a cubic grid, `spacing` apart."""

    kind: Literal["blobs"]
    blobs: int = Field(9, ge=1, le=100_000)
    spacing: float = Field(10, gt=0)
    order: Literal["random", "clusters", "sorted"] = "random"

    def make(self, seed: int) -> tuple[Points, Labels]:
        """The points, and each one's blob. A seed gives the same points in every order."""
        rng = np.random.default_rng(seed)
        across = next(n for n in range(1, self.blobs + 1) if n**self.dims >= self.blobs)
        labels = rng.permutation(np.arange(self.points) % self.blobs)
        points, rest = rng.normal(size=(self.points, self.dims)), labels
        for axis in reversed(range(self.dims)):
            rest, place = np.divmod(rest, across)
            points[:, axis] += place * float(self.spacing)
        if self.order == "random":
            return points, labels
        order = np.argsort(labels if self.order == "clusters" else points[:, 0], kind="stable")
        return points[order], labels[order]


recipe = TypeAdapter[Outliers | Blobs](
    Annotated[Outliers | Blobs, Field(discriminator="kind")]
).validate_python
