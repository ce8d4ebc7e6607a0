"""Fleets that an owner pushes to in virtual time. Their files are what `flash` would write.

`Bench` has whole boards on fake hardware, which boot through boot.py and the guard. `Site` has
hundreds of simulated motes, with the same update code and guard around the core alone.
"""

import builtins
import json
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from types import ModuleType, SimpleNamespace

import motewise
from fakes import chips
from fakes.flash import Flash
from fakes.world import XTENSAWIN_MPY, Board, World, _code
from fleets import fill
from motewise.base.config import Config
from motewise_host.boards import bundle, linked
from motewise_host.config import fleet_file, hardware, key
from motewise_host.flash import guarding, payload
from motewise_host.push import view
from motewise_host.push.campaign import Campaign
from motewise_host.push.goal import PARTS, Goal
from motewise_host.push.source import Peer, Source
from motewise_host.push.stream import Stream
from motewise_sim import topology
from motewise_sim.engine import world as engine
from motewise_sim.faults import Faults

OLD_BUNDLE = "0badcafe"
GUARD = "motewise.device.update.guard"
FLEET = """\
version = 1
board = "esp32"
interval = "2s"
epoch = "1m"
round = "250ms"
links = [{ kind = "espnow", channel = 1 }]
sensors = [{ kind = "synthetic" }]
[features]
temperature = { low = -10, high = 50, alarm_below = -5 }
humidity = { low = 0, high = 100 }
"""
PROBE = """\
from random import random
def read():
    return 20 + random() / 2, 50 + random()
"""
WITH_PROBE = 'files = ["probe.py"]\n' + FLEET.replace('"synthetic"', '"function", module = "probe"')
LIMIT = "alarm_below = -5", "alarm_below = 2"
NEW_KEY = "5a" * 16


@cache
def older_bundle(arch):
    """This firmware under another id, which makes it another to boards and host alike."""
    ours = linked.bundle_id()
    return {
        path.replace(ours, OLD_BUNDLE): content.replace(ours.encode(), OLD_BUNDLE.encode())
        for path, content in bundle.build(arch).items()
    }


class Owner:
    """A fleet's folder, and a push that is under way. Motes are m0, m1 and so on."""

    def __init__(self, folder, size, text=FLEET, own=None, wifi_password="", chips=None):
        self.path = folder / "fleet.toml"
        self.chips = chips or [chip_of(index) for index in range(size)]
        for index, chip in enumerate(self.chips):
            text += f'[motes.m{index}]\nchip = "{chip.hex()}"\n{(own or {}).get(index, "")}\n'
        self.path.write_text(text)
        key.write(folder / "fleet.key", "01" * 16)
        with open(folder / "fleet.key", "a") as file:
            file.write(f'wifi_password = "{wifi_password}"\n')
        self.streams = 0
        self.source = None

    @property
    def fleet(self):
        return fleet_file.read(self.path)

    @property
    def keys(self):
        return key.read(self.path.with_name("fleet.key"))

    def edit(self, old, new):
        assert old in self.path.read_text()
        self.path.write_text(self.path.read_text().replace(old, new, 1))

    def write(self, name, text):
        (self.path.parent / name).write_text(text)

    def flashed(self, code):
        fleet, keys = self.fleet, self.keys
        shared = code | payload.program_files(payload.user_files(fleet))
        return [
            shared
            | payload.settings_files(hardware.setup(fleet, f"m{n}"), keys, f"{n:064x}", chip.hex())
            | {"boot.py": guarding.BOOT_LINE, "update_guard.mpy": code.get("update_guard.mpy", b"")}
            for n, chip in enumerate(self.chips)
        ]

    def begin(self, say, now, firmware=False, stream=None, left_out=(), **secrets):
        """`say` puts a line on m0's cable."""
        parts = [part for part in PARTS if firmware or part != "firmware"]
        goal = Goal(self.fleet, replace(self.keys, **secrets), parts, "key" in secrets)
        self.streams += 1
        stream = stream or Stream(self.streams.to_bytes(4, "big") * 2)
        self.campaign = Campaign(goal, stream, now, left_out)
        self.source = Source(self.campaign, [Peer(goal.ids["m0"], True, say)], now)

    def hear(self, text, now):
        if self.source:
            self.source.hear(self.source.peers[0], text, now)

    @property
    def outcome(self):
        return view.outcome(self.campaign)

    def why(self, name):
        return next(mote["why"] for mote in self.outcome["motes"] if mote["name"] == name)


