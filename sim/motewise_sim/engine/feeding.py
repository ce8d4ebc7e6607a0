"""Gives a log's readings to their motes, many in one call of a kernel.

The kernel does what `Judge.observe` would, and a step that has only a beat to do. It returns
whenever the network has an event, or a reading leaves more work than that.
"""

from __future__ import annotations

from array import array

from motewise.base.clock import ROUND, TICKS_MASK
from motewise.base.kernel import const, routine, shelf
from motewise.birch.entries import BUSY
from motewise.mixture.summary import Summary, learn_point
from motewise.verdict.causes import Cause
from motewise.verdict.decide import LEARN, NOTHING, decide
from motewise.verdict.gaussians import class_in
from motewise.verdict.history import remember
from motewise.verdict.layout import ALARM, DUE, DUE_BEAT, SCORE, VERDICT
from motewise.verdict.telling import cause_now

from .world import World

RESULT_WORDS = const(4)  # class, verdict, score, and the gravest cause
# That is 0 for no alarm, or from the lowest bits up: 1 + reason, axis, what is expected now.
AXIS_SHIFT = const(4)
EXPECTED_SHIFT = const(8)
NOT_JUDGED = const(-1)  # every word of the result, for a reading whose mote was down

# The shelf has the log's tables and the results,
_TABLES = ("points", "owners", "waits", "gaps")
_POINTS = const(0)
_OWNERS = const(1)
_WAITS = const(2)
_GAPS = const(3)
_RESULTS = const(4)
_FIRST_ARRAY = const(5)
# and then each mote's arrays.
_STATE = const(0)
_SITE = const(1)
_FOUND = const(2)
_POINT = const(3)
_TREE = const(4)
_WORK = const(5)
_ARRAYS = const(6)

# The words are a header,
_ROW = const(0)
_STAGE = const(1)  # that the row has reached
_COORDINATE = const(2)  # its first
_NOW = const(3)
_FED = const(4)  # the last row that the network has run for
_HEADER = const(5)
# and then these for each mote.
_IS_UP = const(0)
_WIDTH = const(1)
_TICKS = const(2)  # of its judge
_DRIFT = const(3)
_LAST_ROW = const(4)
_REASON = const(5)  # of its gravest cause
_AXIS = const(6)
_LEARNS = const(7)  # whether the kernel may,
_BEATS = const(8)  # and may take a step
_WORDS = const(9)

# Stages
_WAITING = const(0)
_JUDGING = const(1)
_NOTING = const(2)

# What the kernel asks for, if not a task of `decide` and a step
_RUN = const(-1)
_DONE = const(-2)


