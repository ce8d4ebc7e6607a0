"""One cable for the whole fleet, commands, and motes on batteries."""

import pytest

from fakes import chips
from fakes.world import settings

HOUR = 3600
SLOW = {"round_ms": 1000, "epoch_ms": 1000 * HOUR, "interval_ms": 300000}


def name(board):
    return board.last("boot")["mote"]


def attend(world, board, seconds):
    for _ in range(seconds // 10):
        board.type(b"#host\n")
        world.run(10)


def test_one_port_shows_every_mote_and_its_battery(world):
    world.in_range = lambda a, b: abs(a.number - b.number) == 1
    boards = [world.add(settings(device={"battery": {"pin": 35, "scale": 2}})) for _ in range(4)]
    boards[3].volts[35] = 1.85
    attend(world, boards[0], 60)
    latest = {status["from"]: status for status in boards[0].events("status")}
    assert set(latest) == {name(board) for board in boards[1:]}
    far = latest[name(boards[3])]
    assert far["battery_mv"] == boards[3].last("reading")["battery_mv"] == 3700
    assert far["boot"] == boards[3].last("boot")["boot"]
    assert far["values"] == pytest.approx(boards[3].last("reading")["values"], abs=6)


def test_identify_blinks_and_relearn_ends_an_alarm_over_the_radio(world):
    faulty = {"sensors": [{"kind": "synthetic", "fault_after": 600}], "alarm_pin": 15}
    near, far = world.add(settings()), world.add(settings(device=faulty | {"led_pin": 2}))
    world.run(330)
    assert far.pins[15] == 1
    near.type(f"#identify {name(far)}\n#relearn {name(far)}\n#relearn nobody\n".encode())
    world.run(20)
    assert [event["command"] for event in far.events("command")] == ["identify", "relearn"]
    assert sum(pin == 2 for _, pin, _ in far.pin_history) == 100
    assert far.pins == {2: 0, 15: 0}
    assert "8 hex digits" in near.last("error")["cause"]


def test_a_cause_is_a_line_and_accept_ends_it_and_the_pin_before_the_next_reading(world):
    faulty = {"sensors": [{"kind": "synthetic", "fault_after": 600}], "alarm_pin": 15}
    board = world.add(settings(device=faulty))
    world.run(330)
    began = {(cause["reason"], cause["feature"]) for cause in board.events("cause")}
    on = {(cause["reason"], cause["feature"]) for cause in board.last("reading")["causes"]}
    assert began == on and board.pins[15] == 1

    readings = len(board.events("reading"))
    while len(board.events("reading")) == readings:
        world.run(0.01)
    board.type(f"#snooze {name(board)} 3600\n#snooze {name(board)}\n".encode())
    board.type(f"#accept {name(board)}\n".encode())
    world.run(0.2)
    assert len(board.events("reading")) == readings + 1 and board.pins[15] == 0
    ends = [cause["change"] for cause in board.events("cause")[len(began) :]]
    assert ends == ["adopted"] * len(began) and "seconds" in board.last("error")["cause"]

    world.run(1)
    board.power_cycle()
    world.run(10)
    assert 3580 < board.last("reading")["snooze_s"] < 3600


def leaf_and_neighbour(world, sleep, platform="esp32", links=({"kind": "espnow"},), **device):
    leaf = settings(links, {"sleep": sleep} | device, power="battery", **SLOW)
    return world.add(leaf, platform=platform), world.add(
        settings(links, {"report_ms": 10**7}, **SLOW)
    )


@pytest.mark.parametrize("sleep", ["light", "deep"])
def test_a_battery_mote_is_counted_with_its_radio_almost_always_off(world, sleep):
    leaf, neighbour = leaf_and_neighbour(world, sleep)
    world.run(6 * HOUR + 10)
    assert neighbour.last("model")["motes"] == leaf.last("model")["motes"] == 2
    assert leaf.radio.on_ms < 0.001 * world.now and leaf.asleep_ms > 0.998 * world.now
    assert not leaf.events("error") and chips.WDT_RESET not in leaf.resets
    assert (len(leaf.resets) >= 70) == (sleep == "deep")

    # Waking is not a reboot, and loses no reading.
    assert len(leaf.events("boot")) == 1
    readings = leaf.events("reading")
    assert [reading["seq"] for reading in readings] == list(range(1, 74))
    assert [reading["up"] for reading in readings] == pytest.approx(range(0, 21601, 300), abs=1)
    before = leaf.last("checkpoint")
    world.run(HOUR)
    assert leaf.last("checkpoint")["weight"] == before["weight"] + 12
    assert len(leaf.flash.opened_to_write) <= world.now / 120000


def test_a_power_cut_in_deep_sleep_is_a_reboot_that_keeps_the_summary(world):
    leaf, _ = leaf_and_neighbour(world, "deep")
    world.run(1000)
    saved = leaf.last("checkpoint")["weight"]
    leaf.power_cycle()
    world.run(1)
    assert len(leaf.events("boot")) == 2 and leaf.last("boot")["restored"] == saved > 0


def test_with_a_full_flash_it_sleeps_lightly_and_loses_nothing(world):
    leaf, _ = leaf_and_neighbour(world, "deep")
    world.run(1000)
    saved, wakings = leaf.last("checkpoint")["weight"], len(leaf.resets)
    leaf.flash.full = True
    world.run(900)
    assert len(leaf.resets) == wakings + 1 and leaf.asleep_ms > 1780000
    leaf.flash.full = False
    world.run(300)
    assert leaf.last("checkpoint")["weight"] == saved + 4


def test_a_sleeping_motes_record_reaches_the_host_and_it_obeys_a_command(world):
    leaf, neighbour = leaf_and_neighbour(world, "deep", battery={"pin": 35}, led_pin=2)
    leaf.volts[35] = 3.1
    attend(world, neighbour, HOUR + 600)
    neighbour.type(f"#identify {name(leaf)}\n".encode())
    attend(world, neighbour, HOUR)
    record = neighbour.last("status")
    assert (record["from"], record["boot"]) == (name(leaf), leaf.last("boot")["boot"])
    assert record["battery_mv"] == 3100 and None not in record["values"].values()
    assert record["why"] == "identify" and len(leaf.pin_history) == 100


def test_a_pico_w_on_battery_waits_for_wifi(world):
    leaf, neighbour = leaf_and_neighbour(world, "light", "rp2", [{"kind": "udp", "ssid": "barn"}])
    world.run(2 * HOUR)
    assert leaf.last("model")["digest"] in [model["digest"] for model in neighbour.events("model")]
    assert not leaf.events("alone") and not leaf.radio.on and not leaf.resets


def test_a_pico_ws_radio_chip_is_powered_down_after_its_led_has_blinked(world):
    udp = [{"kind": "udp", "ssid": "barn"}]
    leaf, _ = leaf_and_neighbour(world, "light", "rp2", udp, led_pin="LED")
    world.run(1)
    leaf.type(f"#identify {name(leaf)}\n".encode())
    world.run(120)
    assert len(leaf.pin_history) == 100 and leaf.asleep_ms and not leaf.radio.powered


def test_an_alarm_pin_stays_high_through_light_sleep_and_can_still_fall(world):
    device = {"sensors": [{"kind": "synthetic", "fault_after": 400}], "alarm_pin": 15}
    leaf = world.add(settings([], device, mode="alone", power="battery"))
    world.run(230)
    assert [level for _, _, level in leaf.pin_history] == [1] and leaf.asleep_ms > 200000
    leaf.interrupt(KeyboardInterrupt())
    world.run(1)
    assert leaf.events("stopped") and not leaf.held_pins


def test_a_pico_sleeps_through_hours_with_nothing_to_do(world):
    rare = dict.fromkeys(("report_ms", "checkpoint_ms"), 6000 * HOUR)
    periods = dict.fromkeys(("interval_ms", "epoch_ms"), 6000 * HOUR) | {"round_ms": 60000}
    leaf = world.add(settings([], rare, mode="alone", power="battery", **periods), platform="rp2")
    world.run(13 * HOUR)
    assert len(leaf.events("reading")) == 3 and not leaf.events("error")


@pytest.mark.parametrize("access_point", [True, False])
def test_a_battery_mote_tries_its_link_at_power_on(world, access_point):
    world.access_point.on = access_point
    leaf, _ = leaf_and_neighbour(world, "light", "rp2", [{"kind": "udp", "ssid": "barn"}])
    world.run(33)
    (link,) = leaf.events("link")
    assert link["state"] == "up" if access_point else "cannot join barn" in link["cause"]
    assert leaf.last("boot")["links"] == ["udp"] and not leaf.radio.powered


def test_a_battery_mote_stays_awake_for_a_host(world):
    leaf, _ = leaf_and_neighbour(world, "deep")
    world.run(2)
    attend(world, leaf, 200)
    assert leaf.asleep_ms == 0
    world.run(120)
    assert leaf.asleep_ms > 0
