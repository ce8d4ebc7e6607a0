"""What a board says and obeys, and what it makes of its config."""

import json

import numpy as np
import pytest

from fakes.world import agree, settings
from manual import DOCS, blocks


def test_the_model_is_printed_in_the_users_units(world):
    zones = [{"sensors": [{"kind": "synthetic", "zone": zone}]} for zone in (0, 0, 1, 2)]
    boards = [world.add(settings(device=zone, interval_ms=100)) for zone in zones]
    world.run(45)
    world.run_until(lambda: agree(boards), 60)
    classes = sorted(boards[0].last("model")["classes"], key=lambda c: c["mean"])
    assert [c["share"] for c in classes] == pytest.approx([0.5, 0.25, 0.25], abs=0.001)
    for found, mean in zip(classes, ([8, 50], [20, 70], [32, 30]), strict=True):
        assert found["mean"] == pytest.approx(mean, abs=0.3)
        assert np.array(found["covariance"]) == pytest.approx(np.diag([0.36, 1]), abs=0.25)


def test_other_lines_wait_for_a_long_model_line(world):
    features = [{"name": f"f{n}", "low": 0, "high": 1} for n in range(8)]
    board = world.add(settings([], mode="alone", features=features, interval_ms=5, epoch_ms=2000))
    world.run(3)
    world.run_until(lambda: board.last("model"), 30)
    assert len(board.last("model")["classes"][0]["covariance"]) == 8
    assert [reading["seq"] for reading in board.events("reading")][:500] == list(range(1, 501))


def test_hello_is_answered_through_noise_and_bad_commands_are_named(world):
    board = world.add(settings(device={"name": 'a "b"\n'}))
    world.run(40)
    models = len(board.events("model"))
    board.type(b"\xff\xfe" * 300 + b"#hello\r\n#\xff\n#" + b"x" * 299 + b"\n#dance\n#save\n")
    world.run(1)
    assert board.last("info") | {"up": 0} == board.last("boot")
    assert board.last("info")["name"] == 'a "b"\n'
    assert len(board.events("model")) == models + 1 and board.events("memory")
    assert [error["cause"] for error in board.events("error")] == ["there is no command dance"]
    assert board.events("checkpoint")


def test_an_alarm_drives_its_pin(world):
    device = {"alarm_pin": 15, "sensors": [{"kind": "synthetic", "fault_after": 600}]}
    board = world.add(settings([], device, mode="alone"))
    world.run(299)
    assert board.pins[15] == 0
    world.run(30)
    assert board.pins[15] == board.last("reading")["alarm"] == 1


def test_the_manuals_main_py_runs_and_is_ten_lines_at_most(world):
    main = blocks(DOCS / "how-to/own-sensor.md", "python")[0].code
    assert len(main.splitlines()) <= 10
    board = world.add(settings(), platform="esp32", main=main)
    board.user_modules["my_sensor"] = type("M", (), {"celsius": lambda: 21, "percent": lambda: 40})
    world.run(2)
    assert board.last("reading")["values"] == {"temperature": 21, "humidity": 40}
    assert "\nlearning " in board.output


def test_the_manuals_config_runs(world):
    board = world.add(json.loads(blocks(DOCS / "reference/firmware.md", "json")[0].code))
    world.run(2)
    assert board.last("boot")["name"] == "north-bench" and board.last("link")["state"] == "up"


def test_what_a_config_does_not_use_is_not_imported(world):
    board = world.add(settings())
    world.run(2)
    loaded = {name.removeprefix("motewise.device.") for name in board.modules}
    assert {name for name in loaded if name.startswith(("links.", "sensors."))} == {
        "links.link",
        "links.espnow",
        "sensors.synthetic",
    }
    assert not loaded & {"setup", "assembly", "stored", "battery", "recovery"}


def test_the_loop_sleeps_between_deadlines(world):
    board = world.add(settings([], mode="alone", interval_ms=60000, epoch_ms=600000))
    waits = []
    sleep = board.sleep
    board.sleep = lambda milliseconds: (waits.append(milliseconds), sleep(milliseconds))
    world.run(600)
    assert len(waits) < 600


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("motewise.json", "{", "motewise.json is missing or damaged"),
        ("motewise.json", {}, "motewise.json needs features"),
        ("motewise.json", settings(version=2), "version must be"),
        ("motewise.json", settings([{"kind": "lora"}]), "a link is one of espnow"),
        ("motewise.json", settings([{"kind": "uart", "id": 0}]), "uart needs tx"),
        ("motewise.json", settings(device={"sensors": []}), "no sensor gives temperature, humid"),
        ("motewise.json", settings(device={"sensors": [{"kind": "sht3x"}]}), "sht3x needs sda"),
        ("motewise.json", settings(device={"checkpoint_ms": "1h"}), "checkpoint_ms must be"),
        ("motewise.json", settings(device={"alarm_pin": 99}), "invalid pin"),
        ("motewise.json", settings(features=[{"name": "a", "low": 0}]), "high"),
        ("motewise.json", settings(device={"sleep": "long"}), "sleep must be one of"),
        ("motewise.key", {"version": 1, "key": "00", "seed": "00"}, "a key of 16 bytes"),
    ],
)
def test_a_bad_config_gets_one_line_again_and_again_and_no_reset(world, file, content, cause):
    board = world.add(settings())
    board.flash.files[file] = (
        content if isinstance(content, str) else json.dumps(content)
    ).encode()
    world.run(95)
    assert len(board.events("error")) == 10 and not board.resets
    assert board.last("error")["where"] == "config" and cause in board.last("error")["cause"]
    assert "Traceback" not in board.output
