"""The search for the k classes that fit a pool's components best.

Greedy merging gives a start and EM refines it. EM cannot move a class across a gap, so the
worst-fitting components are then each tried as one class more, with the cheapest pair merged
after it. A trial stands if it fits better.
"""

from motewise.kernel import const
from motewise.mixture.em import begin_round, share_out
from motewise.mixture.fixed import bit_length, log2
from motewise.mixture.packing import unpack
from motewise.mixture.rows import Rows, reduce

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Generator

    from motewise.mixture.model import Model

    Fit = tuple[int, array[int]]  # the misfit, and the classes' rows

_STEP_WORK = const(1500)  # words of rows visited between yields: about 60 ms on a Pico
_SETTLED = const(48)  # in 1/65536 bits a reading: 0.0005 nat
_BETTER = const(200)
_WORTH_A_CHANGE = const(2000)  # 0.02 nat
TRIALS = 8
ROUNDS = 12


class Search:
    """Its rows are the components, then k + 1 classes, then the sums of as many."""

    def __init__(self, pool: Rows, weight: int, k: int, gaussian: bool) -> None:
        self.k = k
        self.gaussian = gaussian
        self.rows = rows = Rows(pool.dims, len(pool) + 2 * k + 2, gaussian, [0] * pool.dims)
        self.words = rows.words
        self.classes = rows.end = pool.end
        self.sums = pool.end + (k + 1) * rows.stride
        self.work = 0
        # Weights are scaled up to about 2**28, so that even one quantum can be shared.
        self.shift = max(0, 28 - bit_length(weight))
        self.weight = weight << self.shift
        self.components = pool.words[pool.first : pool.end]
        for row in range(0, len(self.components), rows.stride):
            self.components[row] <<= self.shift

    def run(self, previous: "Model | None") -> "Generator[None, None, array[int]]":
        rows, words, stride = self.rows, self.words, self.rows.stride
        first, end = rows.first, self.classes
        words[first:end] = self.components
        for count in range(len(rows), self.k - 1, -1):
            rows.reduce(count)
            yield
        start = words[first : rows.end]
        if rows.end == end:
            return start
        words[first:end] = self.components
        best = yield from self._refine(start, 40)

        tried: "list[int]" = []
        worst = self._worst(tried)
        for _ in range(min(TRIALS, len(self.components) // stride)):
            row = worst.pop()[1]
            tried.append(row)
            _, grown = yield from self._refine(best[1] + self.components[row : row + stride], 2)
            trial = yield from self._refine(self._prune(grown), ROUNDS)
            if trial[0] < best[0] - _BETTER:
                best = trial
                worst = self._worst(tried)
        best = yield from self._refine(best[1], 40)

        if previous:
            stop = unpack(previous.packed, len(previous.ids), words, self.sums)
            kept = yield from self._refine(words[self.sums : stop], 40)
            if kept[0] < best[0] + _WORTH_A_CHANGE and len(kept[1]) >= len(best[1]):
                best = kept
        return best[1]

    def _refine(self, classes: "array[int]", rounds: int) -> "Generator[None, None, Fit]":
        words, sums, stride = self.words, self.sums, self.rows.stride
        size = len(classes)
        words[sums : sums + size] = classes
        span = max(1, _STEP_WORK // size)
        last = 1 << 30
        for _ in range(rounds):
            end = begin_round(words, self.classes, sums, sums + size)
            size = end - self.classes
            misfit = 0
            for row in range(self.rows.first, self.classes, span * stride):
                stop = min(row + span * stride, self.classes)
                self.work += size * (stop - row) // stride
                if self.work > _STEP_WORK:
                    self.work = size * (stop - row) // stride
                    yield
                misfit += share_out(words, row, stop, self.classes, end, sums)
            misfit = (misfit << 28) // self.weight
            if not self.gaussian:
                misfit = log2(misfit + 1)
            if misfit > last - _SETTLED:
                break
            last = misfit
        found = words[:0]
        for row in range(sums, sums + size, stride):
            if words[row]:
                found += words[row : row + stride]
        return misfit, found

    def _prune(self, classes: "array[int]") -> "array[int]":
        words, sums = self.words, self.sums
        words[sums : sums + len(classes)] = classes
        goal = sums + self.k * self.rows.stride
        return words[sums : reduce(words, sums, sums + len(classes), goal)]

    def _worst(self, tried: "list[int]") -> "list[tuple[int, int]]":
        words, first, stride = self.words, self.rows.first, self.rows.stride
        ranked = []
        for row in range(first, self.classes, stride):
            if row - first not in tried:
                misfit = words[row + stride - 1]
                if self.gaussian:
                    misfit -= (words[row + stride - 3] >> 1) + (8 << 16)
                ranked.append((misfit * words[row], row - first))
        ranked.sort()
        return ranked
