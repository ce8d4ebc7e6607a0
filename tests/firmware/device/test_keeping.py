"""A board keeps its alarms' beginnings and ends in flash until a host has them."""

import pytest

from fakes.world import FEATURES, settings

# It reads what the test writes to its flash.
MAIN = """
from motewise.device.supervisor import run
run(lambda: (float(open("dial").read()), 50))
"""
FLAPPING = """
from motewise.device.supervisor import run
count = 0
def read():
    global count
    count += 1
    return count // 8 % 2 * 20 + count % 2 / 10, 50
run(read)
"""


def frost_watch(device=None, **core):
    features = [FEATURES[0] | {"alarm_below": 2}, FEATURES[1]]
    verdict = {"learning_readings": 10_000}
    return settings([], device, mode="alone", features=features, verdict=verdict, **core)


def turn_dial(world, board, value):
    board.flash.files["dial"] = str(value).encode()
    world.run(5)


def asked_again(world, board, stored=""):
    before = len(board.events("cause"))
    board.type(f"#resend {board.last('boot')['mote']} {stored}\n".encode())
    world.run(0.1)
    return board.events("cause")[before:]


def test_an_alarm_that_came_and_went_outlasts_power_cuts_until_it_is_confirmed(world):
    board = world.add(frost_watch(), main=MAIN)
    for value in 10, 1, 10:
        turn_dial(world, board, value)
    began, ended = board.events("cause")
    again = asked_again(world, board)
    assert [(each["id"], each["approximate"]) for each in again] == [
        (began["id"], 0),
        (ended["id"], 0),
    ]
    assert again[0]["ago_ms"] == pytest.approx(1000 * (15 - began["up"]), abs=1100)

    for _ in range(2):
        board.power_cycle()
        world.run(1)
    assert board.last("reading")["unconfirmed"] == 2 and len(board.events("cause")) == 4
    (rest,) = asked_again(world, board, began["id"])
    assert (rest["id"], rest["after"], rest["approximate"]) == (ended["id"], None, 1)
    board.type(f"#stored {began['mote']} {ended['id']}\n".encode())
    world.run(1)
    assert "unconfirmed" not in board.last("reading") and not asked_again(world, board)


@pytest.mark.parametrize("cut", [0, 20, 500, 1500])
def test_a_change_is_told_only_once_it_is_in_flash(world, cut):
    board = world.add(frost_watch(), main=MAIN)
    turn_dial(world, board, 10)
    board.flash.bytes_until_cut = cut
    turn_dial(world, board, 1)
    assert len(board.events("boot")) == 2
    (told,) = board.events("cause")
    assert [each["id"] for each in asked_again(world, board)] == [told["id"]]


@pytest.mark.parametrize("checkpoint_ms", [100, 900_000])
def test_a_flapping_alarm_with_no_host_wears_the_flash_no_faster(world, checkpoint_ms):
    config = frost_watch({"checkpoint_ms": checkpoint_ms}, interval_ms=2000)
    board = world.add(config, main=FLAPPING)
    world.run(3600)
    first_hour = len(board.flash.opened_to_write)
    world.run(3600)
    assert len(board.events("cause")) > 400 and first_hour <= 16 + 100 + 12
    assert 4 <= len(board.flash.opened_to_write) - first_hour <= 12


@pytest.mark.parametrize("line", ["#stored", "#stored 1234 00", "#resend aaaaaaaa xyz"])
def test_a_damaged_confirmation_is_an_error_and_no_more(world, line):
    board = world.add(frost_watch(), main=MAIN)
    turn_dial(world, board, 1)
    board.type(line.encode() + b"\n")
    world.run(1)
    assert board.last("error")["where"] == "command" and board.last("reading")["unconfirmed"] == 1
