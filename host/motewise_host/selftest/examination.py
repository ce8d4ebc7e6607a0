"""Takes boards through the steps of the firmware's device/selftest.py, all in step."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from motewise_host.flash import agent
from motewise_host.serial import lines, sharing, startup
from motewise_host.serial.conversation import command
from motewise_host.serial.port import open_patiently
from motewise_host.serial.repl import INTERRUPT, NoAnswer, Repl
from motewise_host.text import terminal
from motewise_sim.errors import JobError

OPEN_PATIENCE_S = 3
PROMPT_PATIENCE_S = 6
STEP_PATIENCE_S = 120
SAVING_PATIENCE_S = 10
FLASH_FIRST = "its firmware is missing, or has no selftest; run `motewise flash`"

_BEGIN = """\
import sys
sys.argv.append('selftest')
try:
 from motewise.device.supervisor import run
 run(lambda: None)
except ImportError:
 print('no firmware')
"""


class Examinee:
    """One board, and all that it has said."""

    def __init__(self, port: str, cancel: threading.Event) -> None:
        self.port = port
        self.identity: agent.Identity | None = None
        self.steps: dict[str, dict[str, Any]] = {}
        self.startup: startup.Startup | None = None
        self.memory: lines.Memory | None = None
        self.error = ""
        self._cancel = cancel
        self._repl: Repl | None = None
        self._is_stopped = False
        self._held = ExitStack()

    def begin(self) -> None:
        self._held.enter_context(sharing.claimed(self.port))
        repl = Repl(open_patiently(self.port, OPEN_PATIENCE_S), self._give_way)
        self._held.callback(repl.port.close)
        self._repl, self._is_stopped = repl, True
        # Wait for the mote's checkpoint, which the next Ctrl-C would cut short.
        repl.port.write(b"\r" + INTERRUPT)
        with suppress(NoAnswer):
            repl.read_until(b">>> ", SAVING_PATIENCE_S * startup.slowness(repl.port))
        try:
            repl.enter(PROMPT_PATIENCE_S)
        except NoAnswer:
            self._is_stopped = False
            raise JobError("no MicroPython answers; reset a battery mote just before") from None
        repl.clear_heap()  # this also frees the machine code, which the test loads again
        self.identity = agent.identify(repl)
        repl.start(_BEGIN)
        self._await("ready")

    def send(self) -> None:
        self._say("send")
        self._await("sent")

    def end(self) -> None:
        self._say("end")
        self._await("kernels")

    def restart(self) -> None:
        """Sensors, links and memory are judged as the board's own main.py starts them."""
        if not self._is_stopped:
            return
        repl = self._resume()
        if self.error == FLASH_FIRST:
            return
        self.startup = startup.watch(repl.port, self._give_way)
        self._say("hello")
        while not isinstance(event := self._next_event()[1], lines.Memory):
            pass
        self.memory = event

    def release(self) -> None:
        with self._held, suppress(JobError):
            if self._is_stopped:
                self._resume()

    def _resume(self) -> Repl:
        assert self._repl
        self._repl.enter(PROMPT_PATIENCE_S * startup.slowness(self._repl.port))
        self._repl.restart()
        self._is_stopped = False
        return self._repl

    def _say(self, text: str) -> None:
        assert self._repl
        self._repl.port.write(command(text))

    def _await(self, step: str) -> None:
        while step not in self.steps:
            name, event = self._next_event()
            if name == "boot":
                raise JobError(FLASH_FIRST if not self.steps else "it was reset during the test")
            if isinstance(event, lines.Other) and name == "error":
                raise JobError(startup.trouble(event))
            if isinstance(event, lines.Other) and name == "selftest":
                self.steps[event.details["step"]] = event.details | {"mote": event.mote}

    def _next_event(self) -> tuple[str | None, lines.Event | None]:
        assert self._repl
        patience_s = STEP_PATIENCE_S * startup.slowness(self._repl.port)
        line = self._repl.read_until(b"\n", patience_s).decode(errors="replace").strip()
        if line == "no firmware":
            raise JobError(FLASH_FIRST)
        return lines.parse(line)

    def _give_way(self) -> None:
        if self._cancel.is_set():
            raise JobError("interrupted")


def examine(ports: list[str]) -> list[Examinee]:
    """Whatever happens, the boards are left running."""
    cancel = threading.Event()
    boards = [Examinee(port, cancel) for port in ports]
    steps = Examinee.begin, Examinee.send, Examinee.end, Examinee.restart

    def attempt(step: Callable[[Examinee], None], board: Examinee) -> None:
        try:
            if not board.error or step is Examinee.restart:
                step(board)
        except JobError as error:
            board.error = board.error or str(error)

    try:
        with (
            terminal.progress("Testing", len(steps)) as update,
            ThreadPoolExecutor(len(boards)) as pool,
        ):
            try:
                for done, step in enumerate(steps, 1):
                    list(pool.map(attempt, [step] * len(boards), boards))
                    update(done)
            finally:
                cancel.set()
    finally:
        cancel.clear()
        with ThreadPoolExecutor(len(boards)) as pool:
            list(pool.map(Examinee.release, boards))
    return boards