def chip_of(index):
    return b"\x02\0\0\0" + (index + 1).to_bytes(2, "big")


def running_bundle(files):
    """The id of the firmware that is whole in these files."""
    bundles = {OLD_BUNDLE: older_bundle("xtensawin"), linked.bundle_id(): bundle.build("xtensawin")}
    for name, code in bundles.items():
        if all(files.get(path) == code[path] for path in code if path.startswith("lib/")):
            return name
    raise AssertionError("the board has no whole firmware")


class PushedBoard(Board):
    """It runs the boot.py, main.py and modules that are in its flash, as MicroPython does."""

    def __init__(self, world, files):
        super().__init__(world, {}, main="import board; board.start()")
        self.flash.files = dict(files)
        self.radio.mac = chip_of(self.number - 1)
        self.user_modules["board"] = SimpleNamespace(start=self._start)
        self.has_code = any("lib/" in path for path in files)
        world.boards.append(self)

    def json(self, path):
        return json.loads(self.flash.files[path])

    @property
    def limit(self):
        return self.json("motewise.json")["features"][0]["alarm_below"]

    @property
    def temperature(self):
        return int(self.last("reading")["values"]["temperature"])

    def _start(self):
        def execfile(path):
            exec(self.flash.files[path], scope)

        scope = {"__builtins__": self._builtins | {"execfile": execfile}}
        self.bundle = None
        try:
            execfile("boot.py")
            self.bundle = running_bundle(self.flash.files) if self.has_code else linked.bundle_id()
            execfile("main.py")
        except AssertionError:
            raise
        except Exception as error:
            self.output += f"{error!r}\n"

    def _import(self, name, globals=None, locals=None, fromlist=(), level=0):
        if name == "motewise":
            return SimpleNamespace(VERSION=motewise.VERSION, BUNDLE=self.bundle)
        if name not in self.modules and (name == bundle.GUARD or f"{name}.py" in self.flash.files):
            module = ModuleType(name)
            module.__builtins__ = self._builtins
            exec(self.flash.files.get(f"{name}.py") or _code(GUARD), vars(module))
            self.modules[name] = module
        if name in self.modules and not name.startswith("motewise"):
            return self.modules[name]
        return super()._import(name, globals, locals, fromlist, level)


class Bench(World):
    """A row of boards, each of which hears only the next, with the cable at the first."""

    def __init__(self, owner, code=None, seed=1):
        super().__init__(seed)
        self.owner = owner
        self.in_range = lambda a, b: abs(a.number - b.number) == 1
        self.said = []
        self._heard = self._busy_until = 0
        self.plug_in(owner.flashed(code or {}))

    def plug_in(self, flashes):
        for files in flashes:
            PushedBoard(self, files)

    def say(self, text):
        self.said.append(text)
        self.boards[0].type(f"#push {text}\n".encode())

    def begin(self, **options):
        self.owner.begin(self.say, self.now / 1000, **options)

    def serve(self, until, seconds=900):
        end = self.now + 1000 * seconds
        while not until():
            assert self.now < end, (self.owner.outcome, self.boards[-1].output[-1500:])
            self.run(0.01 if self.now < self._busy_until else 0.1)
            output = self.boards[0].output
            for text in re.findall(r'^push .*"data":"(.*)"}$', output[self._heard :], re.M):
                self.owner.hear(text, self.now / 1000)
                self._busy_until = self.now + 100
            self._heard = len(output)
            self.owner.source.tick(self.now / 1000)

    def finish(self, answer=False):
        campaign = self.owner.campaign
        while not campaign.is_over:
            self.serve(lambda: campaign.is_over or campaign.question)
            if campaign.question:
                campaign.answer(answer)
        self.owner.source.is_ending = True
        end = self.now + 5000
        self.serve(lambda: self.now > end)
        return self.owner.outcome

    def push(self, answer=False, **options):
        self.begin(**options)
        return self.finish(answer)


