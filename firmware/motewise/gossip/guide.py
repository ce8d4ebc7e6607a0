"""Under diffuse, the model that settles which of several equally good answers all motes give.

Pools converge, but where classes overlap many models fit them alike, and the least difference
tips a search towards another. Even a second round of EM can blow rounding up. So a mote's model is
the guide after one round on its own pool: an average of the components, whose weights only the
guide's bytes decide. Its own search becomes the next guide if that scores clearly better by the
same measure. A score cannot fall for ever, so one guide stays.

Guides spread as the funnel's models do. A stamp is the epoch, the guide's number in it, and a hash.
"""

from __future__ import annotations

from array import array
from collections.abc import Generator
from hashlib import sha256

from motewise.base.arithmetic import BIAS
from motewise.base.kernel import const
from motewise.mixture.model import Model
from motewise.mixture.moments import LIMIT
from motewise.mixture.packing import MAX_WEIGHT, unpack
from motewise.mixture.pool import Pool
from motewise.mixture.rows import apportion
from motewise.site import NO_STAMP, Site, stamp_weight
from motewise.wire.station import Station

_HASH_BITS = const(20)
_LAST_NUMBER = const(4095)
_CLEARLY = const(500)  # in misfit: 0.005 nat a reading
_LIGHT = const(MAX_WEIGHT >> 8)  # a class of so few quanta that the rounding of halves shakes it


class Guide(Site):
    def __init__(self, station: Station, pool: Pool) -> None:
        super().__init__(station)
        self._pool = pool
        self.searches = type(pool) is Pool  # a user's rule or summary only merges

    def enter(self, epoch: bytes) -> None:
        """The last guide goes on, so that a steady site needs no new one."""
        self.floor = epoch
        self.stamp = NO_STAMP
        if not self.searches:  # the motes that could replace it may have gone
            self.model = None
        if self.model:
            self.stamp = self._stamp(self.model, 0)

    def propose(self, model: Model) -> None:
        self._adopt(self._stamp(model, self._number() + 1), model, 0)

    def _number(self) -> int:
        return stamp_weight(self.stamp) >> _HASH_BITS

    def _stamp(self, model: Model, number: int) -> bytes:
        digest = int.from_bytes(sha256(model.data).digest()[:3], "big") >> 24 - _HASH_BITS
        return self.floor + (number << _HASH_BITS | digest).to_bytes(4, "big")

    def _adopt(self, stamp: bytes, model: Model, age_s: int) -> None:
        self.model = model
        self.stamp = stamp
        self.made_ms = self._station.clock.uptime_ms
        for listener in self.listeners:
            listener(model)

    def read_out(self, named_by: Model | None) -> Generator[None, None, tuple[Model | None, bool]]:
        """The pool's model, and whether that should be the next guide."""
        pool = self._pool
        end, weight, k = pool.end, pool.weight, pool.config.classes
        own = None
        if k == 1 or pool.count <= k or not (self.model or self.searches):
            return (yield from pool.read_out(named_by)), False
        # Either way, `pool.spare` is left with a copy of the components.
        if self.searches:
            own = yield from pool.read_out(named_by)
        else:
            from motewise.mixture.readout.greedy import merge_greedily

            yield from merge_greedily(pool.words, end, weight, k, pool.spare)
        guide = self.model
        if not guide:
            return own, True
        rival = (yield from self._refine(own, end))[0] if own else 0
        score, classes = yield from self._refine(guide, end)
        may_lead = own and guide is self.model and self._number() < _LAST_NUMBER
        if may_lead and score > rival + _CLEARLY:
            return own, True
        ids = guide.data[: -len(guide.packed)]
        return Model(ids + pool.as_bytes(classes, weight), guide.dims), False

    def _refine(self, model: Model, end: int) -> Generator[None, None, tuple[int, array[int]]]:
        """A model's score on the copy of the pool, and its classes after one round there."""
        from motewise.mixture.readout.search import follow

        pool = self._pool
        words, stride = pool.spare, pool.stride
        start = words[end : unpack(model.packed, model.data[0], words, end)]
        apportion(start, len(start), stride, MAX_WEIGHT)  # or a heavier model would score better
        # A flat class would be thinner than the packing's rounding, which would then decide.
        wider = start[:]
        for row in range(0, len(start), stride):
            for axis in range(model.dims):
                at = row + 1 + model.dims + axis * (axis + 3) // 2
                wider[at] = min(start[at] + ((start[at] - BIAS) >> 10), BIAS + LIMIT)
        score, classes = yield from follow(words, end, pool.config.classes, wider)
        for row in range(0, len(start), stride):
            if not classes[row]:
                score += 2 * _CLEARLY
            if not classes[row] or start[row] < _LIGHT:
                classes[row + 1 : row + stride] = start[row + 1 : row + stride]
        return score, classes
