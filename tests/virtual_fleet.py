"""Virtual boards, cables with faults and made-up motes, for the fleet commands' tests."""

import contextlib
import json
import os
import pty
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import tty
from pathlib import Path

MOTEWISE = Path(sys.executable).with_name("motewise")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return result


def query(log, sql, *given):
    """Rows of a log that may not have been made yet."""
    try:
        with contextlib.closing(sqlite3.connect(f"file:{log}?mode=ro", uri=True)) as db:
            return db.execute(sql, given).fetchall()
    except sqlite3.OperationalError as error:
        if "no such table" not in str(error) and "unable to open" not in str(error):
            raise
        return []


@contextlib.contextmanager
def running(*arguments, program=MOTEWISE, **options):
    """A command that runs until the block ends, and is then stopped as by `kill`."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    process = subprocess.Popen([program, *map(str, arguments)], **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.said = process.communicate(timeout=30)
        finally:
            process.kill()


class Rack:
    def __init__(self, folder, ports):
        self.folder, self.ports = folder, ports

    def files(self, number):
        return self.folder / f"board{number}"

    def unplug(self, number):
        os.kill(int((self.folder / f"board{number}.pid").read_text()), signal.SIGKILL)


@contextlib.contextmanager
def virtual_boards(folder, count, **options):
    arguments = "virtual", "--motes", count, "--dir", folder, "--json"
    with running(*arguments, stdout=subprocess.PIPE, **options) as process:
        yield Rack(folder, json.loads(process.stdout.readline())["ports"])


class Server:
    """A loopback port whose `url` pyserial can open. `serve` gets each connection in turn."""

    def __init__(self, serve):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"socket://127.0.0.1:{self._socket.getsockname()[1]}"
        threading.Thread(target=self._accept, args=(serve,), daemon=True).start()

    def _accept(self, serve):
        with contextlib.suppress(OSError):
            while True:
                connection = self._socket.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with connection, contextlib.suppress(ConnectionError):
                    serve(connection)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()


def cable(port, connection, deaf_s=0, breaks_after=None, tamper=lambda data: data):
    """Carry bytes between a connection and a virtual board's port, with faults on the way in."""
    board = os.open(port, os.O_RDWR | os.O_NOCTTY)
    deaf_until, sent = time.monotonic() + deaf_s, 0
    try:
        while breaks_after is None or sent < breaks_after:
            ready = select.select([board, connection], [], [])[0]
            if board in ready:
                connection.sendall(os.read(board, 4096))
            if connection in ready:
                if not (data := connection.recv(4096)):
                    return
                if time.monotonic() >= deaf_until:
                    sent += os.write(board, tamper(data))
    finally:
        os.close(board)


def line(event, mote, up=0, **fields):
    return f"{event} {json.dumps({'mote': mote, 'up': up} | fields, separators=(',', ':'))}\r\n"


def boot_line(mote, name="", event="boot", **fields):
    usual = {"format": 1, "chip": "00" * 8, "name": name, "boot": "b0000001"}
    usual |= {"features": ["t", "h"], "interval_ms": 100, "epoch_ms": 600_000}
    return line(event, mote, **usual | fields)


def reading_line(mote, seq, event="reading", **fields):
    usual = {"seq": seq, "values": {"t": 20 + seq / 4, "h": 50.5}, "class": 1}
    return line(event, mote, **usual | {"verdict": "normal", "score": 7, "alarm": 0} | fields)


def status_line(by, sender, seq, **fields):
    usual = {"from": sender, "boot": "b0000002", "uptime_s": 10 * seq, "link": 90}
    return reading_line(by, seq, "status", **usual | fields)


def model_line(mote, epoch=3, digest="d1"):
    classes = [
        {"id": 1, "share": 0.75, "mean": [21, 50], "covariance": [[4, 1], [1, 9]]},
        {"id": 2, "share": 0.25, "mean": [30, 40], "covariance": [[1, 0], [0, 1]]},
    ]
    return line("model", mote, epoch=epoch, motes=4, digest=digest, classes=classes)


class Wire:
    """A serial port at `path`, on which the test plays the board."""

    def __init__(self, path):
        self.path = path
        self.end, self._far_end = pty.openpty()
        tty.setraw(self._far_end)
        self._heard = b""
        os.symlink(os.ttyname(self._far_end), path)

    def send(self, data):
        rest = data.encode() if isinstance(data, str) else data
        while rest:
            rest = rest[os.write(self.end, rest) :]

    def expect(self, text):
        def heard():
            while select.select([self.end], [], [], 0)[0]:
                self._heard += os.read(self.end, 4096)
            return text.encode() in self._heard

        wait_for(heard)
        self._heard = self._heard.partition(text.encode())[2]

    def greet(self, mote, name="", **fields):
        """Answer the monitor's question, which also shows that it has opened the port."""
        self.expect("#hello\n")
        self.send(boot_line(mote, name, "info", **fields))

    def close(self):
        if self.path.is_symlink():
            self.path.unlink()
            os.close(self.end)
            os.close(self._far_end)


def write_log(path, lines, seconds_apart=1.0):
    """A log of (port, text) pairs, stored as the monitor would store them."""
    from motewise_host.log import database
    from motewise_host.log.writer import LogWriter
    from motewise_host.monitor.listener import Heard
    from motewise_host.monitor.recorder import Recorder
    from motewise_host.monitor.site import Site

    with database.opened(path, "rwc") as db:
        log, site = LogWriter(db), Site(0)
        recorder = Recorder(log, site, lambda *_: None)
        with log.transaction():
            for number, (port, text) in enumerate(lines):
                at = 1_800_000_000 + number * seconds_apart
                recorder.take(Heard(at, port, "lines", [text.strip()]), 1 + number)
                while site.incidents:
                    incident = site.incidents.pop(0)
                    recorder.save_incident(incident.time or at, incident)
            recorder.save_motes()
