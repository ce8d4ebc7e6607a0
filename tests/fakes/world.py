"""Boards that run the real firmware, from main.py on, over fake hardware and in virtual time.

Each board has a thread, and its own copy of motewise.device whose imports find that board's
hardware. One thread runs at a time, until it waits; so a run is the same every time.
"""

import __future__

import builtins
import json
import random
import threading
import traceback
from functools import cache
from types import ModuleType, SimpleNamespace

from fakes import chips, radios
from fakes.flash import Flash, PowerCut
from motewise_sim.porting import port
from support import ROOT

WRAP = 1 << 30
XTENSAWIN_MPY = 10 << 10 | 3 << 8 | 6
KEY = "000102030405060708090a0b0c0d0e0f"
FEATURES = [
    {"name": "temperature", "low": -10, "high": 50},
    {"name": "humidity", "low": 0, "high": 100},
]


def settings(links=({"kind": "espnow"},), device=None, **core):
    """A config with short periods."""
    quick = {"features": FEATURES, "round_ms": 200, "epoch_ms": 20000, "interval_ms": 500}
    usual = {"sensors": [{"kind": "synthetic"}], "links": list(links)}
    return quick | core | {"device": usual | (device or {})}


@cache
def _code(name):
    path = ROOT / "firmware" / name.replace(".", "/")
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return compile(port(path.read_text()), path, "exec", __future__.annotations.compiler_flag)


class World:
    def __init__(self, seed=1):
        self.now = 0
        self.random = random.Random(seed)
        self.boards = []
        self.loss = 0
        self.in_range = lambda a, b: True
        self.access_point = radios.AccessPoint()
        self._until = 0
        self._baton = threading.Semaphore(0)

    def add(self, config, **options):
        self.boards.append(Board(self, config, **options))
        return self.boards[-1]

    def run(self, seconds):
        self._until = self.now + round(seconds * 1000)
        while (board := self._next()) is not None:
            self.now = max(self.now, board.due)
            self.resume(board)
        self.now = self._until

    def run_until(self, condition, seconds):
        for _ in range(seconds):
            if condition():
                return
            self.run(1)
        assert condition(), "\n\n".join(board.output[-1500:] for board in self.boards[:4])

    def _next(self):
        board = min(self.boards, key=lambda board: board.due)
        return board if board.due <= self._until else None

    def resume(self, board):
        board.baton.release()
        self._baton.acquire()
        if board.escaped:
            escaped, board.escaped = board.escaped, None
            raise escaped

    def close(self):
        for board in self.boards:
            if not board.ended:
                board.pending = SystemExit()
                self.resume(board)


