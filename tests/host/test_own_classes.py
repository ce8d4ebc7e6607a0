"""A summary, a rule and a choice of neighbour of the user's own, from fleet.toml to boards."""

import json
from pathlib import Path

import pytest

from motewise.base.config import Config
from motewise_host.config.fleet_file import load
from motewise_sim import Boxes, simulate
from motewise_sim.errors import InputError
from virtual_fleet import query, running, wait_for

FLEET = """
board = "unix"
files = ["dial.py", "own.py"]
interval = "100ms"
epoch = "6s"
round = "100ms"
classes = 2
entries = 6
sensors = [{ kind = "function", module = "dial" }]
features.t = { low = 0, high = 16383, alarm_above = 15000 }
features.h = { low = 0, high = 16383 }
"""
STEPS = [(0, 30), (17, 0), (40, 11), (5, 5), (22, 50), (31, 42), (9, 19)]
CORNERS = [(1000, 2000), (1100, 2050), (9000, 500)]
DIAL = f"""
turn = 0

def read():
    global turn
    turn += 1
    with open("dial") as file:
        return [float(at) + by for at, by in zip(file.read().split(), {STEPS}[turn % 7])]
"""
OWN = """
import struct

class Warmest:
    def configure(self, features):
        self.axis = [each["name"] for each in features].index("t")

    def summarise(self, reading):
        return round(reading[self.axis])

    def merge(self, a, b):
        return max(a.summary, b.summary)

    def cost(self, a, b):
        return abs(a.summary - b.summary)

    def pack(self, summary):
        return struct.pack(">H", summary)

    def unpack(self, data):
        return struct.unpack(">H", data)[0]

class Broken(Warmest):
    def cost(self, a, b):
        raise KeyError("oops")

    def pack(self, summary):
        return bytes(300)

class Spread:
    def cost(self, a, b):
        return abs(a.mean[0] - b.mean[0]) + 1e-9 * a.weight * a.covariance[0][0]

class InTurn:
    def choose(self, neighbours):
        return max(neighbours, key=lambda each: (each.waited, each.chosen, each.luck, each.id))
"""


def write_fleet(more):
    Path("fleet.toml").write_text(more + FLEET)
    Path("dial.py").write_text(DIAL)
    Path("own.py").write_text(OWN)


def turn_dial(boards, number, t, h):
    Path("next").write_text(f"{t} {h}")
    Path("next").replace(boards.files(number) / "dial")


@pytest.fixture
def flash(run, rack):
    def start(count, more):
        boards = rack(count)
        write_fleet(more)
        for number in range(count):
            turn_dial(boards, number, *CORNERS[number])
        flashed = run("flash", "--port", "boards/tty*")
        assert flashed.status == 0, flashed
        return boards

    return start


def said(event):
    texts = query("fleet.db", "SELECT text FROM lines WHERE text LIKE ? ORDER BY id", event + " {%")
    return [json.loads(text.partition(" ")[2]) for (text,) in texts]


def latest_summaries():
    return [
        sorted(each["summary"] for each in line["classes"])
        for line in {line["mote"]: line for line in said("summaries")}.values()
    ]


def test_boards_make_the_boxes_that_the_simulator_does_and_keep_their_limits(flash):
    readings = [[(t + dt, h + dh) for dt, dh in STEPS] * 3 for t, h in CORNERS]
    keywords = {"k": 2, "summary": Boxes(), "ranges": {"x1": (0, 16383), "x2": (0, 16383)}}
    boxes = [[[1000, 1140], [2000, 2100]], [[9000, 9040], [500, 550]]]
    for runtime in "cpython", "micropython":
        classes = simulate(readings, runtime=runtime, **keywords).summary()["classes"]
        assert sorted(each["summary"] for each in classes) == boxes

    boards = flash(3, 'summary = "Boxes"')
    with running("monitor", "--port", "boards/tty*"):
        wait_for(lambda: latest_summaries() == [boxes] * 3)
        turn_dial(boards, 2, 16000, 500)
        wait_for(lambda: any(each["reason"] == "above_limit" for each in said("cause")))
    shares = sorted(each["share"] for each in said("model")[-1]["classes"])
    assert shares == pytest.approx([1 / 3, 2 / 3], abs=1e-3)
    assert said("error") == []


def test_boards_run_all_three_from_the_users_file(flash):
    named = 'summary = "own.py:Warmest"\nneighbour = "own.py:InTurn"\nrule = "own.py:Spread"\n'
    flash(3, named + 'schedule = "diffuse"')
    with running("monitor", "--port", "boards/tty*"):
        wait_for(lambda: latest_summaries() == [[1140, 9040]] * 3)
    assert said("error") == []


def test_a_board_whose_summary_is_broken_says_so_and_still_alarms(flash):
    boards = flash(1, 'summary = "own.py:Broken"\nmode = "alone"')
    with running("monitor", "--port", "boards/tty*"):
        wait_for(lambda: said("summaries"))
        turn_dial(boards, 0, 16000, 500)
        wait_for(lambda: any(each["reason"] == "above_limit" for each in said("cause")))
        wait_for(lambda: said("error"))
    assert {each["where"] for each in said("error")} == {"plugin"}
    assert {each["cause"] for each in said("error")} <= {
        "what the summary's pack returns must be 1 to 100 bytes, not 300",
        "the summary's cost raised KeyError: oops",
    }


def test_motes_have_their_own_rules_and_hear_only_those_with_their_summary(run):
    write_fleet('rule = "own.py:Spread"\nmotes.plain.rule = ""\nsummary = "own.py:Warmest"')
    fleet = load(Path("fleet.toml"))
    assert (fleet.settings()["rule"], fleet.settings("plain")["rule"]) == ("own.py:Spread", "")
    fingerprint = Config(fleet.settings()).fingerprint
    assert Config(fleet.settings("plain")).fingerprint == fingerprint
    Path("own.py").write_text(OWN.replace(">H", "<H"))
    assert Config(load(Path("fleet.toml")).settings()).fingerprint != fingerprint


def test_replay_finds_the_classes_beside_the_config(run, tmp_path, monkeypatch):
    write_fleet('summary = "own.py:Warmest"\nmotes.b.rule = "own.py:Spread"')
    rows = [
        f"{name},{t + dt},{h + dh}\n"
        for dt, dh in STEPS * 20
        for name, (t, h) in zip("abc", CORNERS, strict=True)
    ]
    (tmp_path / "logs").mkdir()
    monkeypatch.chdir("logs")
    Path("log.csv").write_text("mote,t,h\n" + "".join(rows))
    result = run("replay", "log.csv", "--config", "../fleet.toml", "--interval", "1s", "--json")
    assert sorted(each["summary"] for each in result.json["classes"]) == [1140, 9040]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('summary = "Warmest"', "summary: must name a class as file.py:Name"),
        ('summary = "other.py:Warmest"', "add it to `files`"),
        ('motes.a.rule = "own.py:Absent"', "motes.a.rule: own.py has no class Absent"),
        ('neighbour = "own.py:InTurn"', 'only under schedule = "diffuse"'),
        ('summary = "Boxes"\nmode = "pens"', "takes no summary"),
    ],
)
def test_a_mistake_in_the_fleet_file_is_named(run, line, cause):
    write_fleet(line)
    with pytest.raises(InputError, match=cause):
        load(Path("fleet.toml"))
