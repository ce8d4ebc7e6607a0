"""One board on its way through `flash`. A JobError in any step ends only this board."""

import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from motewise_host import boards
from motewise_host.boards import Board, Setup, bundle, linked
from motewise_host.config.key import Secrets
from motewise_host.flash import agent, esp, frozen, guarding, images, learned, payload, sync, uf2
from motewise_host.serial import discover, sharing, startup
from motewise_host.serial.port import PortError, open_patiently
from motewise_host.serial.repl import NoAnswer, Repl
from motewise_sim.errors import JobError

OPEN_PATIENCE_S = 3
PROMPT_PATIENCE_S = 6
FIRST_START_PATIENCE_S = 15  # a new MicroPython formats its file system first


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
        self.losses: list[str] = []  # of what it has learned, under the new config
        self.booted = False
        self.runs: dict[str, str] = {}  # by its id, as its boot line says
        self._cancel = cancel
        self._repl: Repl | None = None
        self._loader: esp.Loader | None = None
        self._claims = ExitStack()
        self._usb_socket = discover.native_usb_socket(port)
        self._last_words = ""

    @property
    def ok(self) -> bool:
        return self.booted and not self.error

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
            self._enter_after_reset(PROMPT_PATIENCE_S / 2)

    def install(self, board: Board, image: Path | None) -> None:
        self._report("fetching MicroPython")
        image = image or images.official_image(board.image or "", board.chip)
        images.check_image(image.read_bytes(), board.chip, image)
        if board.flash_offset is not None:
            self._close()
            loader = self._loader or self._probe_loader()
            self._report("installing MicroPython")
            self._follow()
            esp.install(self.port, loader, image, board.flash_offset, self._advance)
        else:
            self._report("installing MicroPython")
            if self.has_micropython:
                self._move_to(uf2.reinstall(self._enter_boot_drive, image, self._advance))
            else:
                self._move_to(uf2.install(Path(self.port), image, self._advance))
        self.notes.append("MicroPython installed")
        self._report("starting MicroPython")
        try:
            self._enter_after_reset(FIRST_START_PATIENCE_S)
        except NoAnswer:
            raise JobError("MicroPython did not start; press reset and run flash again") from None

    def check_micropython(self) -> None:
        if self.identity.implementation != "micropython":
            raise JobError(f"it runs {self.identity.implementation}; --reinstall replaces that")
        release = [int(number) for number in self.identity.version.split(".")]
        for part, oldest in self.setup.oldest_micropython.items():
            if release < [int(number) for number in oldest.split(".")]:
                raise JobError(
                    f"{part} needs MicroPython {oldest} or later, and the board has "
                    f"{self.identity.version}; --reinstall replaces that"
                )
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
        self._files.wipe(guarding.LEFTOVERS)
        seed, counter = (self._files.stored(payload.SECRETS_FILE, k) for k in ("seed", "counter"))
        code, notes = frozen.fit(self._files, code)
        self.notes += notes
        fate = learned.fate(self._files, self.setup.settings)
        self.losses = fate.losses
        settings = payload.settings_files(self.setup, keys, seed, self.identity.chip_id, counter)
        wanted = fate.files | settings | code
        ours = guarding.pushed(self._files)
        if payload.BOOT_FILE not in code:  # it is only added to
            ours |= self._files.digests([payload.BOOT_FILE])
        wanted[payload.BOOT_FILE] = guarding.boot_file(self._files, code.get(payload.BOOT_FILE))
        # Last, so that a new board starts whole or not at all, and no mote claims what it lacks
        for path in "main.py", payload.INVENTORY_FILE:
            wanted[path] = wanted.pop(path)
        self.plan = sync.plan(self._files, wanted, ours)

    def copy_and_start(self) -> None:
        total = self.plan.bytes_to_copy or 1
        self._report("copying")
        kept = sync.apply(
            self._files, self.plan, lambda n: self._advance((self.done or 0) + n / total)
        )
        self.notes += [f"kept {name}" for name in kept]
        self._report("starting")
        assert self._repl
        self._repl.restart()
        started = startup.watch(self._repl.port, self._advance)
        self.booted = True
        self.runs = {started.boot.mote: started.boot.runs}
        self.notes += started.notes
        if started.boot.bundle != linked.bundle_id():
            self.notes.append("it runs another copy of motewise, which its imports find first")
        if started.faults:
            raise JobError(f"it is flashed, but not all of it started: {'; '.join(started.faults)}")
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
            self._last_words = repl.last_words
            repl.port.close()
            raise
        self._repl, self.chip = repl, self.identity.chip

    def _enter_after_reset(self, patience_s: float) -> None:
        """An ESP32-S3's own USB is first the ROM's device, and then MicroPython's."""
        deadline = time.monotonic() + patience_s
        while True:
            self._follow()
            try:
                return self._enter(patience_s)
            except PortError:
                if not self._usb_socket or time.monotonic() > deadline:
                    raise

    def _follow(self) -> bool:
        """Whether the board has come back under another name, which is then its port."""
        port = self._usb_socket and discover.port_in(self._usb_socket, besides=self.port)
        if port:
            self._move_to(port)
        return bool(port)

    def _move_to(self, port: str) -> None:
        self.port = port
        self._claims.close()
        self._claims.enter_context(sharing.claimed(port))

    def _probe_loader(self) -> esp.Loader:
        self._report("looking for a loader")
        self._loader = esp.probe(self.port, self._advance)
        if not self._loader and self._follow():  # esptool's reset took MicroPython's USB away
            self._loader = esp.probe(self.port, self._advance)
        if not self._loader and self._last_words:
            raise JobError(
                f"a program on it does not stop at Ctrl-C (it last said {self._last_words}); "
                "erase the board's flash, and run flash again"
            )
        if not self._loader:
            raise JobError(
                "neither MicroPython nor a loader answers; reset a sleeping battery mote just "
                "before, or plug the board in while holding BOOT (ESP32) or BOOTSEL (Pico). "
                "A board whose main.py swallows Ctrl-C has to be erased"
            )
        self.chip = self._loader.chip
        return self._loader

    def _enter_boot_drive(self) -> None:
        assert self._repl
        with suppress(JobError):  # the port goes as it obeys
            self._repl.start("import machine; machine.bootloader()", 2)
        self._close()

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
