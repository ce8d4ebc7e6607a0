"""Any mote may die, join or reboot. The engine's audit fails a test that counts weight twice."""

import pytest

from fleets import Fleet, fill


def settled(size=8, shape="ring", **options):
    fleet = Fleet(size, shape, **options)
    fleet.wait(90)
    assert fleet.counts() == size
    return fleet


def test_one_mote_alone_has_a_model():
    assert settled(1).motes[0].site.info()["motes"] == 1


def test_the_model_follows_the_summaries_and_the_old_one_serves_meanwhile():
    fleet = settled(classes=3)
    for index in 0, 1:
        fleet.motes[index].tree.clear()
        fill(fleet.motes[index], zone=2)
    for _ in range(200):
        fleet.wait(1)
        assert all(mote.site.info()["motes"] == 8 for mote in fleet.motes)
    shares = {
        round(mean[0] / 256, -3): w / 8192 for _, w, mean, _ in fleet.motes[5].site.model.classes()
    }
    assert shares == {3000: 3, 7000: 3, 11000: 2}


def test_a_model_shows_its_epoch_count_and_age():
    fleet = settled(fleet_size=8)
    fleet.serve(3)
    before = fleet.motes[3].site.info()
    fleet.wait(30)
    fleet.serve(3)
    after = fleet.motes[3].site.info()
    assert (after["epoch"], after["motes"], after["state"]) == (1, 8, "complete")
    assert after["age_s"] - before["age_s"] == 30
    assert settled(fleet_size=9).motes[0].site.info()["state"] == "settled"


def test_ids_last_from_epoch_to_epoch_and_through_a_change_of_sink():
    fleet = settled(9, "grid")
    ids = fleet.zone_ids()
    fleet.wait(1000)
    for _ in range(3):
        old_sink = fleet.sink()
        fleet.kill(old_sink)
        fleet.wait(100)
        fleet.power_up(old_sink)  # erased: as the next sink it has no model of its own to name by
        fleet.wait(500)
        assert fleet.counts() == 9
        assert fleet.zone_ids() == ids


def test_a_new_class_gets_an_unused_id():
    fleet = settled(classes=3, size=9, shape="grid")
    used = {id for id, *_ in fleet.motes[0].site.model.classes()}
    for index in 0, 1, 2:
        fleet.motes[index].tree.clear()
        fill(fleet.motes[index], zone=3)
    fleet.wait(250)
    assert fleet.zone_ids()[3] not in used


@pytest.mark.parametrize("how", ["erased", "restored", "restored from long ago"])
def test_a_reboot_is_not_counted_twice_and_is_counted_again(how):
    fleet = settled()
    long_ago = fleet.motes[2].save()
    fleet.wait(420 - 90)
    while not fleet.motes[2].pool.weight:
        fleet.wait(1)
    while fleet.motes[2].pool.weight or fleet.motes[2].member.schedule.courier.parts:
        fleet.wait(0.1)
    rebooted_at = fleet.now
    checkpoint = {"erased": None, "restored": fleet.motes[2].save()}.get(how, long_ago)
    fleet.power_up(2, checkpoint)
    fleet.wait(150)
    assert [f["guest"] for _, i, f in fleet.events("epoch", rebooted_at) if i == 2][0] == 1
    assert max(fields["motes"] for _, _, fields in fleet.events("model")) == 8
    assert fleet.counts() == 8


def test_a_late_joiner_gets_the_model_at_once_and_is_counted_soon():
    fleet = Fleet(6, "line", epoch_ms=3_600_000)
    fleet.kill(5)
    fleet.wait(300)
    fleet.power_up(5)
    fleet.wait(8)
    assert fleet.counts() == 5
    fleet.wait(100)
    assert fleet.counts() == 6


def test_a_sink_that_takes_long_over_its_read_out_goes_on_taking_weight():
    fleet = Fleet(3, "line")
    fleet.wait(35)
    fleet.move(2, 2)
    sink = fleet.motes[0]
    sink.member.epochs.start()
    fleet.serve(0)
    fleet.wait(10)
    held = sink.pool.weight
    sink.member.epochs.ledger.work(
        iter(lambda: None, 0)
    )  # as on a board, where it lasts for seconds
    payload = fleet.motes[2].pool
    payload.clear()
    for _ in payload.add_tree(fleet.motes[2].tree):
        pass
    fleet.motes[1].member.schedule.courier.carry(
        sink.member.epochs.current, sink.station.address, payload.take(204), 80
    )
    sink.receive(fleet.motes[1].outbox.pop(), fleet.ticks(0))
    assert sink.pool.weight == held + 8192


