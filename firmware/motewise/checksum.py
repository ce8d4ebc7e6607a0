"""A fixed scene whose checksum is the same wherever the kernels are compiled and run rightly.

Two small motes learn made-up readings, gossip over sealed frames, and judge by their model.
"""

from __future__ import annotations

from array import array
from binascii import crc32

from motewise.base.config import Config
from motewise.base.grid import GRID_TOP
from motewise.base.kernel import const
from motewise.base.rng import Rng
from motewise.mote import Mote
from motewise.wire.ccm import Ccm
from motewise.wire.frames import BOOT_BYTES

_READINGS = const(84)
_ODD_READINGS = const(8)  # at the end, to raise an alarm
_INTERVAL_MS = const(250)


def checksum(pens: bool) -> str:
    """Of every verdict and frame, and of the motes' state at the end."""
    config = Config(
        {
            "features": [{"name": name, "low": 0, "high": GRID_TOP} for name in "xyz"],
            "mode": "pens" if pens else "gossip",
            "pens": {"eps": GRID_TOP // 8, "min_points": 4, "max_points": 16},
            "verdict": {"learning_readings": 32},
            "entries": 8,
            "round_ms": _INTERVAL_MS,
            "interval_ms": _INTERVAL_MS,
            "epoch_ms": 100 * _INTERVAL_MS,
        }
    )
    motes = []
    for byte in b"\1", b"\2":
        motes.append(Mote(config, 4 * byte, BOOT_BYTES * byte, Ccm(bytes(16)), 0))
    rng = Rng(1)
    point = array("i", bytes(4 * config.dims))
    crc = 0
    for number in range(_READINGS):
        now = number * _INTERVAL_MS
        for index, mote in enumerate(motes):
            zone = index + rng.below(2) if number < _READINGS - _ODD_READINGS else 6
            for axis in range(config.dims):
                point[axis] = GRID_TOP // 10 * (zone + axis) + rng.below(GRID_TOP // 32)
            judge = mote.observe(point, now)
            crc = crc32(array("i", (judge.verdict, judge.score, judge.class_id)), crc)
            while not mote.step(now):
                pass
            while mote.outbox:
                frame = mote.outbox.pop(0)
                crc = crc32(frame, crc)
                motes[1 - index].receive(frame, now)
    for mote in motes:
        crc = crc32(mote.tree.words, crc32(mote.judge().state, crc))
    return crc.to_bytes(4, "big").hex()
