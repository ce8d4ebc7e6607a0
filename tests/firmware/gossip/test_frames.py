"""What arrives over the air may be foreign, recorded or made up."""

import gc
import random
import tracemalloc

import pytest

from fleets import Fleet, settings
from motewise.base.config import Config
from motewise.mote import Mote
from motewise.wire.ccm import Ccm
from motewise.wire.frames import EVERYONE, Framer


def state(fleet):
    return [
        (m.member.epochs.current, m.pool.state(), m.site.model and m.site.model.data)
        for m in fleet.motes
    ]


@pytest.mark.parametrize("dims", range(1, 9))
def test_no_frame_is_longer_than_250_bytes(dims):
    features = [{"name": f"f{axis}", "low": 0, "high": 1} for axis in range(dims)]
    fleet = Fleet(5, "line", features=features, classes=8, leaves=[4])
    frames = fleet.record()
    fleet.attach_host(0)
    fleet.wait(700)
    assert fleet.counts() == 5
    assert fleet.motes[4].site.model
    assert 150 < max(len(frame) for _, frame in frames) <= 250


def test_a_nonce_never_repeats():
    fleet = Fleet(4, seal=True)
    frames = fleet.record()
    fleet.wait(60)
    checkpoint = fleet.motes[1].save()
    for _ in range(5):
        fleet.power_up(0)
        fleet.power_up(1, checkpoint)
        fleet.power_up(2, mote_id=3)
        fleet.wait(60)
    nonces = [frame[11:24] for _, frame in frames]
    assert len(set(nonces)) == len(nonces) > 300


@pytest.mark.parametrize("after", ["nothing", "an erase", "a restore", "a twin", "erasing all"])
@pytest.mark.parametrize("schedule", ["funnel", "diffuse"])
def test_recorded_frames_change_no_weight_model_or_epoch(after, schedule):
    fleet = Fleet(4, seal=True, schedule=schedule, epoch_ms=100_000)
    frames = fleet.record()
    fleet.wait(60)
    checkpoint = fleet.motes[1].save()
    fleet.wait(200)
    if after == "erasing all":
        for index in range(4):
            fleet.power_up(index)
    elif after != "nothing":
        fleet.power_up(
            1, checkpoint if after == "a restore" else None, mote_id=2 if after == "a twin" else 1
        )
    # Out of each other's range, a mote hears only the recording.
    fleet.wait(1 if after == "erasing all" else 0)
    for index in range(4):
        fleet.move(index, 2 + index)
    fleet.wait(0.1)
    fleet.on_frame = None
    for sender, frame in frames[-40:]:  # what was still on its way is no replay
        for index in range(4):
            if fleet.motes[sender].station.address == frame[11:15] and after == "nothing":
                fleet.deliver(index, frame)
    before = state(fleet)
    for _, frame in frames + frames[::-1]:
        for index in range(4):
            fleet.deliver(index, frame)
    assert state(fleet) == before
    fleet.wait(3)  # time for the asks that the recording provoked to go unanswered
    assert [mote.member.epochs.current for mote in fleet.motes] == [epoch for epoch, _, _ in before]


def test_a_flood_of_one_recorded_ask_is_answered_only_so_often():
    fleet = Fleet(2)
    frames = fleet.record()
    fleet.wait(60)
    sender, ask = next((sender, frame) for sender, frame in frames if frame[24] == 3)
    sent = fleet.frames_sent
    for _ in range(5000):
        fleet.deliver(1 - sender, ask)
    assert 0 < fleet.frames_sent - sent <= 32


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"features": [{"name": n, "low": 0, "high": 100} for n in "ax"]}, "other_config"),
        ({"features": [{"name": n, "low": 0, "high": 101} for n in "ab"]}, "other_config"),
        ({"version": 1}, "other_version"),
        ({"key": b"another key 1234"}, "other_key"),
    ],
)
def test_a_foreign_neighbour_is_ignored_counted_and_named(changes, reason):
    fleet = Fleet(4, seal=True)
    stranger = fleet.power_up(3, **{k: v for k, v in changes.items() if k == "features"})
    if "version" in changes:
        stranger.station.framer._prefix = b"\x01" + stranger.station.framer._prefix[1:]
    if "key" in changes:
        stranger.station.framer._cipher = Ccm(changes["key"])
    fleet.wait(100)
    for index in range(3):
        assert fleet.motes[index].site.info()["motes"] == 3
        assert fleet.motes[index].station.roster.refused[reason] > 3
        named = [fields for _, i, fields in fleet.events("stranger") if i == index]
        assert named[0] == {"mote": "00000003", "reason": reason}
        assert len(named) <= 3
        assert "00000003" not in fleet.motes[index].station.roster.neighbours()


@pytest.mark.parametrize("changes", [{}, {"schedule": "diffuse"}, {"power": "battery"}])
def test_no_frame_raises_or_grows_memory(changes):
    """Half are noise. The rest are real messages, damaged and then sealed with the fleet's key."""
    fleet = Fleet(4, schedule=changes.get("schedule", "funnel"), leaves=[3], epoch_ms=50_000)
    frames = fleet.record()
    fleet.attach_host(0)
    fleet.wait(120)
    fleet.motes[0].command("identify", bytes(4), fleet.ticks(0))
    fleet.motes[0].command("relearn", b"\0\0\0\3", fleet.ticks(0))
    fleet.wait(60)
    messages = [(frame[11:20], frame[24:-8]) for _, frame in frames]
    by_kind = [[m for m in messages if m[1][0] == kind] for kind in {m[1][0] for m in messages}]
    mote = fleet.motes[3 if "power" in changes else 1]
    rng = random.Random(7)
    ticks = fleet.ticks(fleet.motes.index(mote))

    def fuzz(count):
        nonlocal ticks
        for _ in range(count):
            boot, message = rng.choice(rng.choice(by_kind))
            damaged = bytearray(message)
            if rng.random() < 0.5 and len(damaged) > 9:
                damaged[1:9] = mote.site.floor
            for _ in range(rng.choice([0, 1, 1, 3, 20])):
                damaged[rng.randrange(len(damaged))] = rng.choice([0, 255, rng.randrange(256)])
            damaged = rng.choice(
                [damaged, damaged, damaged[: rng.randrange(40)], damaged + rng.randbytes(9)]
            )
            framer = Framer(
                mote.config.fingerprint,
                rng.randbytes(4),
                rng.choice([boot, rng.randbytes(9)]),
                fleet.cipher,
            )
            ticks = ticks + rng.randrange(100) & 0x3FFFFFFF
            mote.receive(
                framer.wrap(rng.choice([EVERYONE, mote.station.address]), bytes(damaged)), ticks
            )
            mote.receive(rng.randbytes(rng.randrange(300)), ticks)
            while not mote.step(ticks):
                pass
            assert all(len(frame) <= 250 for frame in mote.outbox)

    fuzz(4000)
    tracemalloc.start()
    try:
        fuzz(2000)
        gc.collect()
        before = tracemalloc.get_traced_memory()[0]
        fuzz(4000)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] - before < 20_000
    finally:
        tracemalloc.stop()


def test_a_driver_that_never_empties_the_outbox_costs_no_memory():
    mote = Mote(Config(settings()), b"mote", b"boot-boot", Ccm(bytes(16)), 0)
    for second in range(0, 200_000, 7):
        mote.step(second * 1000)
    assert len(mote.outbox) == len(mote.events) == 32
