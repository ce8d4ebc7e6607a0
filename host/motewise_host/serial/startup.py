"""Watches a board that has just been reset, to learn whether all of it starts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from motewise_host.boards.tracebacks import Translator
from motewise_host.serial import lines
from motewise_host.serial.port import Port
from motewise_sim.errors import JobError

BOOT_PATIENCE_S = 60
PARTS_PATIENCE_S = 45  # a board gives up joining Wi-Fi after 30 s
EMULATOR_SLOWNESS = 5


@dataclass
class Startup:
    boot: lines.Boot
    reading: lines.Reading | None = None
    links_up: set[str] = field(default_factory=set)
    link_faults: dict[str, str] = field(default_factory=dict)  # causes, by the link's name
    sensor_faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def faults(self) -> list[str]:
        """Each part that did not start, and why."""
        links = [f"link {name}: {cause}" for name, cause in self.link_faults.items()]
        return links + [f"sensor {cause}" for cause in self.sensor_faults]

    @property
    def is_decided(self) -> bool:
        # One link can be waiting for another, so the first that fails settles it.
        return bool(self.reading and (self.link_faults or self.links_up >= set(self.boot.links)))

    def take(self, name: str | None, event: lines.Event | None) -> None:
        if isinstance(event, lines.Boot) and event.boot != self.boot.boot:
            raise JobError(f"the firmware started, and was reset at once ({event.reset})")
        if name == "reading" and isinstance(event, lines.Reading):
            self.reading = self.reading or event
        elif name == "link" and isinstance(event, lines.Other):
            link = str(event.details.get("link"))
            if event.details.get("state") == "up":
                self.links_up.add(link)
                self.link_faults.pop(link, None)
            elif link not in self.links_up:
                self.link_faults[link] = str(event.details.get("cause"))
        elif name == "error" and isinstance(event, lines.Other):
            where = event.details.get("where")
            if where == "loop":
                raise JobError(f"the firmware started, and failed at once ({trouble(event)})")
            if where == "sensor":
                self.sensor_faults.append(str(event.details.get("cause")))
            else:
                self.notes.append(trouble(event))

    def conclude(self) -> None:
        for link in set(self.boot.links) - self.links_up:
            self.link_faults.setdefault(link, "it did not come up")
        if not self.reading:
            self.sensor_faults.append("readings did not begin")
        elif not self.sensor_faults:
            values = self.reading.values
            self.notes += [f"no value for {name}" for name in values if values[name] is None]


def slowness(port: Port | str) -> int:
    """What is behind a URL may be an emulator on a busy machine."""
    return EMULATOR_SLOWNESS if "://" in (port if isinstance(port, str) else port.name) else 1


def watch(port: Port, waiting: Callable[[], None] = lambda: None) -> Startup:
    """Raises JobError if the firmware itself does not start. `waiting` may raise to give up."""
    splitter, translator, last_line = lines.Splitter(), Translator(), "nothing"
    startup: Startup | None = None
    patience_s = BOOT_PATIENCE_S * slowness(port)
    deadline = time.monotonic() + patience_s
    while time.monotonic() < deadline and not (startup and startup.is_decided):
        waiting()
        for line in map(translator.line, splitter.feed(port.read(0.1))):
            name, event = lines.parse(line)
            if startup:
                startup.take(name, event)
            elif isinstance(event, lines.Boot):
                startup = Startup(event)
                deadline = time.monotonic() + PARTS_PATIENCE_S * slowness(port)
            elif name == "error" and isinstance(event, lines.Other):
                raise JobError(f"the firmware did not start ({trouble(event)})")
            elif line.startswith("MicroPython "):  # the prompt's banner
                raise JobError(f"the firmware did not start; it said {last_line}")
            last_line = line
    if not startup:
        raise JobError(f"no boot line in {patience_s} s; the board last said {last_line}")
    startup.conclude()
    return startup


def trouble(error: lines.Other) -> str:
    return f"{error.details.get('where')}: {error.details.get('cause')}"
