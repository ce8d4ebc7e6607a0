"""Runs the user's --on-event program."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from typing import IO

from motewise_host.deliver.destination import Destination, Undelivered
from motewise_host.monitor.outlet import Event

TIME_LIMIT_S = 60
SHOWN_OUTPUT_BYTES = 1000


class Hook(Destination):
    """The event goes to the program's standard input, and never into its command line."""

    name = "on-event"
    hears_repeats = True
    is_choosy = True

    def __init__(self, command: str) -> None:
        super().__init__(command)
        self._command = command
        self._running: subprocess.Popen[bytes] | None = None
        self._is_stopped = False
        self._starting = threading.Lock()

    def send(self, events: list[Event]) -> None:
        (event,) = events
        with tempfile.TemporaryFile() as output:
            program = self._launch(output)
            try:
                program.communicate(json.dumps(event).encode() + b"\n", TIME_LIMIT_S)
                outcome = f"failed with status {program.returncode}"
            except subprocess.TimeoutExpired:
                _kill(program)
                outcome = f"was stopped after {TIME_LIMIT_S} s"
            output.seek(0)
            said = output.read(SHOWN_OUTPUT_BYTES).decode(errors="backslashreplace").strip()
        if program.returncode:
            raise Undelivered(f"{outcome} on {event['event']}" + (said and f": {said}"))
        if said:
            self.remark(f"said: {said}")

    def stop(self) -> None:
        with self._starting:
            self._is_stopped = True
            if self._running and self._running.poll() is None:
                _kill(self._running)
                self.remark("was stopped with the monitor")

    def _launch(self, output: IO[bytes]) -> "subprocess.Popen[bytes]":
        with self._starting:
            if self._is_stopped:
                raise Undelivered("the monitor has stopped")
            try:
                self._running = subprocess.Popen(
                    self._command,
                    shell=True,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,  # so that all it starts can be stopped with it
                )
            except OSError as error:
                raise Undelivered(f"cannot run: {error}") from None
            return self._running


def _kill(program: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        if os.name == "posix":
            os.killpg(program.pid, signal.SIGKILL)
        else:
            program.kill()
    program.wait()
