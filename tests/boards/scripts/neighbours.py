"""The rest of quick_board.py's site: motes without a device loop, and a host.

Arguments: the seconds to run for, and `busy` to add a battery mote and the host's commands.

    from the board   ticks[4], length[2], a frame; with none, it asks what has come
    the answer       ticks[4] when it must ask again, 1 if from the host, length[2], bytes
"""

import json
import random
import struct
import sys

from motewise.base.config import Config
from motewise.gossip.epochs import Epochs
from motewise.mote import Mote
from motewise.wire.ccm import Ccm

MASK = (1 << 30) - 1
HOST_MS = 10_000
seconds, busy = int(sys.argv[1]), "busy" in sys.argv
with open("motewise.json") as file:
    settings = json.load(file)
with open("motewise.key") as file:
    key = bytes.fromhex(json.load(file)["key"])
hosted = settings.get("power") != "battery"  # or else the host is at a neighbour
waiting = []  # for the board


def noise():
    return 0.02 * (random.random() + random.random() + random.random() - 1.5)


class Neighbour:
    def __init__(self, number, power):
        self.config = Config(settings | {"power": power})
        self.id = bytes([number + 1] * 4)
        self.mote = None
        self.due = self.next_reading = 700 * number

    def sense(self, now):
        """From the synthetic sensor's three zones, and as many more as there are classes."""
        zone = random.randrange(self.config.classes)
        shares = [
            0.3 + 0.2 * ((zone + axis) % 3) + 0.03 * (zone // 3) + noise()
            for axis in range(self.config.dims)
        ]
        features = self.config.features
        reading = [f["low"] + share * (f["high"] - f["low"]) for f, share in zip(features, shares)]  # noqa: B905
        self.mote.sense(reading, now & MASK)

    def step(self, now):
        if not self.mote:
            self.mote = Mote(self.config, self.id, self.id[:1] * 9, Ccm(key), now)
            for _ in range(3 * self.config.entries):
                self.sense(now)
        if now >= self.next_reading:
            self.next_reading += self.config.interval_ms
            self.sense(now)
        self.due = min(now + self.mote.step(now & MASK), self.next_reading)
        self.mote.events.clear()
        while self.mote.outbox:
            frame = self.mote.outbox.pop(0)
            waiting.append((0, frame))
            broadcast(frame, now, self)


def broadcast(frame, now, sender=None):
    for each in neighbours:
        if each is not sender and each.mote and each.mote.listening:
            each.mote.receive(frame, now & MASK)
            each.due = now


def be_the_host(now):
    if hosted:
        waiting.append((1, b"#host\n"))
        if busy and neighbours and now % 600_000 == 300_000:
            waiting.append((1, b"#identify 01010101\n"))
    elif neighbours and neighbours[0].mote:
        neighbours[0].mote.attend(now & MASK)
        neighbours[0].due = now


def run():
    now, ticks, host_due = 0, None, HOST_MS
    while head := sys.stdin.buffer.read(6):
        later, length = struct.unpack("<IH", head)
        now += 0 if ticks is None else (later - ticks) & MASK
        ticks = later
        if length:
            broadcast(sys.stdin.buffer.read(length), now)
            continue
        if now >= 1000 * seconds:
            return
        if now >= host_due:
            be_the_host(now - now % HOST_MS)
            host_due = now - now % HOST_MS + HOST_MS
        due = host_due
        for each in neighbours:
            while each.due <= now:
                each.step(now)
        for each in neighbours:
            due = min(due, each.due)
        from_host, data = waiting.pop(0) if waiting else (0, b"")
        due = ticks if waiting else (ticks + max(due - now, 0)) & MASK
        sys.stdout.buffer.write(struct.pack("<IBH", due, from_host, len(data)) + data)


random.seed(1)
if hosted:  # whoever starts an epoch is its sink, and that must be the board
    Epochs.start = lambda _: None
powers = ["mains"] * 3 + ["battery"] * busy if settings.get("mode") != "alone" else []
neighbours = [Neighbour(number, power) for number, power in enumerate(powers)]
run()
