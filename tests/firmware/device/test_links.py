"""Fleets over strict fakes of ESP-NOW, Wi-Fi and serial cables, and the faults of real radios."""

import errno
import ipaddress
import random

import pytest

from fakes.chips import cable
from fakes.world import FEATURES, agree, settings
from motewise.wire.frames import WIRE_VERSION

UDP = {"kind": "udp", "ssid": "barn"}
UARTS = [{"kind": "uart", "id": 0, "tx": 0, "rx": 1}, {"kind": "uart", "id": 1, "tx": 8, "rx": 9}]


def restarts(board):
    return [link["cause"] for link in board.events("link") if link["state"] == "restart"]


def agree_anew(world, boards, seconds=90):
    """They agree on a model of an epoch that has yet to start, and never count a mote twice."""
    before = max(board.last("epoch").get("epoch", 0) for board in boards)
    world.run_until(lambda: agree(boards) and boards[0].last("model")["epoch"] > before, seconds)
    assert all(model["motes"] <= len(boards) for b in boards for model in b.events("model"))


def test_esp32_motes_agree_and_one_comes_back_with_its_summary(world):
    world.loss = 0.1
    world.in_range = lambda a, b: abs(a.number - b.number) <= 2
    config = settings([{"kind": "espnow", "channel": 11}], {"checkpoint_ms": 5000})
    boards = [world.add(config) for _ in range(8)]
    agree_anew(world, boards)
    assert len(boards[0].last("model")["classes"]) == 3

    saved = boards[3].last("checkpoint")["weight"]
    boards[3].power_cycle()
    world.run(1)
    assert boards[3].last("boot")["restored"] == saved > 0
    assert len({boot["boot"] for boot in boards[3].events("boot")}) == 2
    agree_anew(world, boards)
    assert not any(board.events("error") for board in boards)


def test_24_motes_in_range_with_4_deep_queues_reach_full_coverage(world):
    boards = [world.add(settings(interval_ms=2000)) for _ in range(24)]
    for board in boards:
        board.radio.queue_limit = 4
    agree_anew(world, boards)
    assert all(len(board.radio.espnow.peers) == 1 for board in boards)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"send_error": errno.ENOBUFS}, str(errno.ENOBUFS)),
        ({"deaf": True}, "nothing heard"),
        ({"channel": 9}, "channel 9"),
    ],
)
def test_a_failing_radio_is_restarted_and_logged(world, fault, cause):
    boards = [world.add(settings()) for _ in range(4)]
    agree_anew(world, boards)
    vars(boards[1].radio).update(fault)
    world.run_until(lambda: restarts(boards[1]), 60)
    assert cause in restarts(boards[1])[0]
    agree_anew(world, boards)
    assert [len(restarts(board)) for board in boards] == [0, 1, 0, 0]


def test_pico_ws_and_esp32s_outlast_their_access_point(world):
    boards = [world.add(settings([UDP]), platform=p) for p in ("rp2", "rp2", "esp32", "rp2")]
    agree_anew(world, boards)
    world.access_point.on = False
    world.run(80)
    assert "gone" in restarts(boards[0])[0] and "cannot join barn" in restarts(boards[0])[-1]
    world.access_point.on = True
    world.access_point.channel = 11
    world.access_point.subnet = ipaddress.ip_network("192.168.7.0/24")
    agree_anew(world, boards, 180)
    assert not any(board.resets for board in boards)


def test_the_echo_of_its_own_broadcasts_does_not_hide_a_deaf_socket(world):
    boards = [world.add(settings([UDP]), platform="rp2") for _ in range(3)]
    agree_anew(world, boards)
    boards[0].radio.deaf = True
    world.run_until(lambda: restarts(boards[0]), 45)
    agree_anew(world, boards)


def test_motes_with_two_links_join_three_kinds_of_network(world):
    espnow = {"kind": "espnow", "channel": 6}
    boards = [
        world.add(settings([espnow])),
        world.add(settings([espnow, UDP])),
        world.add(settings([UDP, UARTS[0]]), platform="rp2"),
        world.add(settings([UARTS[1]]), platform="rp2"),
    ]
    cable(boards[2], 0, boards[3], 1)
    agree_anew(world, boards)


def test_serial_links_resynchronise_after_noise(world):
    noise = random.Random(5)

    def damage(data):
        at = noise.randrange(len(data))
        junk = noise.choice([b"\xc0", b"\xdb", b"", noise.randbytes(600)])
        return data[:at] + junk + data[at + 1 :] if noise.random() < 0.2 else data

    boards = [world.add(settings(UARTS), platform="rp2") for _ in range(3)]
    for first, second in zip(boards, boards[1:], strict=False):
        for end in cable(first, 0, second, 1):
            end.damage = damage
    agree_anew(world, boards, 180)
    assert not any(board.events("stranger") for board in boards)


def test_every_byte_value_crosses_a_serial_link(world):
    boards = [world.add(settings([UARTS[0]]), platform="rp2") for _ in range(2)]
    cable(boards[0], 0, boards[1], 0)
    world.run(0.1)
    ends = [b.modules["motewise.device.links.uart"].UartLink(UARTS[0], None) for b in boards]
    for end, board in zip(ends, boards, strict=True):
        end.settings = end.settings | {"baud": 10**9}
        list(end.open())
        board.uarts[0]._free_at = 0
    for frame in (bytes(range(6, 256)), b"\xc0" * 250, b"\xdb\xdc\xdb\xdd\xdb" * 50, b"\0"):
        ends[0].write(frame)
        assert [got for _ in range(9) if (got := ends[1].read())] == [frame]


def test_strangers_are_ignored_counted_and_named(world):
    ours = [world.add(settings(device={"report_ms": 5000})) for _ in range(2)]
    other_range = world.add(settings(features=[FEATURES[0], FEATURES[1] | {"high": 200}]))
    other_key = world.add(settings(), key="ab" * 16)
    world.run(1)
    newer = bytes([WIRE_VERSION + 1, 0, 0]) + b"\xff" * 4 + b"next" + bytes(40)
    ours[0].radio.espnow.deliver(bytes(6), newer)
    agree_anew(world, ours)
    world.run(6)
    assert {(s["from"], s["reason"]) for s in ours[0].events("stranger")} == {
        (other_range.last("boot")["mote"], "other_config"),
        (other_key.last("boot")["mote"], "other_key"),
        (b"next".hex(), "other_version"),
    }
    assert ours[0].last("neighbours")["neighbours"] == [ours[1].last("boot")["mote"]]
    assert ours[0].last("neighbours")["refused"]["other_config"] > 1


def test_pens_mode_finds_the_zones(world):
    pens = {"eps": {"temperature": 2, "humidity": 3}, "min_points": 10}
    zones = [{"sensors": [{"kind": "synthetic", "zone": zone}]} for zone in (0, 0, 1, 2)]
    boards = [world.add(settings(device=z, mode="pens", pens=pens, epoch_ms=60000)) for z in zones]
    world.run(30)
    world.run_until(lambda: all(b.last("clusters").get("epoch", 0) > 1 for b in boards), 200)
    found = [board.last("clusters") for board in boards]
    assert {(each["motes"], each["clusters"]) for each in found} == {(4, 3)}
    assert found[0]["cluster"] == found[1]["cluster"] != found[2]["cluster"]
