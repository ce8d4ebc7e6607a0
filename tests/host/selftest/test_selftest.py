"""`motewise selftest` on virtual boards."""

import json
import socket
import tomllib
from pathlib import Path

from motewise_host.selftest import findings
from motewise_host.serial.conversation import Conversation


def checks(board):
    return {check["name"]: check for check in board["checks"]}


def learn(port, readings):
    with Conversation(port) as conversation:
        assert any(f'"seq":{readings},' in line for line in conversation.listen(60))


def test_sound_boards_pass_and_carry_on_with_what_they_had_learned(run, rack):
    boards = rack(2)
    assert run("flash", "-y").status == 0
    learn(boards.ports[1], 60)
    result = run("selftest", "--json")
    assert result.status == 0 and result.json["ok"], result
    first, second = map(checks, result.json["boards"])
    assert {"kernels", "memory", "temperature", "link loopback", "frames"} <= set(first)
    assert all(check["ok"] for check in [*first.values(), *second.values()])
    assert "from mote-2 on loopback" in first["frames"]["detail"]
    with Conversation(boards.ports[1]) as conversation:
        info = conversation.greet()
    assert info.restored >= 50 and not info.last_error

    text = run("selftest", "--port", boards.ports[0])
    assert text.status == 0 and "not tried" in text.out and "two attached boards" in text.out
    secrets = json.loads((boards.files(0) / "motewise.key").read_text())
    chip = tomllib.loads(Path("fleet.toml").read_text())["motes"]["mote-1"]["chip"]
    for secret in secrets["key"], secrets["seed"], chip:
        assert secret not in text.out + result.out


def test_each_fault_is_named_and_spoils_no_other_check(run, rack, monkeypatch):
    boards = rack(3)
    Path("probe.py").write_text("def read():\n    raise OSError('no probe')\n")
    fleet = Path("fleet.toml")
    with socket.socket(type=socket.SOCK_DGRAM) as vacant:
        vacant.bind(("127.255.255.255", 0))
        elsewhere = f'[{{ kind = "loopback", port = {vacant.getsockname()[1]} }}]'
    fleet.write_text(
        fleet.read_text().replace('# files = ["main.py"]', 'files = ["probe.py"]')
        + '[motes.blind]\nsensors = [{ kind = "function", module = "probe" }]\n'
        + f'[motes.deaf]\npower = "battery"\nlinks = {elsewhere}\n'
    )
    run("flash", "--port", *boards.ports[:2])
    monkeypatch.setattr(findings, "own_checksum", lambda _: "another")
    result = run("selftest", "--json")
    assert result.status == 1 and "3 of 3 boards failed" in result.cause
    blind, deaf, blank = map(checks, result.json["boards"])
    assert blind["sensor"]["detail"] == "function: OSError: no probe"
    assert deaf["temperature"]["ok"] and deaf["link loopback"]["ok"] and deaf["memory"]["ok"]
    assert deaf["frames"] == {"name": "frames", "ok": False, "detail": "it hears no other board"}
    assert not deaf["kernels"]["ok"] and "not another" in deaf["kernels"]["detail"]
    assert "motewise flash" in blank["board"]["detail"]


def test_no_board_fails_and_a_pattern_that_matches_nothing_is_bad_input(run):
    assert run("selftest").status == 1
    assert run("selftest", "--port", "nothing*").status == 2
    assert "there is no port gone" in run("selftest", "--port", "gone").cause
