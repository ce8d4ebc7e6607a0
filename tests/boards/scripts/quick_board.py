"""An ESP32's hardware as the least that main.py can run on, in virtual time, in its own heap.

Idle turns of the loop never leave the interpreter, which makes a week cheap. The rest of the site
is neighbours.py, which has the format of the pipes.
"""

import gc
import random
import struct
import sys as real_sys
from time import ticks_add, ticks_diff

now = due = (1 << 30) - 5000  # ticks soon wrap
frame = None
typed = b""
pipe = open("/dev/stdin", "rb")  # noqa: SIM115
held = [None, None]  # what espnow.py and modespnow.c keep on the heap


def nothing(*_, **__):
    pass


def tell(data):
    real_sys.stderr.write(struct.pack("<IH", now, len(data)) + data)


def sleep(ms):
    """Until then, or until something comes."""
    global now, due, frame, typed
    until = ticks_add(now, ms or 1)
    while not (frame or typed):
        if ticks_diff(due, until) > 0:
            now = until
            return
        if ticks_diff(due, now) > 0:
            now = due
        tell(b"")
        head = pipe.read(7)
        if not head:
            print("\nloaded", *real_sys.modules)
            real_sys.exit()
        due, from_host, length = struct.unpack("<IBH", head)
        if from_host:
            typed = pipe.read(length)
        elif length:
            frame = pipe.read(length)


class Hardware:
    """Every module and object in one, as each class would cost heap."""

    platform = "esp32"
    modules, argv, stdout = real_sys.modules, (), real_sys.stdout
    STA_IF = PM_NONE = OUT = 0
    feed = register = unregister = add_peer = init = value = nothing

    def __call__(self, *_, **__):
        return self

    def print_exception(self, error):
        real_sys.print_exception(error)
        real_sys.exit()

    def unique_id(self):
        return b"a chip"

    def urandom(self, count):
        return bytes(count)

    def ticks_us(self):
        return now

    def lightsleep(self, ms):
        global now, frame
        now, frame = ticks_add(now, ms), None

    def poll(self, timeout_ms=None):
        return self if timeout_ms is None else typed

    def ipoll(self, timeout_ms):
        global frame
        frame = None if self.deaf else frame
        sleep(timeout_ms)
        return ((self,),) if typed else ()

    def read(self, count):
        global typed
        data, typed = typed[:count], typed[count:]
        return data

    def active(self, on):
        self.deaf = not on

    def config(self, name=None, rxbuf=0, **_):
        if rxbuf:
            held[1] = None
            held[:] = held[0] or bytearray(250), bytearray(rxbuf)
        return 1

    def recv(self, timeout_ms):
        global frame
        received, frame = [None, frame], None
        return received

    def send(self, mac, data):
        global due
        due = now
        tell(data)


it = Hardware()
it.stdin = it.buffer = it.WDT = it.Pin = it.WLAN = it.ESPNow = it.deaf = it
it.ticks_add, it.ticks_diff = ticks_add, ticks_diff
it.ticks_ms, it.sleep_ms = it.ticks_us, it.lightsleep  # a method cannot be imported
for name in "sys", "os", "time", "select", "machine", "network", "espnow":
    real_sys.modules[name] = it
random.seed(1)
gc.collect()
