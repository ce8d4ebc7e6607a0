"""Takes each mote from what it reports to the goal. No I/O, and no clock.

A mote's update is staged and switched by itself, unless it *breaks* with the motes that lack it.
Those wait for one another, switch together, and are confirmed only when all are heard again.

A mote reads the stream in order, so nothing bulky may come between its switch and its confirmation.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from motewise.device.update.messages import CHUNK_BYTES, FAILED, ON_TRIAL, PROGRESS_CHUNKS, READY
from motewise_host.push.goal import Goal
from motewise_host.push.orders import Channel, Report
from motewise_host.push.stream import Stream
from motewise_sim.errors import JobError

# In rounds; those that end in _S are seconds, for what takes a board as long whatever its round.
ANSWER = 60  # for one more mote to be heard at all
ANSWER_S = 10
CALL = 15  # before a mote is asked again, and a tenth more for each of the fleet
LINGER_ALONE = 3  # from its order to a mote's switch, in which it passes the order on
LINGER_TOGETHER = 20
TRIAL = 120  # and one more for each of the fleet
TRIAL_S = 30
MAX_TRIES = 3  # at a mote that keeps restarting
BULK_BYTES = 8192  # more might take a good part of a trial to spread
_GOOD = ("updated", "current")
_NO_SECRET = "it lacks its secret from this fleet.key, and needs `motewise flash` once"
_NO_ROOM = "its flash has no room for this push; one with less to do may fit, or use `flash`"
_FULL = ("OSError: 28", "OSError: [Errno 28] ENOSPC")


@dataclass(eq=False)
class Track:
    name: str
    channel: Channel
    sleeps: bool
    doing: str = "not heard"
    outcome: str | None = None  # updated, current or failed
    why: str = ""
    report: Report | None = None
    held: int = 0  # chunks of the stream
    changes: list[str] = field(default_factory=list)
    breaks: list[str] = field(default_factory=list)
    forgets: bool = False
    counter: int | None = None  # of the update that it was given
    staged_at: int | None = None  # in this boot
    has_switch: bool = False  # for that order
    tries: int = 0
    heard_at: float = 0
    called_at: float = 0
    past_boots: set[bytes] = field(default_factory=set)

    @property
    def needs_a_word(self) -> bool:
        """Whether it stays ready until the others are, and the user has answered."""
        return bool(self.breaks) or self.forgets


class Question(NamedTuple):
    kind: Literal["strand", "forget"]
    motes: list[str]


class Campaign:
    def __init__(
        self,
        goal: Goal,
        stream: Stream,
        now: float,
        left_out: Collection[str] = (),
        wait_s: float | None = None,
    ) -> None:
        """`wait_s` is for motes that are not heard."""
        self.goal, self.stream = goal, stream
        self.tracks = {
            mote: Track(name, Channel(stream, mote, goal.secret(name)), _sleeps(goal, name))
            for name, mote in goal.ids.items()
            if name not in left_out
        }
        self.before_switching: Callable[[], None] = lambda: None  # together, for the first time
        self.question: Question | None = None  # no more motes switch together until its `answer`
        self.is_over = self.was_declined = False
        settings = goal.fleet.settings()
        self.round_s = settings.get("round_ms", 1000) / 1000
        self.epoch_s = settings.get("epoch_ms", 600_000) / 1000
        self._wait_s = wait_s
        self._allowed: set[tuple[str, str]] = set()  # each kind of question, and a mote
        self._has_asked_again = self._has_bulk = False
        self._started = self._news_at = self._found_at = now
        self._switched_at = now  # of a roll that an earlier run has left
        self._trials_end_at = now
        self._roll_called_at: float | None = None
        self._last_staged_at = stream.end
        self._lost: list[str] = []  # from the roll
        for track in self.tracks.values():
            track.called_at = now
            if track.name in stream.resting:
                track.outcome = "current"

    @property
    def trial_s(self) -> float:
        return (TRIAL + len(self.tracks)) * self.round_s + TRIAL_S

    @property
    def _answer_s(self) -> float:
        return ANSWER * self.round_s + ANSWER_S

    def note_progress(self, mote: bytes, held: int, now: float) -> None:
        track = self.tracks[mote]
        if held > track.held and track.held * CHUNK_BYTES <= self._last_staged_at:
            self._news_at = now  # calls make the stream grow too, and would never end
        track.held = max(held, track.held)

    def hear(self, data: bytes, now: float) -> None:
        """One report, or one mote's word of how much it holds."""
        track = self.tracks.get(data[:4])
        if not track:
            return
        if len(data) == 6:
            self.note_progress(data[:4], int.from_bytes(data[4:], "big"), now)
            return
        report, last = track.channel.open(data), track.report
        if not report:
            if not last:
                track.doing = _NO_SECRET
            return
        if last and last.boot != report.boot and report.boot not in track.past_boots:
            if report.counter < last.counter:
                return
            track.past_boots.add(last.boot)
            track.staged_at = None
        elif last and (report.boot != last.boot or report.uptime_ms <= last.uptime_ms):
            return  # it was overtaken
        track.report, track.heard_at = report, now
        self.round_s = max(self.round_s, report.round_ms / 1000)
        if not last or (track.breaks and last.boot != report.boot):  # it may now hear others
            self._found_at = now
        if not last or (last.boot, last.state) != (report.boot, report.state):
            self._news_at = now
        if not track.outcome:
            self._follow(track, report, now, is_new_boot=not last or last.boot != report.boot)

    def _follow(self, track: Track, report: Report, now: float, is_new_boot: bool) -> None:
        changes = self.goal.changes(track.name, report)
        if report.state == ON_TRIAL:
            if changes:  # an earlier push's, which nobody wants now
                track.doing, track.counter = "going back", None
            elif is_new_boot:
                track.doing, track.counter = "on trial", report.counter
                # With no order from this run, it may be one of those that switched together.
                breaks = track.breaks or not track.tries
                if not (breaks and (self.stream.roll or self._lost)):
                    self._keep(track)
        elif not changes:
            track.outcome = "current" if track.counter is None else "updated"
            if track.sleeps:
                self.stream.resting.append(track.name)
            self._let_rest(track)
        elif report.state == FAILED and report.order_at in (0, track.staged_at):
            self._fail(track, _NO_ROOM if report.why in _FULL else report.why)
        elif track.staged_at is not None:
            is_staged = (report.state, report.order_at) == (READY, track.staged_at)
            if is_staged and track.doing == "receiving":
                track.doing = "ready" if track.needs_a_word else "switching"
                if not (track.needs_a_word or track.has_switch):
                    self._switch(track, LINGER_ALONE, now)
        elif track.counter is not None and report.counter >= track.counter:
            self._fail(track, f"it went back: {self._blame(track) or report.why}")
        elif track.tries == MAX_TRIES:
            self._fail(track, "it keeps restarting")
        else:
            self._order(track, report, changes, now)

    def _order(self, track: Track, report: Report, changes: list[str], now: float) -> None:
        track.changes, track.breaks = changes, self.goal.breaks(track.name, report)
        track.forgets, track.has_switch = self.goal.forgets(track.name, report), False
        try:
            update = self.goal.update(track.name, report)
        except JobError as error:
            self._fail(track, str(error))
            return
        lacking = self.stream.lacks(update.shared)
        staged = sum(map(len, update.shared)) + update.inflation
        if self.stream.end + lacking + staged > report.room_kb << 10:
            self._fail(track, _NO_ROOM)
            return
        if lacking > BULK_BYTES:
            self._has_bulk = True
            others = (each for each in self.tracks.values() if not each.outcome)
            if now < self._trials_end_at and any(each.has_switch for each in others):
                track.doing = "waiting for others' trials"
                return
        track.tries += 1
        track.doing, track.counter = "receiving", report.counter + 1
        track.staged_at = track.channel.stage(report.boot, track.counter, update)
        self._last_staged_at = track.staged_at
        if not (track.needs_a_word or self._has_bulk):
            self._switch(track, LINGER_ALONE, now)

    def _switch(self, track: Track, rounds: int, now: float) -> None:
        assert track.report and track.staged_at is not None
        track.channel.switch(track.report.boot, track.staged_at, rounds, self.trial_s)
        track.has_switch = True
        self._news_at, self._trials_end_at = now, now + rounds * self.round_s + self.trial_s

    def _keep(self, track: Track) -> None:
        assert track.report
        track.doing = "confirming"
        track.channel.keep(track.report.boot)

    def _fail(self, track: Track, why: str) -> None:
        track.outcome, track.why = "failed", why
        self._let_rest(track)

    def _let_rest(self, track: Track) -> None:
        if track.sleeps and track.report:
            track.channel.rest(track.report.boot)

    def _blame(self, track: Track) -> str:
        """One that did well is not confirmed either, if others would be cut off by that."""
        if track.doing == "on trial" and self._lost:
            return f"{', '.join(self._lost)} was not heard after the switch"
        return ""

    def tick(self, now: float, is_delivered: bool) -> None:
        """`is_delivered` says that the attached motes hold the whole stream."""
        unfinished = [track for track in self.tracks.values() if not track.outcome]
        if is_delivered:
            self._call(now, unfinished)
        if self.stream.roll:
            self._take_roll(now)
        if self.question or self.is_over:
            return
        ready = [track for track in unfinished if track.doing == "ready"]
        expected = [t for t in unfinished if t not in ready and now < self._patience_ends(t)]
        awaited = (t for t in expected if ("strand", t.name) not in self._allowed)
        if ready and not any(track.needs_a_word or not track.report for track in awaited):
            self._switch_together(now, ready)
        elif not expected:
            self.is_over = True
            for track in unfinished:
                if track.doing == _NO_SECRET:
                    self._fail(track, _NO_SECRET)

    def _call(self, now: float, tracks: list[Track]) -> None:
        pause_s = (CALL + len(self.tracks) / 10) * self.round_s
        for track in tracks:
            waits_for_us = track.doing in ("ready", "on trial") and not self._lost
            # A call is behind the update in the stream, and would only make that longer.
            is_behind = (track.held + PROGRESS_CHUNKS) * CHUNK_BYTES < (track.staged_at or 0)
            if waits_for_us or (is_behind and now < self._news_at + self.trial_s / 2):
                track.called_at = now
            elif now > max(track.called_at, track.heard_at) + pause_s:
                track.called_at = now
                track.channel.call()

    def _patience_ends(self, track: Track) -> float:
        answer_s = self._answer_s
        if track.report or track.held:
            return self._news_at + self.trial_s + TRIAL_S + answer_s
        if self._wait_s is not None:
            return self._started + self._wait_s
        return max(self._found_at, self._started + track.sleeps * 1.25 * self.epoch_s) + answer_s

    def _switch_together(self, now: float, ready: list[Track]) -> None:
        quiet = [track for track in ready if track.breaks and now > track.heard_at + self._answer_s]
        if quiet and not self._has_asked_again:  # any may have gone off while it waited
            self._has_asked_again, self._news_at = True, now
            for track in quiet:
                track.doing = "receiving"
            return
        breaks = {part for track in ready for part in track.breaks}
        behind = [t for t in self.tracks.values() if t not in ready and t.outcome not in _GOOD]
        missing = [track.name for track in behind if breaks and (track.breaks or not track.report)]
        forgetting = [track.name for track in ready if track.forgets]
        for question in Question("strand", missing), Question("forget", forgetting):
            if any((question.kind, name) not in self._allowed for name in question.motes):
                self.question = question
                return
        self.before_switching()
        self.before_switching = lambda: None
        for track in ready:
            track.doing = "switching"
            self._switch(track, LINGER_TOGETHER, now)
        self._switched_at = now
        if breaks - {"key"}:  # a key stays, confirmed or not
            awake = (t for t in self.tracks.values() if t.report and not (t.sleeps and t.outcome))
            self.stream.roll = [track.name for track in awake if track.name not in missing]
            self._roll_called_at = None

    def answer(self, yes: bool) -> None:
        assert self.question
        if yes:
            self._allowed.update((self.question.kind, name) for name in self.question.motes)
            self.question, self._has_asked_again = None, False
        else:
            self.is_over = self.was_declined = True

    def _take_roll(self, now: float) -> None:
        """Those that switched must be on trial, and then the rest must still be heard."""
        roll = [track for track in self.tracks.values() if track.name in self.stream.roll]
        absent = [t for t in roll if not t.report or t.breaks and t.doing != "on trial"]
        if not absent:
            if self._roll_called_at is None:
                self._roll_called_at = now
                self.stream.call_everyone()
            others = [track for track in roll if track.doing != "on trial"]
            absent = [track for track in others if track.heard_at <= self._roll_called_at]
            self._call(now, absent)
        if not absent:
            self.stream.roll = []
            for track in roll:
                if track.doing == "on trial" and not track.outcome:
                    self._keep(track)
        elif now > self._switched_at + LINGER_TOGETHER * self.round_s + self.trial_s * 2 / 3:
            # Any later, a confirmation might reach some in time and not others.
            self.stream.roll, self._lost = [], [track.name for track in absent]


def _sleeps(goal: Goal, name: str) -> bool:
    return bool(goal.setups[name].settings.get("power") == "battery")
