"""One board on its way through `flash`. A JobError in any step ends only this board."""

import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from motewise_host import boards
from motewise_host.boards import Board, Setup, bundle
from motewise_host.config.key import Secrets
from motewise_host.flash import agent, esp, images, payload, sync, uf2
from motewise_host.serial import discover, lines, sharing
from motewise_host.serial.port import open_patiently
from motewise_host.serial.repl import NoAnswer, Repl
from motewise_sim.errors import JobError

OPEN_PATIENCE_S = 3
PROMPT_PATIENCE_S = 6
FIRST_START_PATIENCE_S = 15  # a new MicroPython formats its file system first
BOOT_PATIENCE_S = 60
EMULATOR_SLOWNESS = 5  # what is behind a URL may be an emulator on a busy machine
FIRST_READING_PATIENCE_S = 2


class Cancelled(JobError):
    pass


class Target:
    identity: agent.Identity
    setup: Setup
    plan: sync.Plan
    arch: str

    def __init__(self, port: str, cancel: threading.Event) -> None:
        self.port = port
        self.name = ""
        self.chip = ""
        self.doing = "waiting"
        self.done: float | None = None
        self.error = ""
        self.notes: list[str] = []
        self.booted = False
        self._cancel = cancel
        self._repl: Repl | None = None
        self._loader: esp.Loader | None = None
        self._claims = ExitStack()

    @property
    def has_micropython(self) -> bool:
        return self._repl is not None

    def connect(self) -> None:
        """Find out what is on the port: MicroPython, an ESP32's loader, or a Pico's boot drive."""
        self._report("connecting")
        if Path(self.port).is_dir():
            self.chip = discover.boot_drive_chip(Path(self.port)) or ""
            if not self.chip:
                raise JobError("this folder is not a Pico's boot drive")
            return
        self._claims.enter_context(sharing.claimed(self.port))
        with suppress(NoAnswer):
            self._enter(PROMPT_PATIENCE_S)
            return
        self._probe_loader()
        # The probe ends in a reset, which starts the MicroPython of a board left in its loader.
        with suppress(NoAnswer):
            self._enter(PROMPT_PATIENCE_S / 2)

    def install(self, board: Board, image: Path | None) -> None:
        self._report("fetching MicroPython")
        image = image or images.official_image(board.image or "", board.chip)
        images.check_image(image.read_bytes(), board.chip, image)
        if board.flash_offset is not None:
            self._close()
            loader = self._loader or self._probe_loader()
            self._report("installing MicroPython")
            esp.install(self.port, loader, image, board.flash_offset, self._advance)
        else:
            self._report("installing MicroPython")
            if self.has_micropython:
                self.port = uf2.reinstall(self._enter_boot_drive, image, self._advance)
            else:
                self.port = uf2.install(Path(self.port), image, self._advance)
            self._claims.close()
            self._claims.enter_context(sharing.claimed(self.port))
        self.notes.append("MicroPython installed")
        self._report("starting MicroPython")
        try:
            self._enter(FIRST_START_PATIENCE_S)
        except NoAnswer:
            raise JobError("MicroPython did not start; press reset and run flash again") from None

    def check_mpy(self) -> None:
        if self.identity.implementation != "micropython":
            raise JobError(f"it runs {self.identity.implementation}; --reinstall replaces that")
        try:
            self.arch = bundle.arch_of(self.identity.mpy)
        except JobError as error:
            raise JobError(f"{error}; --reinstall does that") from None

    def profile(self, expected: Board) -> Board:
        """The expected kind of board if this can be one, or else the nearest."""
        kinds = [board for board in boards.profiles().values() if board.chip == self.chip]
        if not kinds:
            raise JobError(f"motewise has no profile for its chip, {self.chip or 'unknown'}")
        # A boot drive or a bare chip does not tell whether there is a radio.
        wifi = self.identity.has_wifi if self.has_micropython else "udp" in expected.links
        if expected in kinds and (wifi or "udp" not in expected.links):
            return expected
        return max(kinds, key=lambda board: ("udp" in board.links) == wifi)

    def compare(self, code: dict[str, bytes], keys: Secrets) -> None:
        assert self._repl
        self._report("comparing files")
        self._files = agent.Files(self._repl)
        seed = self._files.stored(payload.SECRETS_FILE, "seed")
        wanted = payload.settings_files(self.setup, keys, seed) | code
        wanted["main.py"] = wanted.pop("main.py")  # last, so a new board starts whole or not at all
        self.plan = sync.plan(self._files, wanted)

    def copy_and_start(self) -> None:
        total = self.plan.bytes_to_copy or 1
        self._report("copying")
        kept = sync.apply(
            self._files, self.plan, lambda n: self._advance((self.done or 0) + n / total)
        )
        self.notes += [f"kept {name}" for name in kept]
        self._report("starting")
        self._start()
        self.booted = True
        self.doing, self.done = "running", 1

    def release(self) -> None:
        """A board that was stopped and not flashed goes back to what it was doing."""
        if self._repl and not self.booted and self.doing not in ("copying", "starting"):
            with suppress(JobError):
                self._repl.restart()
        self._close()
        self._claims.close()

    def _enter(self, patience_s: float) -> None:
        repl = Repl(open_patiently(self.port, OPEN_PATIENCE_S), self._advance)
        try:
            repl.enter(patience_s)
            repl.clear_heap()
            self.identity = agent.identify(repl)
        except BaseException:
            repl.port.close()
            raise
        self._repl, self.chip = repl, self.identity.chip

    def _probe_loader(self) -> esp.Loader:
        self._report("looking for a loader")
        self._loader = esp.probe(self.port, self._advance)
        if not self._loader:
            raise JobError(
                "neither MicroPython nor a loader answers; reset a sleeping battery mote just "
                "before, or plug the board in while holding BOOT (ESP32) or BOOTSEL (Pico)"
            )
        self.chip = self._loader.chip
        return self._loader

    def _enter_boot_drive(self) -> None:
        assert self._repl
        with suppress(JobError):  # the port goes as it obeys
            self._repl.start("import machine; machine.bootloader()", 2)
        self._close()

    def _start(self) -> None:
        """Wait for the boot line, and then a moment more for a complaint about the sensor."""
        assert self._repl
        self._repl.restart()
        splitter, last_line, started = lines.Splitter(), "nothing", False
        patience_s = BOOT_PATIENCE_S * (EMULATOR_SLOWNESS if "://" in self.port else 1)
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline:
            self._advance()
            for line in splitter.feed(self._repl.port.read(0.1)):
                name, event = lines.parse(line)
                if isinstance(event, lines.Boot):
                    started, deadline = True, time.monotonic() + FIRST_READING_PATIENCE_S
                elif name == "error" and isinstance(event, lines.Other):
                    trouble = f"{event.details.get('where')}: {event.details.get('cause')}"
                    if not started:
                        raise JobError(f"the firmware did not start ({trouble})")
                    return self.notes.append(trouble)
                elif name == "reading":
                    return None
                elif not started and line.startswith("MicroPython "):  # the prompt's banner
                    raise JobError(f"the firmware did not start; it said {last_line}")
                last_line = line
        if not started:
            raise JobError(f"no boot line in {patience_s} s; the board last said {last_line}")
        return None

    def _close(self) -> None:
        if self._repl:
            self._repl.port.close()
            self._repl = None

    def _report(self, doing: str) -> None:
        self._advance()
        self.doing, self.done = doing, None

    def _advance(self, done: float | None = None) -> None:
        if self._cancel.is_set():
            raise Cancelled("interrupted")
        if done is not None:
            self.done = done
