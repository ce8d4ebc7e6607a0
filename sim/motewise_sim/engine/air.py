"""Who hears a frame: range, loss, interference, collisions and receive queues."""

from __future__ import annotations

from array import array
from typing import Any

from motewise.base.clock import TICKS_MASK
from motewise.base.kernel import const, micropython, ptr32
from motewise.wire.crowd import CROWD_WORDS, count_frame
from motewise.wire.station import Station

CERTAIN = const(32768)  # chances are out of this
DRAIN_MS = const(20)  # how often a mote empties its receive queue

# The state array is a header, then a row per mote.
_RNG = const(0)
_LOSS = const(1)
_BURST_MS = const(2)
_QUEUE = const(3)
_COLLIDE = const(4)
_REACHED = const(5)  # by the last frame
_HEADER = const(6)

_FIRST_LINK = const(0)  # this mote's hearers are links[first:end]
_END_LINK = const(1)
_SIDE = const(2)  # 0 while its radio is off; frames pass only between motes on one side
_PHASE = const(3)
_WINDOW = const(4)  # the drain period that _QUEUED counts in
_QUEUED = const(5)
_LAST_HEARD = const(6)
_SPELL_END = const(7)  # bursty loss: when this spell ends, and whether it is a deaf one
_DEAF = const(8)
_TICKS = const(9)  # the mote's, at time 0
_TAG = const(10)  # its address's first two bytes
_CROWD = const(11)
_ROW = const(_CROWD + CROWD_WORDS)

ANY_TAG = const(0xFFFF)  # as the address of everyone has

_TIME_MASK = const(0xFFFFFFF)


@micropython.viper
def _hearers(state: ptr32, links: ptr32, out: ptr32, sender: int, now: int, airtime: int) -> int:
    # A link is the hearer << 12 | its chance of delivery in 2048ths. Times are below 2**28, and
    # the generator (rng.py's) stays below 2**30.
    own = _HEADER + sender * _ROW
    side = state[own + _SIDE]
    loss = state[_LOSS]
    burst = state[_BURST_MS]
    rng = state[_RNG]
    count = 0
    for link in range(state[own + _FIRST_LINK], state[own + _END_LINK]):
        hearer = links[link] >> 12
        row = _HEADER + hearer * _ROW
        if hearer == sender or state[row + _SIDE] != side or not side:
            continue
        chance = (links[link] & 0xFFF) << 4
        if burst:
            if (state[row + _SPELL_END] - now) & _TIME_MASK > 2 * burst:
                rng = (rng & 0x7FFF) * 32730 + (rng >> 15)
                state[row + _DEAF] = int((rng & 0x7FFF) < loss)
                rng = (rng & 0x7FFF) * 32730 + (rng >> 15)
                state[row + _SPELL_END] = (now + ((rng & 0x7FFF) * burst >> 14)) & _TIME_MASK
            if state[row + _DEAF]:
                continue
        else:
            chance = chance * (CERTAIN - loss) >> 15
        if chance < CERTAIN:
            rng = (rng & 0x7FFF) * 32730 + (rng >> 15)
            if (rng & 0x7FFF) >= chance:
                continue
        if state[_COLLIDE]:  # of frames that overlap, a receiver keeps the first
            gap = (now - state[row + _LAST_HEARD]) & _TIME_MASK
            state[row + _LAST_HEARD] = now
            if gap < airtime:
                continue
        window = (now + state[row + _PHASE]) // DRAIN_MS
        if window != state[row + _WINDOW]:
            state[row + _WINDOW] = window
            state[row + _QUEUED] = 0
        if state[row + _QUEUED] < state[_QUEUE]:
            state[row + _QUEUED] = state[row + _QUEUED] + 1
            out[count] = hearer
            count += 1
    state[_RNG] = rng
    return count


@micropython.viper
def _concerned(
    air: object, links: object, heard: object, sender: int, now: int, airtime: int, tag: int
) -> int:
    state = ptr32(air)
    out = ptr32(heard)
    reached = int(_hearers(air, links, heard, sender, now & _TIME_MASK, airtime))
    state[_REACHED] = reached
    count = 0
    for place in range(reached):
        row = _HEADER + out[place] * _ROW
        count_frame(air, row + _CROWD, ((now + state[row + _TICKS]) & TICKS_MASK) >> 8)
        if tag == ANY_TAG or tag == state[row + _TAG]:
            out[count] = out[place]
            count += 1
    return count


class Air:
    """`spans` holds each mote's first and end index into `links`."""

    def __init__(
        self, spans: array[int], links: array[int], radio: dict[str, Any], seed: int
    ) -> None:
        self.size = len(spans) // 2
        self.links = links
        self.heard = array("i", bytes(4 * self.size))
        self._state = array("i", bytes(4 * (_HEADER + _ROW * self.size)))
        self._state[_RNG] = seed
        self.configure(radio)
        for mote in range(self.size):
            row = _HEADER + mote * _ROW
            self._state[row + _FIRST_LINK] = spans[2 * mote]
            self._state[row + _END_LINK] = spans[2 * mote + 1]
            self._state[row + _PHASE] = self.phase(mote)

    def configure(self, radio: dict[str, Any]) -> None:
        self._state[_LOSS] = radio.get("loss", 0)
        self._state[_BURST_MS] = radio.get("burst_ms", 0)
        self._state[_QUEUE] = radio.get("queue", 4)
        self._state[_COLLIDE] = radio.get("collisions", 0)

    @staticmethod
    def phase(mote: int) -> int:
        return mote * 7 % DRAIN_MS

    def place(self, mote: int, side: int) -> None:
        self._state[_HEADER + mote * _ROW + _SIDE] = side

    def fit_to(self, mote: int, station: Station, ticks_at_0: int) -> None:
        """Keep the count of the crowd for a station that has just booted."""
        state, row = self._state, _HEADER + mote * _ROW
        state[row + _TICKS] = ticks_at_0
        state[row + _TAG] = station.address[0] << 8 | station.address[1]
        state[row + _CROWD : row + _ROW] = station.crowd
        station.crowd, station.crowd_at = state, row + _CROWD

    def concerned(self, sender: int, now_ms: int, airtime_ms: int, tag: int) -> tuple[int, Any]:
        """Count a frame for all its hearers. Returns how many they are, and those with the tag."""
        state, heard = self._state, self.heard
        count = _concerned(state, self.links, heard, sender, now_ms & TICKS_MASK, airtime_ms, tag)
        return state[_REACHED], heard[:count]

    def hearers(self, sender: int, now_ms: int, airtime_ms: int) -> array[int]:
        now_ms &= _TIME_MASK
        return self.heard[
            : _hearers(self._state, self.links, self.heard, sender, now_ms, airtime_ms)
        ]

    def neighbours(self, mote: int) -> list[int]:
        row = _HEADER + mote * _ROW
        span = self.links[self._state[row + _FIRST_LINK] : self._state[row + _END_LINK]]
        return [link >> 12 for link in span]
