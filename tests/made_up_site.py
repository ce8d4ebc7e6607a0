"""A greenhouse that does not exist: its fleet.toml, its log, and a real monitor that shows it."""

import json
import math
import random
import re
import shutil
import sqlite3
import threading
import time
import urllib.request
from contextlib import ExitStack, closing, contextmanager

from motewise.device.identity import mote_id
from motewise_host.log import database
from virtual_fleet import Wire, line, query, running, status_line, wait_for

FEATURES = ["temperature", "humidity"]
FLEET_TOML = """name = "greenhouse"
sensors = [{ kind = "sht3x" }]
[features]
temperature = { low = -40, high = 85, alarm_below = 2 }
humidity = { low = 0, high = 100 }
"""


def weather(at):
    """Temperature and humidity, by the day and the season."""
    day = math.sin(2 * math.pi * (at / 86400 - 0.35)) + 0.25 * math.sin(4 * math.pi * at / 86400)
    clouds = math.sin(at / 190_000) * math.sin(at / 71_000)
    warmth = 3.5 * day + 1.5 * clouds - 3 * math.cos(2 * math.pi * at / 31_557_600)
    return 21 + warmth, 70 - 2.2 * warmth


class Site:
    """The first mote is on the cable, and passes on the records of the others."""

    def __init__(self, folder, names, columns=4):
        self.folder, self.log = folder, folder / "fleet.db"
        chips = {name: f"{number + 1:016x}" for number, name in enumerate(names)}
        self.ids = {name: mote_id(bytes.fromhex(chip)).hex() for name, chip in chips.items()}
        self.offsets = {name: random.Random(name).uniform(-1.5, 1.5) for name in names}
        self.sink = names[0]
        self._seq = 0
        self._sending = threading.Lock()
        motes = [
            f'[motes.{name}]\nchip = "{chips[name]}"\n'
            f"position = {{ x = {6 * (n % columns)}, y = {-4 * (n // columns)} }}\n"
            for n, name in enumerate(names)
        ]
        (folder / "fleet.toml").write_text(FLEET_TOML + "".join(motes))

    def fill_log(self, days, step_s=600):
        """Up to now. A log that is there already keeps its version."""
        if not self.log.exists():
            with database.opened(self.log, "rwc"):
                pass
        with closing(sqlite3.connect(self.log)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("PRAGMA journal_mode = OFF")
            self._fill(db, time.time() - days * 86400, step_s, int(days * 86400 / step_s))
            db.commit()
            db.execute("PRAGMA journal_mode = WAL")

    def _fill(self, db, start, step_s, steps):
        noise = random.Random(0)
        for table in "lines", "readings", "statuses", "models", "incidents", "feature_sets":
            db.execute(f"DELETE FROM {table}")
        db.execute("INSERT INTO feature_sets VALUES (1, ?)", [json.dumps(FEATURES)])
        db.execute("CREATE TEMP TABLE ticks (tick INTEGER PRIMARY KEY, at, t, h, noise)")
        db.execute("CREATE TEMP TABLE fleet (number INTEGER PRIMARY KEY, mote, name, warmer)")
        times = (start + tick * step_s for tick in range(steps))
        ticks = ((n, at, *weather(at), noise.gauss(0, 0.2)) for n, at in enumerate(times))
        db.executemany("INSERT INTO ticks VALUES (?,?,?,?,?)", ticks)
        fleet = [(n, self.ids[name], name, self.offsets[name]) for n, name in enumerate(self.ids)]
        db.executemany("INSERT INTO fleet VALUES (?,?,?,?)", fleet)
        number, at = f"1 + tick * {len(fleet)} + number", f"at + number * {step_s / len(fleet)}"
        every = "FROM ticks CROSS JOIN fleet"
        is_current = db.execute("PRAGMA user_version").fetchone()[0] == database.LOG_VERSION
        bands = """, printf('{"temperature": [%.1f, %.1f], "humidity": [%.0f, %.0f]}',
            t + warmer - 1.2, t + warmer + 1.2, h - 2 * warmer - 4, h - 2 * warmer + 4)"""
        db.executescript(f"""
            INSERT INTO motes (id, name) SELECT mote, name FROM fleet;
            INSERT INTO lines SELECT {number}, {at}, 'tty', mote, 'status', 'made up' {every};
            INSERT INTO statuses (mote, boot, seq, time)
                SELECT mote, 'b0', tick, {at} FROM fleet CROSS JOIN ticks;
            INSERT INTO readings (line, time, mote, class, verdict, score, alarm, feature_set,
                v0, v1 {", bands" * is_current})
            SELECT {number}, {at}, mote, 1, 'normal', 7, 0, 1, t + warmer + noise,
                h - 2 * warmer - 4 * noise {bands * is_current} {every};
            INSERT INTO incidents (time, mote, kind, detail)
            SELECT at + 1800 * is_end, mote, iif(is_end, 'clear', 'alarm'),
                iif(is_end, 'humidity 68% is back to normal', 'humidity 52%, usually 64 to 72')
            {every} CROSS JOIN (SELECT 0 AS is_end UNION SELECT 1)
            WHERE (tick + 131 * number) % {3 * 86400 // step_s} = 7 AND at < {time.time() - 1800};
        """)
        if is_current:
            db.execute("""UPDATE incidents SET event_id = hex(randomblob(16)), reason = 'history',
                feature = 'humidity', start = time - 1800 * (kind = 'clear')""")

    @contextmanager
    def monitored(self, where="0", *more, **options):
        """Gives the monitor's process. Its page is at `url`, and its board is `wire`."""
        earlier = len(self._remarks())
        self.wire = Wire(self.folder / "tty")
        arguments = "monitor", "--port", self.wire.path, "--web", where, *more
        with ExitStack() as stack:
            stack.callback(self.unplug)
            monitor = stack.enter_context(running(*arguments, cwd=self.folder, **options))
            wait_for(lambda: len(self._remarks()) > earlier or monitor.poll() is not None)
            assert monitor.poll() is None, monitor.stderr.read()
            self.port = int(re.search(r":(\d+)/", self._remarks()[-1][0])[1])
            self.url = f"http://127.0.0.1:{self.port}/"
            self.wire.greet(self.ids[self.sink], self.sink, features=FEATURES)
            threading.Thread(target=self._keep_speaking, args=[self.wire], daemon=True).start()
            yield monitor

    def _keep_speaking(self, wire):
        """As a real board does, or the monitor would be blind."""
        while True:
            time.sleep(2)
            with self._sending:
                if wire is not self.wire:
                    return
                wire.send(line("neighbours", self.ids[self.sink], count=4))

    def unplug(self):
        with self._sending:
            if self.wire:
                self.wire.close()
            self.wire = None

    def send(self, text):
        with self._sending:
            self.wire.send(text)

    def _remarks(self):
        return query(self.log, "SELECT detail FROM incidents WHERE detail LIKE 'the page is at%'")

    def get(self, path):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            self.url + path
        ) as response:
            return json.load(response)

    def report(self, name, **fields):
        """A record of that mote, as it arrives by radio."""
        self._seq += 1
        (t, h), warmer = weather(time.time()), self.offsets[name]
        values = {"temperature": round(t + warmer, 1), "humidity": round(h - 2 * warmer, 1)}
        usual = {"values": values, "battery_mv": 3900 + int(100 * warmer), "uptime_s": 86400}
        usual["uptime_s"] += self._seq
        usual["bands"] = {
            "temperature": [round(t + warmer + side, 1) for side in (-1.2, 1.2)],
            "humidity": [round(h - 2 * warmer + side) for side in (-4, 4)],
        }
        self.send(status_line(self.ids[self.sink], self.ids[name], self._seq, **usual | fields))

    def alarm(self, name, reason="history", value=31.5, change="alarm", ago_s=0, expected=19):
        cause = {"reason": reason, "feature": "temperature", "value": value, "change": change}
        cause |= {"expected": 2 if reason == "below_limit" else expected}
        cause |= {"low": expected - 1.5, "high": expected + 1.5}
        cause |= {"id": f"{self._seq:016x}", "ago_ms": 1000 * ago_s}
        usual = {"values": {"temperature": value, "humidity": 71.0}, "why": "alarm"}
        self.report(name, **usual | {"alarm": int(change == "alarm"), "cause": cause})


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "there is no chromium on PATH; `make browser` installs Debian's"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
