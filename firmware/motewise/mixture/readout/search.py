"""The search for the k classes that fit a pool's components best.

Greedy merging gives a start and EM refines it. EM cannot move a class across a gap, so the worst-
fitting components are then each tried as a class in place of another. A trial stands if it fits
better, and they end early if no class can be spared. Nor can a class shed the strays that it has
widened to hold, so each is also tried from a narrower start. Last, the previous model is refined
too, and stands unless it fits clearly worse: on steady data, two nearly equal answers must not take
turns.

Likelihood alone would spend a class on one value of a coarse sensor, or on a lone reading, since
a spike is as likely as the floor is low. So candidates are compared mostly with their classes
blurred by 1/32 of the site's deviation, where a spike must have real weight to pay.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator
from typing import TypeAlias

from motewise.base.arithmetic import BIAS, log2
from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.birch.feature import DIMS
from motewise.mixture.model import Model
from motewise.mixture.moments import GAUSSIAN, LIMIT, NOTES, SCRATCH, STRIDE, merge
from motewise.mixture.packing import unpack
from motewise.mixture.readout.em import MISFIT, NO_FIT, begin_round, share_out
from motewise.mixture.readout.greedy import STEP_WORK
from motewise.mixture.rows import reduce

Fit: TypeAlias = "tuple[int, array[int]]"  # the misfit, and the classes' rows

_TRIALS = const(16)
_PATIENCE = const(6)  # hopeless trials in a row, or two for each class
_NARROWED = const(8)  # classes at most, since a round takes longer with each
_TRIAL_ROUNDS = const(10)
_ROUNDS = const(40)
# Gains in misfit; 65536 is 0.69 nat a reading.
_SETTLED = const(48)
_BETTER = const(200)
_WORTH_A_CHANGE = const(2000)
_HOPELESS = const(32768)


@seldom
def improve(
    words: array[int], end: int, k: int, start: array[int], previous: Model | None
) -> Generator[None, None, array[int]]:
    """The classes' rows, from what greedy.py leaves."""
    return Search(words, end, k).run(start, previous)


@seldom
def follow(words: array[int], end: int, k: int, start: array[int]) -> Generator[None, None, Fit]:
    """A candidate's misfit, and its rows after one round; those that got no weight are kept."""
    search = Search(words, end, k)
    misfit, _ = yield from search.candidate(start, 1)
    yield from search._refine(start, 1)
    return misfit, words[search.sums : search.sums + len(start)]


