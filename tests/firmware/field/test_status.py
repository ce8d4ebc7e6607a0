"""Records reach a host, commands reach a mote, and neither costs a frame without a host."""

from array import array

import pytest

from fleets import FEATURES, Fleet
from motewise.wire.kinds import RECORDS
from motewise_sim import topology

FIELD_KINDS = range(16, 24)
LIMITED = [FEATURES[0] | {"alarm_above": 90}, FEATURES[1]]
HOT = array("i", [16000, 5000])


def raise_alarm(fleet, index):
    while not fleet.observe(index, HOT).alarm:
        fleet.wait(0.001)


def heard_from(fleet, since=0):
    return {int(fields["from"], 16) for _, _, fields in fleet.events("status", since)}


def name(index):
    return index.to_bytes(4, "big")


def test_with_no_host_there_are_no_frames_for_it():
    fleet = Fleet(9, "grid", features=LIMITED)
    frames = fleet.record()
    fleet.wait(100)
    raise_alarm(fleet, 4)
    fleet.wait(500)
    assert not [frame for _, frame in frames if frame[24] in FIELD_KINDS]
    assert not any(mote.member.relay or mote.member.commands for mote in fleet.motes)


def test_one_host_hears_every_mote_once_an_epoch_until_it_goes():
    fleet = Fleet(16, "grid")
    fleet.wait(60)
    fleet.motes[15].station.battery_mv = 3712
    fleet.observe(15, array("i", [8192, 16384]))
    fleet.attach_host(0)
    fleet.wait(40)
    assert heard_from(fleet) == set(range(1, 16))
    record = next(f for _, _, f in fleet.events("status") if f["from"] == "0000000f")
    assert record["values"] == {"a": pytest.approx(50, abs=0.01), "b": None}
    assert (record["verdict"], record["battery_mv"], record["alarm"]) == ("missing", 3712, 0)
    assert 60 <= record["uptime_s"] <= 100
    assert record["link"] > 70

    since = fleet.now
    fleet.wait(1000)
    assert len(fleet.events("status", since)) == 15 * 5

    fleet.hosts.remove(0)
    fleet.wait(500)
    frames = fleet.record()
    fleet.wait(500)
    assert not [frame for _, frame in frames if frame[24] in FIELD_KINDS]


def test_records_go_to_the_other_host_when_one_leaves():
    fleet = Fleet(8, "line", features=LIMITED, epoch_ms=3_600_000)
    fleet.wait(60)
    fleet.attach_host(0)
    fleet.attach_host(7)
    fleet.wait(60)
    fleet.hosts.remove(0)
    fleet.wait(80)
    since = fleet.now
    raise_alarm(fleet, 1)
    fleet.wait(15)
    assert {(i, f["from"], f["alarm"]) for _, i, f in fleet.events("status", since)} >= {
        (7, "00000001", 1)
    }


@pytest.mark.parametrize("seed", range(3))
def test_alarms_get_round_a_dead_mote_at_30_percent_loss(seed):
    fleet = Fleet(60, "geometric", seed, faults={"loss": 0.3}, features=LIMITED, epoch_ms=3_600_000)
    fleet.wait(100)
    fleet.attach_host(0)
    fleet.wait(100)
    hops = fleet.network.hops_from(0)
    farthest = int(hops.argmax())
    relay = fleet.motes[farthest].member.relay.route.next_hop()
    fleet.kill([mote.station.address for mote in fleet.motes].index(relay))
    since = fleet.now
    raise_alarm(fleet, farthest)
    fleet.wait(60)
    assert (farthest, 1) in {
        (int(f["from"], 16), f["alarm"]) for _, _, f in fleet.events("status", since)
    }


def test_every_alarm_arrives_when_all_motes_raise_one_at_once():
    fleet = Fleet(200, "geometric", features=LIMITED, faults={"loss": 0.3}, epoch_ms=3_600_000)
    fleet.wait(100)
    fleet.attach_host(int(fleet.network.hops_from(0).argmax()))
    fleet.wait(100)
    for index in range(200):
        raise_alarm(fleet, index)
    fleet.wait(60)
    assert len({f["from"] for _, _, f in fleet.events("status") if f["alarm"]}) == 199


def test_a_command_is_carried_out_once_and_its_recording_does_nothing():
    fleet = Fleet(9, "grid", seal=True, faults={"loss": 0.2, "duplicate": 0.3}, epoch_ms=600_000)
    fleet.wait(100)
    fleet.attach_host(0)
    frames = fleet.record()
    fleet.motes[0].command("relearn", name(8), fleet.ticks(0))
    fleet.motes[0].command("identify", name(4), fleet.ticks(0))
    fleet.serve(0)
    fleet.wait(30)
    assert sorted((i, f["command"]) for _, i, f in fleet.events("command")) == [
        (4, "identify"),
        (8, "relearn"),
    ]
    assert fleet.motes[8].tree.count == 0
    assert fleet.motes[4].tree.count > 0
    assert {f["why"] for _, _, f in fleet.events("status")} >= {"identify", "relearn"}

    recording = [frame for _, frame in frames]
    for change in (lambda: None), (lambda: fleet.power_up(8)), (lambda: fleet.wait(1500)):
        change()
        fleet.wait(10)
        for frame in recording:
            for index in range(9):
                fleet.deliver(index, frame)
        fleet.wait(10)
    assert len(fleet.events("command")) == 2


def test_a_command_reaches_a_mote_that_has_just_booted():
    fleet = Fleet(3, "line", epoch_ms=3_600_000)
    fleet.wait(3000)
    fleet.power_up(2)
    fleet.wait(8)
    fleet.motes[0].command("identify", name(2), fleet.ticks(0))
    fleet.serve(0)
    fleet.wait(90)
    assert [index for _, index, _ in fleet.events("command")] == [2]


def test_a_command_given_before_the_first_epoch_cannot_be_replayed_at_a_booting_mote():
    fleet = Fleet(2, seal=True)
    frames = fleet.record()
    fleet.wait(5)
    fleet.motes[0].command("relearn", name(1), fleet.ticks(0))
    fleet.serve(0)
    fleet.wait(300)
    assert len(fleet.events("command")) == 1
    fleet.power_up(1)
    for _, frame in frames[:]:
        fleet.deliver(1, frame)
    assert len(fleet.events("command")) == 1


def test_a_command_reaches_a_new_board_that_had_learnt_nothing_when_it_joined():
    fleet = Fleet(3, epoch_ms=3_600_000)
    fleet.wait(3000)
    fleet.boot(2)
    fleet.serve(2)
    fleet.wait(200)
    fleet.motes[0].command("identify", name(2), fleet.ticks(0))
    fleet.serve(0)
    fleet.wait(10)
    assert [index for _, index, _ in fleet.events("command")] == [2]


def test_a_host_that_is_heard_far_off_but_cannot_hear_back_is_not_taken_for_a_way(monkeypatch):
    links = [(a, b, 1) for hop in range(9) for a, b in ((hop, hop + 1), (hop + 1, hop))]
    network, _ = topology.connect(range(10), links=links + [(0, far, 1) for far in range(2, 10)])
    monkeypatch.setattr(topology, "build", lambda *_: network)
    fleet = Fleet(10, epoch_ms=600_000)
    fleet.wait(200)
    fleet.attach_host(0)
    frames = fleet.record()
    fleet.wait(500)
    assert heard_from(fleet) == set(range(1, 10))
    records = [(sender, frame[3:7]) for sender, frame in frames if frame[24] == RECORDS]
    assert all(to == fleet.motes[sender - 1].station.address for sender, to in records)
