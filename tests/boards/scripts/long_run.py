"""On the 32-bit interpreter: two motes' real loops, in virtual time, from just before ticks wrap.

Arguments: the folder of each mote, the number of readings. Prints the live heap ten times.
"""

import gc
import os
import sys
import time as real_time

WRAP = 1 << 30


class time:
    now = WRAP - 5000
    wraps = 0
    ticks_add = real_time.ticks_add
    ticks_diff = real_time.ticks_diff

    @staticmethod
    def ticks_ms():
        return time.now

    ticks_us = ticks_ms


class Wire:
    """As `machine.UART`. A mote's UART number is also its number."""

    queues = [b"", b""]

    def __init__(self, number, *_, **__):
        self.number = number

    def any(self):
        return len(Wire.queues[self.number])

    def read(self, _):
        data, Wire.queues[self.number] = Wire.queues[self.number], b""
        return data

    def write(self, data):
        Wire.queues[1 - self.number] += data

    def txdone(self):
        return True

    def deinit(self):
        pass


class Inert:
    IN = PULL_UP = 0

    def __init__(self, *_):
        pass

    register = unregister = __init__


class machine:
    UART = Wire
    Pin = Inert


class select:
    poll = Inert


sys.modules.update(time=time, machine=machine, select=select)

from motewise.device.supervisor import start  # noqa: E402
from motewise.device.watchdog import Watchdog  # noqa: E402


def run(folders, readings):
    nodes = []
    for folder in folders:
        os.chdir(folder)
        nodes.append(start(Watchdog(), None, True, ""))
    for tenth in range(1, 11):
        while sum(node.readings for node in nodes) < readings * tenth // 10:
            wait_ms = min(nodes[0].turn(), nodes[1].turn())
            if not any(Wire.queues):
                later = time.ticks_add(time.now, wait_ms)
                time.wraps += later < time.now
                time.now = later
        gc.collect()
        used = gc.mem_alloc()
        info = nodes[0].mote.site.info()
        print(used, info["epoch"], info["motes"], time.wraps, file=sys.stderr)


run(sys.argv[1:3], int(sys.argv[3]))
