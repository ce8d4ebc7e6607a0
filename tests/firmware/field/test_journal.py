"""A mote keeps each change until the monitor has it, whatever befalls the two and the air."""

import random
from array import array
from collections import Counter
from pathlib import Path

import pytest

from fleets import FEATURES, Fleet
from motewise.journal import MAX_ENTRIES
from motewise.verdict.causes import BEGAN, CLEARED, REASONS
from motewise_host.log import database
from motewise_host.log.writer import LogWriter
from motewise_host.monitor.listener import Heard
from motewise_host.monitor.recorder import Recorder
from motewise_host.monitor.site import Site
from virtual_fleet import line, query

LIMITED = [FEATURES[0] | {"alarm_below": 2}, FEATURES[1]]
LIMITS_ONLY = {"features": LIMITED, "verdict": {"persistence": 1}}
START = 1_800_000_000


class Cable:
    """The monitor's own code on mote 0, in the fleet's time."""

    def __init__(self, fleet, db):
        self.fleet, self.db = fleet, db
        self.recorder = None
        keep = fleet.on_event
        fleet.on_event = lambda *event: (keep(*event), self._hear(*event))
        self._answer()

    def start(self):
        self.site = Site(0)
        self.recorder = Recorder(LogWriter(self.db), self.site, lambda *_: None)
        self.fleet.attach_host(0)

    def kill(self):
        self.recorder = None
        self.fleet.hosts.discard(0)

    def _hear(self, index, name, fields):
        if self.recorder and index == 0 and name == "status":
            text = line(name, "00000000", **fields).strip()
            self.recorder.take(Heard(START + self.fleet.now / 1000, "tty", "lines", [text]), 1)
            for incident in self.site.incidents:
                self.recorder.save_incident(incident.time or 0, incident)
            self.site.incidents.clear()
            self.recorder.save_motes()

    def _answer(self):
        fleet = self.fleet
        for _, reply in self.recorder.confirmer.replies() if self.recorder else ():
            name, mote, *stored = reply.split()
            word = bytes.fromhex(stored[0] if stored else "00" * 8) + bytes([name == "resend"])
            fleet.motes[0].confirm(bytes.fromhex(mote), word, fleet.ticks(0))
            fleet.serve(0)
        fleet.at(fleet.now + 200, self._answer)


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with database.opened(Path("fleet.db"), "rwc") as db:
        yield db


def set_frost(fleet, index, is_on):
    mote = fleet.motes[index]
    while any(cause[0] == 0 for cause in mote.judge().causes) != is_on:
        fleet.observe(index, array("i", [random.randrange(50) + (100 if is_on else 600), 5000]))
        fleet.wait(0.001)


def frosts(fleet):
    return [
        (f"{index:08x}", fields["change"], START + at / 1000)
        for at, index, fields in fleet.events("cause")
        if fields["reason"] == "below_limit"
    ]


def logged():
    columns = "SELECT mote, kind, time, approximate FROM incidents"
    return query("fleet.db", f"{columns} WHERE reason = 'below_limit' ORDER BY mote, id")


@pytest.mark.parametrize("seed", range(6))
def test_every_change_is_logged_once_in_order_and_on_time(db, seed):
    rng = random.Random(seed)
    random.seed(seed)
    fleet = Fleet(9, "grid", seed, leaves=[8], faults={"loss": 0.3}, **LIMITS_ONLY)
    cable = Cable(fleet, db)
    fleet.wait(100)
    cable.start()
    is_on, rebooted = [False] * 9, {}
    for _ in range(60):
        index, chance = rng.randrange(1, 9), rng.random()
        if chance < 0.6:
            is_on[index] = not is_on[index]
            set_frost(fleet, index, is_on[index])
        elif chance < 0.75:
            fleet.power_up(index, fleet.motes[index].save())
            rebooted[f"{index:08x}"] = START + fleet.now / 1000
        else:
            cable.kill() if cable.recorder else cable.start()
        fleet.wait(rng.choice([0.1, 1, 10, 60]))
    if not cable.recorder:
        cable.start()
    fleet.wait(1500)

    raised = sorted(frosts(fleet), key=lambda change: change[0])
    assert [row[:2] for row in logged()] == [change[:2] for change in raised], f"seed {seed}"
    for (mote, _, time, approximate), (_, _, true_time) in zip(logged(), raised, strict=True):
        assert true_time < rebooted[mote] if approximate else abs(time - true_time) < 1
    assert not any(mote.journal.entries for mote in fleet.motes)


