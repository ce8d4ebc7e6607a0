"""Gives a mote's news to the judges of all who hear it, in one call of a kernel.

It stands in for `News._on_news`, with a copy of the few numbers that each mote dates news by.
No roster notes the sender: a replay reads none.
"""

from __future__ import annotations

from array import array
from struct import unpack_from

from motewise.base.clock import ROUND, TICKS_MASK
from motewise.base.config import MAX_FEATURES, Config
from motewise.base.kernel import const, routine, shelf
from motewise.gossip.epochs import LABEL_BYTES, is_about
from motewise.verdict.news import take_news
from motewise.wire.kinds import NEWS

from .world import World

# Each mote's arrays on the shelf,
_STATE = const(0)
_KEYS = const(1)
_FIRST_DIARY = const(2)
_ARRAYS = const(_FIRST_DIARY + MAX_FEATURES)
# and its words
_BOOTED_MS = const(0)
_ROUND_MS = const(1)
_MIDWAY_MS = const(2)
_EPOCHS = const(3)  # the current one and its birth, and the same of the one before
_WORDS = const(7)

_BODY = const(1 + LABEL_BYTES + 4)  # where the judge's news begins


@routine
def _hear(
    w: array[int],
    arrays: list[array[int]],
    visited_ms: array[int],
    hearers: array[int],
    now_ms: int,
    epoch: int,
    age: int,
    name: int,
    news: bytes,
) -> None:
    for place in range(len(hearers)):
        index = hearers[place]
        own, first = index * _WORDS, index * _ARRAYS
        visited_ms[index] = now_ms
        uptime_ms, round_ms = now_ms - w[own + _BOOTED_MS], w[own + _ROUND_MS]
        for at in range(own + _EPOCHS, own + _WORDS, 2):
            born = w[at + 1]
            if w[at] == epoch != 0 and is_about(born, age, uptime_ms * ROUND // round_ms, round_ms):
                state, keys = arrays[first + _STATE], arrays[first + _KEYS]
                stamp, is_late = (born + age) & TICKS_MASK, uptime_ms > w[own + _MIDWAY_MS]
                diary = first + _FIRST_DIARY
                take_news(state, arrays, diary, keys, name, news, stamp, is_late, False)
                break


class Hearing:
    @staticmethod
    def suits(config: Config, leaves: list[int]) -> bool:
        """Motes keep news for their leaves, and under diffuse find partners by it."""
        return config.schedule == "funnel" and not leaves

    def __init__(self, world: World) -> None:
        self._world = world
        self._arrays = shelf([array("i")] * (_ARRAYS * world.size))
        self._words = array("q", bytes(8 * _WORDS * world.size))
        world.shortcuts[NEWS] = self._on_news

    def seat(self, index: int) -> None:
        """Follow a mote that has just booted."""
        w, own, mote = self._words, index * _WORDS, self._world.motes[index]
        judge, epochs, news = mote.judge(), mote.member.epochs, mote.member.news
        for place, each in enumerate(
            [judge.state, array("i", mote.config.own_keys)] + judge.diaries
        ):
            self._arrays[index * _ARRAYS + place] = each
        w[own + _BOOTED_MS] = self._world.booted_ms[index]
        w[own + _ROUND_MS] = mote.config.round_ms
        w[own + _MIDWAY_MS] = news.midway_ms()

        def on_epoch() -> None:
            at = own + _EPOCHS
            for epoch, born in (epochs.current, epochs.born), epochs.before:
                w[at], w[at + 1] = int.from_bytes(epoch, "big"), born
                at += 2

        def speak() -> None:
            news.speak()
            w[own + _MIDWAY_MS] = news.midway_ms()

        on_epoch()
        epochs.listeners.append(on_epoch)
        judge.on_news = speak

    def _on_news(self, message: bytes, hearers: array[int]) -> None:
        epoch, age, name = unpack_from(">qIi", message, 1)
        visited_ms, now_ms, news = self._world.visited_ms, self._world.now, message[_BODY:]
        _hear(self._words, self._arrays, visited_ms, hearers, now_ms, epoch, age, name, news)
