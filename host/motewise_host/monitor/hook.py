"""Runs the user's --on-event program, in order and out of the monitor's way."""

import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from collections import deque
from contextlib import suppress
from typing import Any

from motewise_host.monitor.state import Incident
from motewise_host.serial.lines import Cause
from motewise_host.text.dates import iso

KINDS = ("alarm", "clear", "adopted", "site", "site_end", "silence")
TIME_LIMIT_S = 60
FAREWELL_S = 5
MAX_WAITING = 10_000
SHOWN_OUTPUT_BYTES = 1000


def is_for_people(incident: Incident) -> bool:
    return incident.kind in KINDS and not incident.snoozed


def as_json(incident: Incident, time: float) -> dict[str, Any]:
    mote = incident.mote
    reading = incident.reading
    is_end = incident.kind in ("clear", "adopted", "site_end")
    return {
        "event": incident.kind,
        "time": iso(time),
        "mote": mote and mote.label,
        "id": mote and mote.id,
        "detail": incident.detail,
        "verdict": reading and reading.verdict,
        "score": reading and reading.score,
        "values": reading and reading.values,
        "battery_mv": mote and mote.battery_mv,
        "event_id": incident.event_id,
        **(incident.cause or Cause()).facts(),
        "start": incident.start and iso(incident.start),
        "end": iso(time) if is_end else None,
        "motes": incident.motes or None,
    }


class Hook:
    """The event goes to the program's standard input, and never into its command line."""

    def __init__(self, command: str) -> None:
        self.remarks: deque[str] = deque(maxlen=100)  # the caller takes these away
        self._command = command
        self._waiting: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._running: subprocess.Popen[bytes] | None = None
        self._abandoned = False
        self._starting = threading.Lock()
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def offer(self, incident: Incident, time: float) -> None:
        if not is_for_people(incident):
            return
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put(as_json(incident, time))
        else:
            self.remarks.append(f"is {MAX_WAITING:,} events behind; one is only in the log")

    def finish(self) -> None:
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

    def _run(self, event: dict[str, Any]) -> None:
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