def test_a_frost_on_200_motes_is_logged_and_confirmed_at_30_percent_loss(db):
    fleet = Fleet(200, "geometric", faults={"loss": 0.3}, epoch_ms=3_600_000, **LIMITS_ONLY)
    cable = Cable(fleet, db)
    fleet.wait(100)
    cable.start()
    fleet.wait(100)
    for index in range(1, 200):
        set_frost(fleet, index, True)
    fleet.wait(60)
    assert len(logged()) == 199
    fleet.wait(600)
    assert not any(mote.journal.entries for mote in fleet.motes)


@pytest.mark.parametrize("leaves", [[], [2]], ids=["mains", "battery"])
def test_a_host_that_confirms_nothing_gets_each_change_once_and_few_other_records(leaves):
    fleet = Fleet(3, "line", leaves=leaves, **LIMITS_ONLY)
    fleet.attach_host(0)
    fleet.wait(400)
    for is_on in True, False, True, False:
        set_frost(fleet, 2, is_on)
        fleet.wait(5)
    fleet.power_up(2, fleet.motes[2].save())
    fleet.wait(2000)
    since = fleet.now
    fleet.wait(2000)
    told = [fields["cause"] for _, _, fields in fleet.events("status") if "cause" in fields]
    assert Counter(each["id"] for each in told).most_common(1)[0][1] == 1
    assert [each["change"] for each in told if each["reason"] == "below_limit"] == [
        "alarm",
        "clear",
    ] * 2
    records = [f for _, _, f in fleet.events("status", since) if f["from"] == "00000002"]
    assert len(records) in (10, 11) and records[-1]["unconfirmed"] == len(told)


@pytest.mark.parametrize("seed", range(5))
def test_a_full_journal_keeps_the_gravest_and_counts_the_rest(seed):
    rng = random.Random(seed)
    mote = Fleet(1, features=LIMITED).motes[0]
    is_on, made = {}, []
    for _ in range(500):
        reason = REASONS.index("below_limit" if rng.random() < 0.03 else rng.choice(REASONS[4:]))
        is_on[reason] = not is_on.get(reason)
        mote.judge().on_change(BEGAN if is_on[reason] else CLEARED, (reason, 0, 1, 2, 3, 4))
        made.append(mote.change(1))
    kept = [mote.change(at) for at in range(mote.journal.count(), 0, -1)]
    assert len(kept) in (MAX_ENTRIES - 1, MAX_ENTRIES) and mote.journal.unsent == len(kept)
    assert len(kept) + sum(each["dropped"] for each in kept) == 500
    grave = [each["id"] for each in made if each["reason"] == "below_limit"]
    assert [each["id"] for each in kept if each["reason"] == "below_limit"] == grave
    assert [each["after"] for each in kept] == [None] + [each["id"] for each in kept[:-1]]


def test_a_deep_sleep_keeps_a_changes_age_and_a_restart_says_that_it_has_lost_it():
    fleet = Fleet(2, leaves=[1], **LIMITS_ONLY)
    set_frost(fleet, 1, True)
    fleet.wait(30)
    fleet.serve(1)
    checkpoint, state = fleet.motes[1].save(), fleet.motes[1].leaf.suspend()
    mote = fleet.power_up(1, checkpoint)
    told = mote.change(1)
    assert told["approximate"] and told["ago_ms"] == pytest.approx(30_000, abs=5)
    mote.leaf.resume(state, 600_000)
    told = mote.change(1)
    assert not told["approximate"] and told["ago_ms"] == pytest.approx(630_000, abs=5)


def test_a_word_gets_past_a_neighbour_that_a_leaf_has_left(db):
    fleet = Fleet(3, leaves=[2], **LIMITS_ONLY)
    cable = Cable(fleet, db)
    cable.start()
    for neighbour in 0, 1:
        while fleet.motes[2].leaf._host != fleet.motes[neighbour].station.address:
            fleet.power_up(2)
            fleet.wait(45)
    set_frost(fleet, 2, True)
    fleet.wait(100)
    assert logged() and not fleet.motes[2].journal.entries
