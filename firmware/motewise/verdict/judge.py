"""Says what each reading means, and has the mote's tree learn those that it should."""

from __future__ import annotations

from array import array
from collections.abc import Callable

from motewise.base.config import Config
from motewise.base.grid import MISSING
from motewise.base.kernel import const, shelf
from motewise.base.overlay import seldom
from motewise.base.saved import Piece, Saved
from motewise.birch.entries import Entries
from motewise.mixture.model import Model
from motewise.mixture.pool import quanta
from motewise.verdict.answers import accept_all, forget_all
from motewise.verdict.beginning import FEW
from motewise.verdict.causes import Cause
from motewise.verdict.checkpoints import pieces_of, take_up
from motewise.verdict.classes import site_table, usual
from motewise.verdict.decide import ASK_SITE, LEARN, decide
from motewise.verdict.faults import freeze, is_absurd
from motewise.verdict.gaussians import LABEL, class_in
from motewise.verdict.history import remember
from motewise.verdict.layout import *
from motewise.verdict.news import read_news, write_news
from motewise.verdict.settings import configure
from motewise.verdict.telling import best_predictors, cause_now, tell
from motewise.verdict.ticking import tick_all

VERDICTS = (
    "learning", "normal", "changed", "rare", "novel", "missing", "out_of_range", "frozen", "apart",
)  # fmt: skip

_LARGE_QUORUM = const(6)  # as a mote may hear only a corner of a large site


class Judge:
    """Call `observe` with each reading, and then `step` if it is `busy`.

    `causes` are those that are on, as they began, the gravest first. `on_change(event, cause)`
    hears of each beginning and end, and `on_news()` when the neighbours should be sent `news`.
    """

    _prepared = b"", 0, array("i", [0])  # a simulated fleet prepares each model once

    @seldom
    def __init__(self, config: Config, tree: Entries) -> None:
        dims = len(config.own)
        end = FIRST_CHANNEL + dims * CHANNEL_WORDS
        self.state = array("i", bytes(4 * (end + dims * dims * PAIR_WORDS)))
        self.diaries = shelf([array("i", bytes(4 * DIARY_WORDS)) for _ in range(dims)])
        self.point = array("i", [MISSING] * dims)
        self.causes: list[Cause] = []
        self.on_change: Callable[[int, Cause], object] | None = None
        self.on_news: Callable[[], object] | None = None
        self.config = config
        self.tree = tree
        self.site = array("i", [0])  # its classes, as a table of Gaussians
        self.found = array("i", bytes(4 * LABEL + 4))
        self.fits: array[int] | None = None  # of each hour, while the time of day is sought
        self.put_off = 0  # DUE_TICK while ticks must wait; each reading makes one due again
        self._credit = 0  # of frames: news that is early takes the place of the next
        configure(self.state, config)

    # The last reading

    @property
    def verdict(self) -> int:
        return self.state[VERDICT]

    @property
    def score(self) -> int:
        return self.state[SCORE]

    @property
    def alarm(self) -> int:
        return self.state[ALARM]

    @property
    def class_id(self) -> int:
        """-1 for none."""
        return class_in(self.found)

    @property
    def busy(self) -> int:
        return self.state[DUE]

    def describe(self, reason: int, axis: int) -> Cause:
        """As things stand now. For a limit, what was expected is the limit."""
        return cause_now(self.state, reason, axis)

    def predictors(self, axis: int) -> list[bytes]:
        """The ids of the neighbours that predict a feature best, at this time of day."""
        return best_predictors(self.diaries[axis])

    # Readings and time

    def observe(self, point: array[int], ticks_ms: int) -> None:
        """Judge a reading, and then learn it if it should be."""
        if self.state[DUE]:
            self.step()
        self.point = point
        task = decide(self.state, self.site, self.found, point, ticks_ms)
        if task & LEARN:
            self.tree.learn(point)
        if task > LEARN:
            self.follow_up(task)

    def follow_up(self, task: int) -> None:
        """What `decide` asks for besides learning."""
        if task == ASK_SITE:
            self._ask_site()
        else:
            self.tree.fade()

    def step(self) -> None:
        w = self.state
        due = w[DUE] & ~self.put_off
        if due & DUE_BEAT:
            remember(w)
        if due & DUE_TICK:
            tick_all(self)
            w[DUE] &= ~(DUE_BEAT | DUE_TICK)  # a restart must not repeat them if the telling fails
            self._credit = min(self._credit + 1, 1)
        if w[DUE] & DUE_TELLING:
            tell(self)
        w[DUE] = 0
        if due & (DUE_TICK | DUE_NEWS) and self._credit >= (0 if due & DUE_NEWS else 1):
            self._credit -= 1
            if self.on_news:
                self.on_news()

    # Answers to an alarm

    def accept(self) -> None:
        """What the mote reads now is normal too. Limits and failed readings stay alarms."""
        accept_all(self)

    def forget(self) -> None:
        """Drop the mote's history and summary, as after moving it. The site's model stays."""
        forget_all(self)

    # The site

    @seldom
    def adopt(self, model: Model) -> None:
        self.state[QUORUM] = min(
            max(model.weight // quanta(self.config) // 2 + 1, 3), _LARGE_QUORUM
        )
        if self.config.in_model:
            dims = self.config.dims
            if Judge._prepared[:2] != (model.data, dims):
                Judge._prepared = model.data, dims, site_table(model, dims)
            self.site = Judge._prepared[2]
            self._ask_site()

    def _ask_site(self) -> None:
        """A sensor that was stuck from the start has no history to differ from."""
        w, dims = self.state, self.config.dims
        for axis in range(dims):
            at = FIRST_CHANNEL + axis * CHANNEL_WORDS
            is_held = w[at + SEEN] >= FEW and w[at + MOVES] < 2
            if is_held and is_absurd(w, at, usual(self.site, dims, axis, w[at + LAST])):
                w[at + STUCK] = 1
                freeze(w, at)
                self.tree.clear()

    # The neighbours

    def news(self) -> bytes:
        return write_news(self)

    def hear(self, name: bytes, news: bytes, stamp: int, is_late: bool) -> bool:
        """Take a neighbour's `news`, and say whether it was new: its `stamp` must have risen.

        `is_late` says that our next tick is nearer than our last one.
        """
        return read_news(self, name, news, stamp, is_late)

    # Checkpoints

    def pieces(self) -> list[Piece]:
        """All that the judge knows but for the model and the tree, with no copy made."""
        return pieces_of(self)

    def restore(self, data: Saved, at: int, end: int) -> None:
        """Take up what `pieces` gave, in any version and for any features, as far as it applies."""
        take_up(self, data, at, end)

    def resume(self) -> None:
        """After `restore`: the ticks have gone on without a break, as through a deep sleep."""
        self.state[REBOOTED] = 0