class Search:
    """Its rows are a copy of the components, then k classes, then the sums of as many."""

    def __init__(self, words: array[int], end: int, k: int) -> None:
        self.k = k
        self.stride = stride = words[STRIDE]
        self.first = SCRATCH + stride
        self.classes = end
        self.sums = end + k * stride
        self.words = words
        self.weight = sum([words[row] for row in range(self.first, end, stride)])
        self.work = STEP_WORK
        self.known: list[int] = []  # the misfits that candidates have ended on
        self.blur: list[tuple[int, int]] = []  # a variance's place in a row, and what to add
        words[self.sums] = 0
        for row in range(self.first, end, stride):
            merge(words, self.sums, self.sums, row, words[row])
        for axis in range(words[DIMS]):
            at = 1 + words[DIMS] + axis * (axis + 3) // 2
            self.blur.append((at, (words[self.sums + at] - BIAS) >> 10))

    def run(self, start: array[int], previous: Model | None) -> Generator[None, None, array[int]]:
        words, stride = self.words, self.stride
        count = (self.classes - self.first) // stride
        best = yield from self.candidate(start, _ROUNDS)

        tried: list[int] = []
        ranked = self._by_misfit(tried)
        hope = -1  # the last trial that gained, or showed that a class can be spared
        for trial in range(min(count, _TRIALS)):
            if trial > hope + max(2 * self.k, _PATIENCE):
                break
            row = ranked.pop()
            tried.append(row)
            yield
            start = self._one_less(best[1], trial) + words[row : row + stride]
            fit = yield from self.candidate(start, _TRIAL_ROUNDS, best[0])
            if fit[0] < best[0] - _BETTER:
                fit = yield from self.candidate(fit[1], _ROUNDS)
            if fit[0] < best[0] - _BETTER:
                best, hope = fit, trial
                ranked = self._by_misfit(tried)
            elif not trial & 1 and fit[0] < best[0] + _HOPELESS:
                hope = trial

        for row in range(0, min(self.k, _NARROWED) * stride if words[GAUSSIAN] else 0, stride):
            start = self._narrowed(best[1], row)
            fit = yield from self.candidate(start, 2 * _TRIAL_ROUNDS, best[0])
            if fit[0] < best[0] - _BETTER:
                best = fit

        if previous and previous.data[0] == self.k:
            kept = yield from self.candidate(self.rows_of(previous), _ROUNDS)
            if kept[0] < best[0] + _WORTH_A_CHANGE and len(kept[1]) >= len(best[1]):
                best = kept
        return best[1]

    def rows_of(self, model: Model) -> array[int]:
        return self.words[self.sums : unpack(model.packed, model.data[0], self.words, self.sums)]

    def candidate(
        self, start: array[int], rounds: int, rival: int = NO_FIT
    ) -> Generator[None, None, Fit]:
        """A trial that cannot beat its `rival` is cut short."""
        sharp, classes = yield from self._refine(start, rounds, rival)
        if rival < NO_FIT and (sharp in self.known or sharp > rival + _WORTH_A_CHANGE):
            return max(sharp, rival), classes
        self.known.append(sharp)
        blurred = classes[:]
        for row in range(0, len(classes), self.stride):
            for at, blur in self.blur:
                blurred[row + at] = min(classes[row + at] + blur, BIAS + LIMIT)
        misfit, _ = yield from self._refine(blurred, 1)
        return (3 * misfit + sharp) >> 2, classes

    def _refine(
        self, classes: array[int], rounds: int, rival: int = NO_FIT
    ) -> Generator[None, None, Fit]:
        words, stride, sums = self.words, self.stride, self.sums
        size = len(classes)
        words[sums : sums + size] = classes
        span = max(1, STEP_WORK // size) * stride
        last = NO_FIT
        for done in range(1, rounds + 1):
            end = begin_round(words, self.classes, sums, sums + size)
            size = end - self.classes
            misfit = 0
            for row in range(self.first, self.classes, span):
                stop = min(row + span, self.classes)
                if self._tired((stop - row) // stride * size):
                    yield
                misfit += share_out(words, row, stop, self.classes, end, sums)
            misfit = (misfit << 30) // self.weight
            if not words[GAUSSIAN]:
                misfit = log2(misfit + 1)
            if misfit > last - _SETTLED or (rival < NO_FIT and misfit in self.known):
                break
            # Twice this round's pace would not bring it near, though EM can linger at first.
            if done > 2 and misfit - 2 * (last - misfit) * (rounds - done) > rival + _HOPELESS:
                break
            last = misfit
        found = words[:0]
        for row in range(sums, sums + size, stride):
            if words[row]:
                found += words[row : row + stride]
        return misfit, found

    def _by_misfit(self, tried: list[int]) -> list[int]:
        """The untried components, the one that the last round fitted worst at the end."""
        words, stride = self.words, self.stride
        rows = [row for row in range(self.first, self.classes, stride) if row not in tried]
        return sorted(rows, key=lambda row: (words[row] * words[row + stride - MISFIT], row))

    def _one_less(self, classes: array[int], trial: int) -> array[int]:
        """Room for a class. Even trials merge the cheapest pair; odd ones drop each in turn."""
        words, stride, sums = self.words, self.stride, self.sums
        if trial & 1 and len(classes) == self.k * stride:
            gone = (trial >> 1) % self.k * stride
            return classes[:gone] + classes[gone + stride :]
        end = sums + len(classes)
        words[sums:end] = classes
        self.work = STEP_WORK
        return words[sums : reduce(words, sums, end, sums + (self.k - 1) * stride)]

    def _narrowed(self, classes: array[int], row: int) -> array[int]:
        """With a quarter of the deviations in the class at `row`, if there is one."""
        start = classes[:]
        if row < len(start):
            for at in range(row + 1 + self.words[DIMS], row + self.stride - NOTES):
                start[at] = BIAS + ((start[at] - BIAS) >> 4)
            for at, _ in self.blur:
                start[row + at] += self.words[DIMS]  # rounding must leave it positive definite
        return start

    def _tired(self, work: int) -> bool:
        """Whether to yield before this much more work."""
        tired = self.work + work > STEP_WORK
        self.work = work if tired else self.work + work
        return tired