@routine
def _judge(w: array[int], arrays: list[array[int]], visited_ms: array[int], index: int) -> int:
    """Returns what is left of the task."""
    own, first = _HEADER + index * _WORDS, _FIRST_ARRAY + index * _ARRAYS
    state, point, tree = arrays[first + _STATE], arrays[first + _POINT], arrays[first + _TREE]
    for axis in range(w[own + _WIDTH]):
        point[axis] = arrays[_POINTS][w[_COORDINATE] + axis]
    gap = arrays[_GAPS][w[_ROW]]
    w[own + _TICKS] = (w[own + _TICKS] + gap + gap * w[own + _DRIFT] // 1000000) & TICKS_MASK
    w[own + _LAST_ROW] = w[_ROW]
    task = decide(state, arrays[first + _SITE], arrays[first + _FOUND], point, w[own + _TICKS])
    if task == LEARN and w[own + _LEARNS] and not tree[BUSY]:
        learn_point(tree, arrays[first + _WORK], point, 0)
        task = NOTHING
    if state[DUE] == DUE_BEAT and w[own + _BEATS] and not task and not tree[BUSY]:
        remember(state)
        state[DUE] = 0
        visited_ms[index] = w[_NOW]
    return task


@routine
def _note(w: array[int], arrays: list[array[int]], index: int) -> None:
    own, first = _HEADER + index * _WORDS, _FIRST_ARRAY + index * _ARRAYS
    state, results, at = arrays[first + _STATE], arrays[_RESULTS], w[_ROW] * RESULT_WORDS
    results[at] = class_in(arrays[first + _FOUND])
    results[at + 1] = state[VERDICT]
    results[at + 2] = state[SCORE]
    results[at + 3] = 0
    if state[ALARM]:
        reason, axis, _, expected, _, _ = cause_now(state, w[own + _REASON], w[own + _AXIS])
        results[at + 3] = 1 + reason | axis << AXIS_SHIFT | expected << EXPECTED_SHIFT


@routine
def _feed(
    w: array[int], arrays: list[array[int]], visited_ms: array[int], end: int, event_ms: int
) -> int:
    while w[_ROW] < end:
        index, wait = arrays[_OWNERS][w[_ROW]], arrays[_WAITS][w[_ROW]]
        own = _HEADER + index * _WORDS
        if w[_STAGE] == _WAITING and wait:
            w[_STAGE] = _JUDGING
            w[_FED] = w[_ROW]
            w[_NOW] += wait
            if w[_NOW] >= event_ms:
                return _RUN
        if w[own + _IS_UP]:
            if w[_STAGE] != _NOTING:
                w[_STAGE] = _NOTING
                task = _judge(w, arrays, visited_ms, index)
                if task or arrays[_FIRST_ARRAY + index * _ARRAYS + _STATE][DUE]:
                    return task
            _note(w, arrays, index)
        w[_STAGE] = _WAITING
        w[_ROW] += 1
        w[_COORDINATE] += w[own + _WIDTH]
    return _DONE


class Feeder:
    """Reading n goes to mote owners[n] once the network has run for waits[n] ms more, and is the
    next of `points`, as many as that mote's width. The network is paused at times, so a judge has
    its own clock, which goes on by gaps[n] ms.
    """

    def __init__(self, world: World, tables: dict[str, array[int]], widths: list[int]) -> None:
        self.results = array("i", b"\xff" * (4 * RESULT_WORDS * len(tables["owners"])))
        self._world = world
        self._owners = tables["owners"]
        log = [tables[name] for name in _TABLES] + [self.results]
        self._arrays = shelf(log + [array("i")] * (_ARRAYS * world.size))
        self._words = array("q", bytes(8 * (_HEADER + _WORDS * world.size)))
        for index, width in enumerate(widths):
            self._words[_HEADER + index * _WORDS + _WIDTH] = width

    @property
    def fed(self) -> int:
        return self._words[_FED]

    def last_row(self, index: int) -> int:
        return self._words[_HEADER + index * _WORDS + _LAST_ROW]

    def set_clocks(self) -> None:
        """Before the first reading."""
        self._words[_NOW] = self._world.now
        for index in range(self._world.size):
            self._words[_HEADER + index * _WORDS + _TICKS] = self._world.ticks(index)

    def seat(self, index: int) -> None:
        """Follow a mote that has just booted."""
        w, arrays, mote = self._words, self._arrays, self._world.motes[index]
        own, first = _HEADER + index * _WORDS, _FIRST_ARRAY + index * _ARRAYS
        judge, tell = mote.judge(), mote.judge().on_change
        w[own + _IS_UP] = 1
        w[own + _DRIFT] = drift = self._world.drifts[index]
        # A step sets the next wake again, which moves it unless the clock's rounding is exact.
        w[own + _BEATS] = int(not (drift or ROUND % mote.config.round_ms or mote.leaf))
        w[own + _LEARNS] = int(isinstance(mote.tree, Summary))
        if w[own + _LEARNS]:
            arrays[first + _WORK] = mote.tree.work
        arrays[first + _STATE] = judge.state
        arrays[first + _FOUND] = judge.found
        arrays[first + _POINT] = judge.point
        arrays[first + _TREE] = mote.tree.words

        def follow(_: object = None) -> None:
            arrays[first + _SITE] = judge.site
            if judge.causes:
                w[own + _REASON], w[own + _AXIS] = judge.causes[0][:2]

        def on_change(event: int, cause: Cause) -> None:
            follow()
            tell(event, cause)

        follow()
        mote.site.listeners.append(follow)
        judge.on_change = on_change

    def unseat(self, index: int) -> None:
        self._words[_HEADER + index * _WORDS + _IS_UP] = 0

    def feed_until(self, end: int) -> None:
        world, w, arrays = self._world, self._words, self._arrays
        while True:
            task = _feed(w, arrays, world.visited_ms, end, world.next_event_ms())
            if task == _RUN:
                world.run(w[_NOW])
                continue
            world.now = w[_NOW]
            if task == _DONE:
                return
            index = self._owners[w[_ROW]]
            judge = world.motes[index].judge()
            if task & LEARN:
                judge.tree.learn(judge.point)
            if task > LEARN:
                judge.follow_up(task)
            if judge.state[DUE]:
                world.serve(index)
