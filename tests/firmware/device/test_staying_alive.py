"""Checkpoints, the watchdog, errors and the clock."""

import json
from array import array
from itertools import pairwise

import pytest

from fakes import chips
from fakes.flash import Flash, PowerCut
from fakes.world import FEATURES, WRAP, agree, settings
from motewise.device import checkpoint, stored
from motewise.mote import Mote


def alone(device=None, **core):
    return settings([], device, mode="alone", **core)


def test_a_power_cut_at_any_byte_leaves_the_last_whole_checkpoint(monkeypatch):
    flash = Flash()
    for module in checkpoint, stored:
        monkeypatch.setattr(module, "open", flash.open, raising=False)

    def write(state):
        sequence = stored.Stored().sequence + 1
        list(checkpoint.write_checkpoint(sequence, [state[:20], array("i", state[20:])]))

    states = [bytes([n]) * 2100 for n in range(4)]
    for state in states[:2]:
        write(state)
    whole = dict(flash.files)
    for cut in range(2109):
        flash.files = dict(whole)
        for state in states[2:]:  # a second cut must not take the one that is left
            assert stored.Stored()[:] == states[1]
            flash.bytes_until_cut = cut
            with pytest.raises(PowerCut):
                write(state)
    write(states[3])
    assert stored.Stored()[:] == states[3]


@pytest.mark.parametrize("relearns", [False, True])
def test_a_checkpoint_is_whole_whatever_happens_while_it_is_written(world, relearns):
    board = world.add(alone(interval_ms=5, entries=128))
    world.run(2)
    board.type(b"#save\n")
    while not board.flash.opened_to_write:
        world.run(0.001)
    if relearns:
        board.type(f"#relearn {board.last('boot')['mote']}\n".encode())
    world.run(1)
    assert len(board.flash.opened_to_write) == 1 + relearns
    board.power_cycle()
    world.run(0.1)
    assert board.last("boot")["restored"] == board.last("checkpoint")["weight"]
    assert (board.last("boot")["restored"] < 5) == relearns and not board.events("error")
    assert board.flash.largest_block <= 2048


def test_ten_years_of_checkpoints_fit_the_flash_whatever_the_config_asks(world):
    board = world.add(alone({"checkpoint_ms": 100}, interval_ms=600000))
    world.run(3600)
    first_hour = len(board.flash.opened_to_write)
    world.run(3 * 3600)
    per_hour = (len(board.flash.opened_to_write) - first_hour) / 3
    sectors = board.last("checkpoint")["bytes"] // 4096 + 2  # one of them for the directory
    assert 0 < per_hour * 87660 * sectors / 90 < 100000 / 2  # a Pico W has 90 sectors to spare


def test_a_full_flash_is_logged_and_the_mote_carries_on(world):
    board = world.add(alone({"checkpoint_ms": 1000}))
    board.flash.full = True
    world.run(3)
    assert board.last("error")["where"] == "checkpoint"
    board.flash.full = False
    world.run(2)
    assert board.events("checkpoint") and len(board.events("boot")) == 1


def rebooted_with(world, features):
    board = world.add(alone({"checkpoint_ms": 1000}))
    world.run(3)
    board.flash.files["motewise.json"] = json.dumps(alone(features=features)).encode()
    weight = board.last("checkpoint")["weight"]
    board.power_cycle()
    world.run(1)
    return board, weight


def test_a_checkpoint_for_other_ranges_is_converted(world):
    board, weight = rebooted_with(world, [FEATURES[0] | {"high": 90}, FEATURES[1]])
    assert board.last("boot")["restored"] == weight > 0 and not board.events("error")


def test_a_checkpoint_for_other_features_is_left_aside(world):
    board, _ = rebooted_with(world, [{"name": "soil", "low": 0, "high": 100}])
    assert board.last("boot")["restored"] == 0
    assert "other features" in board.last("error")["cause"]


@pytest.mark.parametrize("platform", ["esp32", "rp2"])
def test_the_watchdog_resets_a_board_that_hangs(world, platform):
    main = (
        "import time\nfrom motewise.device.supervisor import run\nrun(lambda: time.sleep_ms(10**6))"
    )
    board = world.add(alone(), platform=platform, main=main)
    world.run(9)
    assert [boot["reset"] for boot in board.events("boot")] == ["power", "watchdog"]


@pytest.mark.parametrize("platform", ["esp32", "rp2"])
def test_ctrl_c_saves_and_allows_an_upload_but_does_not_stop_a_board_for_ever(world, platform):
    board = world.add(alone(), platform=platform)
    world.run(5.2)
    board.interrupt(KeyboardInterrupt())
    world.run(599)
    assert board.events("stopped") and not board.resets
    world.run(2)
    assert board.last("boot")["restored"] == board.last("checkpoint")["weight"] > 0


def test_an_error_in_the_loop_is_logged_survived_and_told_after_the_next_power_cut(world):
    boards = [world.add(settings(device={"checkpoint_ms": 2000})) for _ in range(3)]
    world.run(10)
    boards[0].interrupt(MemoryError("memory allocation failed"))
    world.run(3)
    cause = "MemoryError: memory allocation failed"
    assert boards[0].last("error")["cause"] == cause and "Traceback" in boards[0].output
    assert boards[0].last("boot")["reset"] == "error" and boards[0].last("boot")["restored"]
    world.run_until(lambda: agree(boards), 90)
    boards[0].power_cycle()
    world.run(1)
    assert boards[0].last("boot")["last_error"] == cause


def test_a_checkpoint_that_makes_the_mote_fail_is_given_up(world, monkeypatch):
    board = world.add(alone({"checkpoint_ms": 1000}))
    world.run(3)
    monkeypatch.setattr(Mote, "restore", lambda *_: int("x"))
    board.power_cycle()
    world.run(20)
    assert len(board.events("boot")) == 2 and board.last("reading")["up"] > 5


def test_endless_errors_end_in_resets_and_do_not_wear_the_flash(world, monkeypatch):
    monkeypatch.setattr(Mote, "step", lambda *_: 1 / 0)
    board = world.add(alone())
    world.run(600)
    assert set(board.resets) == {chips.HARD_RESET}
    assert board.flash.opened_to_write == ["motewise.error"]


def test_ticks_that_wrap_cause_no_stall_and_no_burst(world):
    config = settings(device={"report_ms": 1000})
    boards = [world.add(config, ticks=WRAP - 5000 * n) for n in range(1, 5)]
    world.run(60.2)
    for board in boards:
        readings = board.events("reading")
        assert [reading["up"] for reading in readings] == [n // 2 for n in range(121)]
        assert len(board.events("memory")) in (59, 60)
        times = [at for at, _ in board.radio.sent]
        assert max(b - a for a, b in pairwise(times)) < 25000 and len(times) < 200
    world.run_until(lambda: agree(boards), 30)


def test_readings_missed_in_a_stall_are_not_made_up_in_a_burst(world):
    main = """
import time
from motewise.device.supervisor import run
waits = [5100]
run(lambda: (time.sleep_ms(waits.pop() if waits else 0), 1))
"""
    board = world.add(alone(), main=main)
    world.run(6.2)
    assert len(board.events("reading")) == 3
