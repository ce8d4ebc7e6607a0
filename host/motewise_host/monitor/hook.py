"""Runs the user's --on-event program, in order and out of the monitor's way."""

import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress

from motewise_host.monitor.outlet import Event, Outlet

TIME_LIMIT_S = 60
FAREWELL_S = 5
MAX_WAITING = 10_000
SHOWN_OUTPUT_BYTES = 1000


class Hook(Outlet):
    """The event goes to the program's standard input, and never into its command line."""

    name = "on-event"

    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command
        self._waiting: queue.Queue[Event | None] = queue.Queue()
        self._running: subprocess.Popen[bytes] | None = None
        self._abandoned = False
        self._starting = threading.Lock()
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def tell(self, event: Event, is_repeat: bool) -> None:
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put(event)
        else:
            self.remarks.append(f"is {MAX_WAITING:,} events behind; one is only in the log")

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        try:
            self._worker.join(FAREWELL_S)
        finally:
            with self._starting:
                self._abandoned = True
                if self._running and self._running.poll() is None:
                    _kill(self._running)
                    unsent = self._waiting.qsize()
                    self.remarks.append(
                        f"was stopped with the monitor; unfinished events: {unsent}"
                    )

    def _work(self) -> None:
        while (event := self._waiting.get()) and not self._abandoned:
            try:
                self._run(event)
            except OSError as error:
                self.remarks.append(f"cannot run: {error}")

    def _run(self, event: Event) -> None:
        with tempfile.TemporaryFile() as output:
            with self._starting:
                if self._abandoned:
                    return
                program = self._running = subprocess.Popen(
                    self._command,
                    shell=True,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,  # so that all it starts can be stopped with it
                )
            outcome = ""
            try:
                program.communicate(json.dumps(event).encode() + b"\n", TIME_LIMIT_S)
                if program.returncode:
                    outcome = f"failed with status {program.returncode} on {event['event']}"
            except subprocess.TimeoutExpired:
                _kill(program)
                outcome = f"was stopped after {TIME_LIMIT_S} s on {event['event']}"
            output.seek(0)
            said = output.read(SHOWN_OUTPUT_BYTES).decode(errors="backslashreplace").strip()
        if (outcome or said) and not self._abandoned:
            self.remarks.append(": ".join(filter(None, (outcome or "said", said))))


def _kill(program: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        if os.name == "posix":
            os.killpg(program.pid, signal.SIGKILL)
        else:
            program.kill()
    program.wait()
