"""Battery motes. The engine's audit fails a test that counts one twice."""

from array import array

from fleets import FEATURES, Fleet

HOUR = 3600


def sleepy(size=12, shape="geometric", leaves=0.5, **options):
    fleet = Fleet(size, shape, leaves=leaves, epoch_ms=HOUR * 1000, **options)
    fleet.wait(3.5 * HOUR)
    assert fleet.counts() == size
    return fleet


def host_of(fleet, leaf):
    return [mote and mote.station.address for mote in fleet.motes].index(
        fleet.motes[leaf].leaf._host
    )


def test_leaves_count_in_every_epoch_with_the_radio_on_under_a_thousandth_of_the_time():
    fleet = sleepy(30, faults={"loss": 0.3, "drift": 0.02})
    fleet.attach_host(fleet.sink())
    for _ in range(12):
        fleet.wait(HOUR)
        assert fleet.counts() == 30
    assert len(fleet.leaves) == 15
    for leaf in fleet.leaves:
        assert fleet.motes[leaf].site.info()["motes"] == 30
        assert fleet.radio_ms[leaf] / fleet.now < 0.001
    assert not {index for _, index, _ in fleet.events("epoch")} & set(fleet.leaves)
    assert {int(f["from"], 16) for _, _, f in fleet.events("status")} >= set(fleet.leaves)


def test_a_leaf_moves_to_another_host_without_counting_at_both():
    fleet = sleepy(4, "complete", [3])
    for _ in range(4):
        host = host_of(fleet, 3)
        deaf_to_leaf = fleet.motes[host].station._handlers
        hello = deaf_to_leaf[24]
        deaf_to_leaf[24] = (0, lambda sender, message: None)  # it still holds the old lease
        for _ in range(18):
            fleet.wait(HOUR / 6)
            fleet.motes[0].member.epochs.start()
            fleet.serve(0)
        deaf_to_leaf[24] = hello
        fleet.wait(60)
        assert host_of(fleet, 3) != host
        assert fleet.counts() == 4


def test_a_leaf_that_hears_no_one_backs_off_and_says_so_when_it_is_heard():
    fleet = sleepy(3, "complete", [2])
    fleet.attach_host(0)
    fleet.move(2, 2)
    fleet.wait(24 * HOUR)
    tries = [time for time, _, _ in fleet.events("alone")]
    gaps = [later - earlier for earlier, later in zip(tries, tries[1:], strict=False)]
    assert gaps[0] < HOUR * 1000 / 7 and gaps[-1] > 3.5 * HOUR * 1000
    assert fleet.counts() == 2
    since = fleet.now
    fleet.move(2, 1)
    fleet.wait(8 * HOUR)
    reports = [
        f["failed_visits"] for _, _, f in fleet.events("status", since) if f["from"] == "00000002"
    ]
    assert reports[0] == len(tries) and not any(reports[1:])
    assert fleet.counts() == 3


def test_an_alarm_wakes_the_radio_at_once():
    features = [FEATURES[0] | {"alarm_above": 90}, FEATURES[1]]
    fleet = sleepy(4, "line", [3], features=features)
    fleet.attach_host(0)
    fleet.wait(60)
    since = fleet.now
    while not fleet.observe(3, array("i", [16000, 5000])).alarm:
        fleet.wait(0.001)
    fleet.wait(5)
    assert [
        (f["why"], f["alarm"])
        for _, _, f in fleet.events("status", since)
        if f["from"] == "00000003"
    ][0] == ("alarm", 1)


def test_a_command_waits_for_the_leaf_and_is_carried_out_once():
    fleet = sleepy(4, "line", [3])
    fleet.motes[0].command("identify", b"\0\0\0\3", fleet.ticks(0))
    fleet.serve(0)
    fleet.wait(4 * HOUR)
    assert [(index, f["command"]) for _, index, f in fleet.events("command")] == [(3, "identify")]


def test_waking_from_deep_sleep_is_not_a_reboot():
    fleet = sleepy(3, "complete", [2])
    for _ in range(60):
        while fleet.motes[2].listening:
            fleet.wait(1)
        checkpoint, state = fleet.motes[2].save(), fleet.motes[2].leaf.suspend()
        fleet.kill(2)
        fleet.wait(300)
        woken = fleet.boot(
            2, config=type(fleet.config)(fleet.config.settings | {"power": "battery"})
        )
        woken.restore(checkpoint, fleet.ticks(2))
        woken.leaf.resume(state, 300_000)
        fleet.serve(2)
        fleet.wait(1)
        assert fleet.motes[0].site.info()["motes"] == 3


def test_the_longest_epoch_in_the_shortest_rounds_fits_the_messages():
    fleet = Fleet(2, leaves=[1], round_ms=50, epoch_ms=48 * HOUR * 1000)
    fleet.wait(20)
    assert fleet.motes[0].member.lodging.keeps(fleet.motes[1].station.id)


def test_an_alarm_that_finds_no_one_is_soon_tried_again():
    features = [FEATURES[0] | {"alarm_above": 90}, FEATURES[1]]
    fleet = sleepy(3, "complete", [2], features=features)
    fleet.attach_host(0)
    fleet.wait(60)
    fleet.move(2, 2)
    while not fleet.observe(2, array("i", [16000, 5000])).alarm:
        fleet.wait(0.001)
    fleet.wait(10)
    fleet.move(2, 1)
    fleet.wait(30)
    assert [f["from"] for _, _, f in fleet.events("status") if f["why"] == "alarm"] == ["00000002"]


def test_a_command_reaches_a_leaf_whose_sensor_gives_nothing():
    fleet = Fleet(3, leaves=[2])
    fleet.motes[2].tree.clear()
    fleet.wait(600)
    fleet.motes[0].command("identify", b"\0\0\0\2", fleet.ticks(0))
    fleet.serve(0)
    fleet.wait(250)
    assert [index for _, index, _ in fleet.events("command")] == [2]
    assert fleet.counts() == 2


def test_a_recorded_visit_is_still_stale_when_32_bits_of_clock_have_gone_round():
    fleet = Fleet(2, leaves=[1], seal=True, round_ms=50, epoch_ms=HOUR * 1000)
    frames = fleet.record()
    fleet.wait(60)
    fleet.on_frame = None
    fleet.kill(1)
    fleet.wait(2**32 * 50 / 1e6)
    for _, frame in frames:
        fleet.deliver(0, frame)
    assert not fleet.motes[0].member.lodging.keeps(b"\0\0\0\1")
