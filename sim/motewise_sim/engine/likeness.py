"""How far apart models are, in their classes' shares, means and spreads.

A gap is in millionths: of all weight for a share, and of the site's deviation along a feature for
a mean or a deviation. The arithmetic is whole, so that both runtimes stop at the same round.
"""

from __future__ import annotations

from motewise.base.arithmetic import ONE, root
from motewise.mixture.model import Model

WHOLE = 1000000
_LEAST_SCALE = 128 << 8  # 128 grid steps: rounding alone must not part a feature that hardly varies


def _deviation(variance: int) -> int:
    """In 256ths of a step, as means are."""
    return root(min(variance, ONE - 1)) >> 6


class Yardstick:
    """Measures models by the site's deviations and the order of the classes in one of them."""

    def __init__(self, model: Model) -> None:
        classes = model.classes()
        self._scales = []
        for axis in range(model.dims):
            centre = sum([weight * mean[axis] for _, weight, mean, _ in classes]) // model.weight
            squares = [
                weight * (((mean[axis] - centre) ** 2 >> 16) + triangle[axis * (axis + 3) // 2])
                for _, weight, mean, triangle in classes
            ]
            self._scales.append(max(_deviation(sum(squares) // model.weight), _LEAST_SCALE))
        self._anchors = self._profiles(model)

    def _profiles(self, model: Model) -> list[list[int]]:
        scales = self._scales
        profiles: list[list[int]] = []
        for _, weight, mean, triangle in model.classes():
            profile = [weight * WHOLE // model.weight]
            for i, scale in enumerate(scales):
                line = triangle[i * (i + 1) // 2 :]
                profile += [mean[i] * WHOLE // scale, _deviation(line[i]) * WHOLE // scale]
                # Halved, since a deviation moves half as far as its variance.
                profile += [(line[j] << 15) * WHOLE // (scale * scales[j]) for j in range(i)]
            for twin in profiles:  # how equal classes divide their weight says nothing
                if twin[1:] == profile[1:]:
                    twin[0] += profile[0]
                    break
            else:
                profiles.append(profile)
        return profiles

    def place(self, model: Model | None) -> list[int] | None:
        """A model's figures, each class beside its likest. None if their numbers differ."""
        profiles = self._profiles(model) if model else []
        if len(profiles) != len(self._anchors):
            return None
        pairs = [
            (sum([abs(a - b) for a, b in zip(anchor, profile)]), at, index)
            for at, anchor in enumerate(self._anchors)
            for index, profile in enumerate(profiles)
        ]
        order = [-1] * len(profiles)
        for _, at, index in sorted(pairs):
            if order[at] < 0 and index not in order:
                order[at] = index
        return [figure for index in order for figure in profiles[index]]

    def gap(self, models: list[Model | None]) -> int:
        """The largest difference between two of the models in any figure, up to WHOLE."""
        distinct = {model.data if model else b"": model for model in models}
        places = [place for place in map(self.place, distinct.values()) if place]
        if len(places) < len(distinct):
            return WHOLE
        return min(max([max(column) - min(column) for column in zip(*places)]), WHOLE)


def disagreement(models: list[Model | None]) -> int:
    held = [model for model in models if model]
    return Yardstick(held[0]).gap(models) if held else 0


def errors(final: Model | None, samples: list[list[Model | None]]) -> list[int]:
    """For each sample of motes, the mean gap between their models and the final one."""
    if not final:
        return [WHOLE] * len(samples)
    yardstick = Yardstick(final)
    gaps = {b"": WHOLE}
    means = []
    for models in samples:
        for model in models:
            if model and model.data not in gaps:
                gaps[model.data] = yardstick.gap([final, model])
        means.append(sum([gaps[model.data if model else b""] for model in models]) // len(models))
    return means
