"""Under diffuse, the model that settles which of several equally good answers all motes give.

Pools converge, but where classes overlap many models fit them alike, and the least difference
tips a search towards another. A few rounds of EM from one start have no such tipping point. So a
mote's model is the guide, refined on the mote's own pool. A mote whose own search fits clearly
better makes that the next guide. Each is better than the last once pools are alike, so one stays.

Guides spread as the funnel's models do. A stamp is the epoch, the guide's number in it, and a hash.
"""

from __future__ import annotations

from collections.abc import Generator
from hashlib import sha256

from motewise.base.kernel import const
from motewise.mixture.model import Model
from motewise.mixture.pool import Pool
from motewise.site import NO_STAMP, Site

_LAST_NUMBER = const(0x3FFF)


class Guide(Site):
    def enter(self, epoch: bytes) -> None:
        """The last guide goes on, so that a steady site needs no new one."""
        self.floor = epoch
        self.stamp = NO_STAMP
        if self.model:
            self.stamp = self._stamp(self.model, 0)

    def propose(self, model: Model) -> None:
        number = int.from_bytes(self.stamp[8:10], "big")
        self._adopt(self._stamp(model, min(number + 1, _LAST_NUMBER)), model, 0)

    def _stamp(self, model: Model, number: int) -> bytes:
        return self.floor + number.to_bytes(2, "big") + sha256(model.data).digest()[:2]

    def _adopt(self, stamp: bytes, model: Model, age_s: int) -> None:
        self.model = model
        self.stamp = stamp
        self.made_ms = self._station.clock.uptime_ms
        for listener in self.listeners:
            listener(model)

    def read_out(
        self, pool: Pool, named_by: Model | None
    ) -> Generator[None, None, tuple[Model | None, bool]]:
        """The pool's model, and whether that should be the next guide."""
        from motewise.mixture.readout.search import follow

        end, count, k = pool.end, pool.count, pool.config.classes
        own = yield from pool.read_out(named_by)
        # Only the built-in read-out searches, and only among more components than classes.
        if not own or type(pool) is not Pool or not 1 < k < count:
            return own, False
        guide = self.model
        classes = (yield from follow(pool.spare, end, k, own, guide)) if guide else None
        if not guide or not classes:
            return own, True
        ids = guide.data[: -len(guide.packed)]
        return Model(ids + pool.as_bytes(classes, own.weight), own.dims), False