def test_two_boards_with_one_id_are_two_motes():
    fleet = Fleet(6)
    fleet.power_up(5, mote_id=4)
    fleet.wait(90)
    assert fleet.counts() == 6


def test_repairs_slow_down_under_a_mote_that_keeps_rebooting():
    fleet = settled(epoch_ms=3_600_000)
    for _ in range(100):
        fleet.power_up(3)
        fleet.wait(30)
    assert 2 <= fleet.motes[0].site.info()["epoch"] <= 9
    fleet.wait(5400)
    assert fleet.counts() == 8


def test_a_mote_that_was_cut_off_does_not_impose_its_model_or_ids():
    fleet = settled(9, "grid")
    ids = fleet.zone_ids()
    fleet.move(8, 2)
    for _ in range(12):  # alone, it numbers its epochs ahead of the fleet's
        fleet.motes[8].member.epochs.start()
        fleet.serve(8)
        fleet.wait(70)
    healed_at = fleet.now
    fleet.move(8, 1)
    fleet.wait(300)
    assert min(f["motes"] for _, i, f in fleet.events("model", healed_at) if i != 8) >= 8
    assert (fleet.counts(), fleet.zone_ids()) == (9, ids)


def test_ticks_that_wrap_cause_no_stall_and_no_burst():
    plain, wrapping = Fleet(12, "grid"), Fleet(12, "grid", faults={"wrap": True})
    for fleet in plain, wrapping:
        fleet.wait(300)
    assert wrapping.frames_sent == plain.frames_sent
    assert wrapping.digest() == plain.digest()
    assert wrapping.counts() == 12


def test_a_crowd_that_sends_at_once_into_a_short_queue_is_all_counted():
    assert settled(24, "complete", faults={"queue": 4, "collisions": True}).counts() == 24


def test_a_mote_that_goes_deaf_or_mute_for_a_while_is_counted_once():
    fleet = Fleet(8, "ring")
    for _ in range(12):
        fleet.wait(23)
        fleet.move(3, 2)
        fleet.wait(31)
        fleet.move(3, 1)
    fleet.wait(500)
    assert fleet.counts() == 8


def test_a_checkpoint_for_other_ranges_or_cut_short_is_refused():
    fleet = settled(2)
    saved = fleet.motes[0].save()
    other = fleet.power_up(1, features=[{"name": n, "low": 0, "high": 50} for n in "ab"])
    assert not other.restore(saved, 0)
    blank = fleet.boot(1)
    assert not any(blank.restore(saved[:end], 0) for end in range(0, len(saved), 7))
    assert blank.tree.count == 0
    assert blank.restore(saved, fleet.ticks(1))
    assert blank.save() == saved


@pytest.mark.parametrize("schedule", ["funnel", "diffuse"])
def test_the_shortest_epochs_give_models(schedule):
    fleet = Fleet(3, epoch_ms=2000, schedule=schedule)
    fleet.wait(90)
    assert all(mote.site.model for mote in fleet.motes)


@pytest.mark.parametrize("victim", [0, 1])
def test_short_epochs_keep_their_pace_and_notice_a_death(victim):
    fleet = Fleet(5, round_ms=200, epoch_ms=5000)
    fleet.wait(20)
    first = fleet.motes[0].site.info()["epoch"]
    fleet.wait(50)
    assert fleet.motes[0].site.info()["epoch"] == first + 10
    fleet.kill((fleet.sink() + victim) % 5)
    fleet.wait(30)
    assert fleet.counts() == 4


def test_short_epochs_stretch_to_count_a_deep_network():
    fleet = Fleet(40, "line", round_ms=200, epoch_ms=5000, faults={"loss": 0.1})
    fleet.wait(150)
    assert fleet.counts() == 40


def test_short_epochs_do_not_stretch_while_there_is_nothing_to_count():
    fleet = Fleet(3, epoch_ms=25_000)
    for mote in fleet.motes:
        mote.tree.clear()
    fleet.wait(45)
    for mote in fleet.motes:
        fill(mote, 0)
    fleet.wait(45)
    assert fleet.counts() == 3
