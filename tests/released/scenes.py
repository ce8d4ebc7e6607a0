"""What make.py plays to the release and the tests play to today's code, so it imports neither."""

import itertools
import math
import random
from pathlib import Path
from types import SimpleNamespace

SAMPLES = Path(__file__).parent
# Each board's name in fleet.toml, the fleet's mode when it was flashed, and its zone of weather
BOARDS = {
    "gossip": ("north-bench", "gossip", 0),
    "battery": ("pond", "gossip", 1),
    "alone": ("north-bench", "alone", 0),
    "pens": ("north-bench", "pens", 0),
}
OLDER, NEWER = "motewise.state1", "motewise.state0"
INTERVAL_S = 2
READINGS_BEFORE = 2100
READINGS_AFTER = 40  # all of them before a new model can come


def fleet_text(mode):
    text = (SAMPLES / "fleet.toml").read_text("utf-8").replace('"gossip"', f'"{mode}"')
    return text if mode == "gossip" else text.replace("entries = 40", "entries = 12")


def stored_files(name):
    return {file.name: file.read_bytes() for file in (SAMPLES / name).iterdir()}


def weather(zone, number):
    """A day is 600 readings long."""
    noise = random.Random(f"{zone} {number}").random
    sun = math.sin(2 * math.pi * number / 600)
    values = 8 + 10 * zone + 3 * sun, 80 - 20 * zone - 6 * sun, 1000 + 2 * sun
    return [round(value + noise() / 2, 2) for value in values]


def overheated(reading):
    return [reading[0] + 30, *reading[1:]]


def add_board(world, files, readings=()):
    """Its sensor gives those readings, and then nothing."""
    board = world.add({})
    board.flash.files = dict(files)
    values = itertools.chain(readings, itertools.repeat([None] * 3))
    board.user_modules["probe"] = SimpleNamespace(read=values.__next__)
    board.volts[35] = 1.5
    return board


def carry_on(world, name, files, neighbours_files):
    """What a board says when it starts from `files`, beside a neighbour that measures nothing."""
    zone = BOARDS[name][2]
    readings = [weather(zone, READINGS_BEFORE + number) for number in range(READINGS_AFTER)]
    readings[0] = overheated(readings[0])
    readings[25] = weather(2, READINGS_BEFORE)
    readings[30][1] = None
    board = add_board(world, files, readings)
    add_board(world, neighbours_files)
    world.run_until(lambda: len(board.events("model")) >= 2, 3600)
    restored, renewed = board.events("model")[:2]
    return {
        "errors": board.events("error"),
        "weight": board.last("boot")["restored"],
        "model": restored,
        "next_model": renewed,
        "readings": [
            [reading[key] for key in ("verdict", "class", "score", "alarm")]
            for reading in board.events("reading")[:READINGS_AFTER]
        ],
    }