class Board:
    def __init__(self, world, config, platform="esp32", ticks=0, key=KEY, main=None):
        self.world = world
        self.number = len(world.boards) + 1
        self.platform = platform
        self.main = main
        self.flash = Flash()
        self.flash.files["motewise.json"] = json.dumps(config).encode()
        secrets = {"version": 1, "key": key, "seed": f"{self.number:064x}"}
        self.flash.files["motewise.key"] = json.dumps(secrets | {"wifi_password": "pw"}).encode()
        self.user_modules = {}
        self.heap_free = 100_000
        self.i2c, self.one_wire, self.dht, self.volts, self.uarts = {}, {}, {}, {}, {}
        self.pins = {}
        self.pin_history = []
        self.held_pins = set()
        self.rtc_memory = b""
        self.radio = radios.Radio(self)
        self.watchdog_ms = self.timer = None
        self.fed = self.asleep_ms = 0
        self.resets = []
        self.output = ""
        self.typed = bytearray()
        self.due = world.now
        self.polling = self.sleeping = self.ended = False
        self.pending = self.escaped = None
        self.baton = threading.Semaphore(0)
        self._first_ticks = ticks
        self._events, self._parsed = [], 0
        threading.Thread(target=self._live, daemon=True).start()

    # For tests

    def events(self, name):
        *lines, _ = self.output[self._parsed :].split("\n")
        for line in lines:
            self._parsed += len(line) + 1
            event, _, body = line.partition(" ")
            if body.startswith("{"):
                self._events.append((event, json.loads(body, parse_constant=lambda _: 1 / 0)))
        return [fields for event, fields in self._events if event == name]

    def last(self, name):
        return (self.events(name) or [{}])[-1]

    def type(self, data):
        if not self.sleeping:
            self.typed += data
            self.wake()

    def interrupt(self, error):
        self.pending = error
        self.due = self.world.now

    def power_cycle(self):
        self.interrupt(PowerCut())

    # For the fake hardware

    def wake(self):
        if self.polling:
            self.due = min(self.due, self.world.now + 1)

    def sleep(self, milliseconds):
        world = self.world
        self.due = world.now + milliseconds
        bites = self.fed + self.watchdog_ms if self.watchdog_ms else float("inf")
        self.due = min(self.due, bites, self.timer[0] if self.timer else bites)
        if world._next() is self:
            world.now = self.due
        else:
            world._baton.release()
            self.baton.acquire()
        if self.pending:
            pending, self.pending = self.pending, None
            raise pending
        if world.now >= bites:
            raise chips.Reset(chips.WDT_RESET)
        if self.timer and world.now >= self.timer[0]:
            (_, callback), self.timer = self.timer, None
            callback(None)

    def ticks_ms(self):
        return (self._first_ticks + self.world.now - self._booted) % WRAP

    def _live(self):
        self.baton.acquire()
        self.reset_cause = chips.PWRON_RESET
        while not isinstance(self.pending, SystemExit):
            try:
                self._boot()
            except PowerCut:
                self.reset_cause, self.rtc_memory = chips.PWRON_RESET, b""
            except chips.Reset as reset:
                self.reset_cause = reset.args[0]
            except SystemExit:
                break
            except BaseException as error:
                self.escaped = error
                break
            self.resets.append(self.reset_cause)
        self.due = float("inf")
        self.ended = True
        self.world._baton.release()

    def _boot(self):
        self._booted = self.world.now
        self.watchdog_ms = self.timer = None
        self.polling = self.sleeping = False
        self.output += "\n"
        self.radio.reset()
        self.flash.power_on()
        self.modules = {}
        self.heap_has_grown = False
        self._hardware = self._system() | chips.modules(self) | radios.modules(self)
        self._builtins = vars(builtins) | {"__import__": self._import, "open": self.flash.open}
        self._builtins["print"] = lambda *parts: self._write(" ".join(map(str, parts)) + "\n")
        self._builtins["const"] = int
        exec(self.main or _code("main"), {"__builtins__": self._builtins})
        while True:  # the REPL
            self.sleep(1 << 40)

    def _import(self, name, globals=None, locals=None, fromlist=(), level=0):
        if module := self._hardware.get(name) or self.user_modules.get(name):
            return module
        if not name.startswith("motewise.device"):
            self.heap_has_grown |= name == "motewise.mote"
            return builtins.__import__(name, globals, locals, fromlist, level)
        if name not in self.modules:
            module = ModuleType(name)
            module.__builtins__ = self._builtins
            exec(_code(name), vars(module))
            self.modules[name] = module
            if name != "motewise.device":
                parent, _, child = name.rpartition(".")
                setattr(self._import(parent), child, module)
        for child in fromlist or ():
            if child and not hasattr(self.modules[name], child):
                self._import(f"{name}.{child}")
        return self.modules[name]

    def _write(self, text):
        self.output += text

    def _system(self):
        def ticks_add(ticks, delta):
            if not -WRAP // 2 < delta < WRAP // 2:
                raise OverflowError("ticks interval overflow")
            return (ticks + delta) % WRAP

        def read(count):
            assert len(self.typed) >= count, "this would block"
            data, self.typed[:count] = bytes(self.typed[:count]), b""
            return data

        stdin = SimpleNamespace(readable=lambda: self.typed, buffer=SimpleNamespace(read=read))
        chip = {"esp32": "ESP32", "rp2": "Raspberry Pi Pico W with RP2040"}[self.platform]
        return {
            "sys": SimpleNamespace(
                platform=self.platform,
                implementation=SimpleNamespace(_machine=chip, _mpy=XTENSAWIN_MPY),
                modules=self.modules,
                argv=[],
                stdin=stdin,
                stdout=SimpleNamespace(write=self._write),
                print_exception=lambda e: self._write("".join(traceback.format_exception(e))),
            ),
            "time": SimpleNamespace(
                ticks_ms=self.ticks_ms,
                ticks_us=lambda: self.ticks_ms() * 1000 % WRAP,
                ticks_add=ticks_add,
                ticks_diff=lambda a, b: (a - b + WRAP // 2) % WRAP - WRAP // 2,
                sleep_ms=self.sleep,
            ),
            "select": SimpleNamespace(poll=lambda: Poller(self)),
            "os": SimpleNamespace(urandom=self.world.random.randbytes, **self.flash.calls()),
            "random": SimpleNamespace(random=self.world.random.random),
            "gc": SimpleNamespace(
                collect=int, threshold=int, mem_free=lambda: self.heap_free, mem_alloc=lambda: 70000
            ),
        }


class Poller:
    def __init__(self, board):
        self._board = board
        self._streams = []

    def register(self, stream, mask):
        self.unregister(stream)
        self._streams.append(stream)

    def unregister(self, stream):
        self._streams = [other for other in self._streams if other is not stream]

    def poll(self, timeout_ms):
        assert timeout_ms == 0
        return [(stream, 1) for stream in self._streams if stream.readable()]

    def ipoll(self, timeout_ms):
        """Every turn of the loop costs a millisecond, so queues fill as they would."""
        assert timeout_ms >= 0, "this would wait for ever"
        board = self._board
        board.polling = True
        board.sleep(1 if self.poll(0) else max(timeout_ms, 1))
        board.polling = False
        return self.poll(0)


def agree(boards, motes=None):
    """Whether all hold one model, and it has the weight of that many motes."""
    models = [board.last("model") for board in boards]
    same = len({model.get("digest") for model in models}) == 1
    return same and models[0].get("motes") == (motes or len(boards))