class Life:
    """One simulated mote's own copy of the update code, from a reset to the next."""

    def __init__(self, flash):
        def reset():
            raise chips.Reset(chips.HARD_RESET)

        timer = SimpleNamespace(ONE_SHOT=0, init=lambda **_: None, deinit=int)
        implementation = SimpleNamespace(_mpy=XTENSAWIN_MPY)
        self.modules = {
            "os": SimpleNamespace(urandom=bytes, **flash.calls()),
            "sys": SimpleNamespace(platform="esp32", implementation=implementation, modules={}),
            "gc": SimpleNamespace(collect=int, mem_free=lambda: 100_000),
            "machine": SimpleNamespace(reset=reset, Timer=lambda _: timer),
            "time": SimpleNamespace(ticks_ms=int, ticks_diff=int),
        }
        self._builtins = vars(builtins) | {"__import__": self.load, "open": flash.open}
        self._builtins["const"] = int

    def load(self, name, *more):
        name = GUARD if name == bundle.GUARD else name
        if name not in self.modules:
            if not name.startswith("motewise.device"):
                return builtins.__import__(name, *more)
            self.modules[name] = module = ModuleType(name)
            module.__builtins__ = self._builtins
            exec(_code(name), vars(module))
        return self.modules[name]


class Site(engine.World):
    """A line on the cable takes as long as at 115,200 baud."""

    def __init__(self, owner, shape, seed, faults, code=None):
        self.network = topology.build(shape, len(owner.chips), seed)
        tables, radio = self.network.tables(), Faults(**faults).radio(0, False)
        config = Config(owner.fleet.settings())
        super().__init__(config, tables["spans"], tables["links"], radio, seed)
        self.audit.look = lambda *_: None  # of the epochs' weight, which other tests follow
        self.owner, self.has_code = owner, bool(code)
        self.flashes = [Flash() for _ in owner.chips]
        self.lives, self.started = {}, {}
        self.sent = Counter()  # bytes of the push's frames, by mote
        self.on_event, self.on_frame = self._note_event, self._note_frame
        self.statuses = []
        self._ids = list(owner.fleet.names())
        for index, files in enumerate(owner.flashed(code or {})):
            self.flashes[index].files = dict(files)
            self.power_up(index)

    def power_up(self, index):
        flash = self.flashes[index]
        life = self.lives[index] = Life(flash)
        if "motewise.trial" in flash.listdir():
            life.load(bundle.GUARD).boot()
        running = running_bundle(flash.files) if self.has_code else linked.bundle_id()
        life.modules["motewise"] = SimpleNamespace(BUNDLE=running)
        config = Config(json.loads(flash.files["motewise.json"]))
        mote = self.boot(index, int(self._ids[index], 16), config)
        fill(mote, index % 2, index)
        node = SimpleNamespace(mote=mote, readings=1, sensors=[], save_now=int)
        node.watchdog = SimpleNamespace(feed=int)
        door = life.load("motewise.device.update.door")
        mote.station.on_push = lambda sender, message: door.knock(node, sender, message)
        if "motewise.push/live" in flash.files:
            list(door.resume(node))
        self.started[index] = self.now
        self.serve(index)

    def serve(self, index):
        try:
            try:
                super().serve(index)
            except RuntimeError as error:
                self.lives[index].load(bundle.GUARD).fail(error)
                raise
        except chips.Reset:
            self.kill(index)
            self.at(self.now + 3000, self.power_up, index)

    def _note_frame(self, sender, frame):
        if 64 <= frame[24] < 255:
            self.sent[sender] += len(frame)

    def _note_event(self, index, name, fields):
        if name == "push":
            self.at(self.now + 10, lambda: self.owner.hear(fields["data"], self.now / 1000))
        elif name == "status":
            self.statuses.append((self.now, fields))

    def say(self, text):
        def arrive():
            if mote := self.motes[0]:
                mote.station.hear_push(b"", text.encode(), self.ticks(0))
                self.serve(0)

        self.at(self.now + 5 + len(text) // 11, arrive)

    def push(self, each_second=int, **options):
        """Returns the rounds until the host knows that all is done."""
        start = self.now
        self.owner.begin(self.say, start / 1000, **options)
        while not (self.owner.campaign.is_over or self.owner.campaign.question):
            self.run(self.now + 100)
            self.owner.source.tick(self.now / 1000)
            if not (self.now - start) % 1000:
                if self.motes[0]:
                    self.motes[0].attend(self.ticks(0))
                each_second()
        return (self.now - start) / self.config.round_ms
