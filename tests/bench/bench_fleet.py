"""Flashing beside mpremote, the monitor at full rate, and a long log.

usage: bench_fleet.py [flash] [monitor] [log] [full]

With `full`, mpremote is timed on all eight boards, and the log has ten million lines.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

import virtual_fleet
from virtual_fleet import MOTEWISE, Wire, query, running, virtual_boards

BOARDS = 8
PORTS, BYTES_PER_S, SECONDS = 50, 11_520, 30
VALUES = {"temperature": 21.53127, "humidity": 48.20311, "pressure": 1003.112, "light": 412.5531}


def timed(*command, cwd):
    """Seconds on the clock and on the CPU, and the peak of memory in MB."""
    began = time.monotonic()
    with tempfile.TemporaryFile() as said:
        process = subprocess.Popen(command, cwd=cwd, stdout=said, stderr=said)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        said.seek(0)
        assert process.returncode == 0, said.read().decode()
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def bench_flash(folder, looped):
    timed(MOTEWISE, "init", ".", "--board", "unix", cwd=folder)
    timed(MOTEWISE, "check", cwd=folder)  # compiles the bundle, which mpremote is given for free
    with virtual_boards(folder / "ours", BOARDS) as rack:
        ours = timed(MOTEWISE, "flash", "--port", *rack.ports, cwd=folder)[0]
        again = timed(MOTEWISE, "flash", "--port", *rack.ports, cwd=folder)[0]
    source = rack.files(0)
    names = "lib", "motewise.json", "motewise.key", "main.py"
    size = sum(path.stat().st_size for path in (source / "lib").rglob("*.*"))
    with virtual_boards(folder / "theirs", looped) as rack:
        copy = "cp", "-r", *names, ":"
        mpremote = MOTEWISE.with_name("mpremote"), "connect"
        times = [timed(*mpremote, port, *copy, cwd=source)[0] for port in rack.ports]
    theirs = sum(times) * BOARDS / looped
    print(f"Flashing {BOARDS} virtual boards with {size / 1024:.0f} kB each")
    print(f"  mpremote, one after another  {theirs:6.1f} s  from {looped} boards")
    print(f"  motewise flash               {ours:6.1f} s  {ours / theirs:.2f} of it (limit 0.25)")
    print(f"  again, with nothing to copy  {again:6.1f} s")


def bench_monitor(folder):
    """A write that a port cannot take at once counts as lost, as on a UART."""
    wires = [Wire(folder / f"tty{number}") for number in range(PORTS)]
    motes = [f"{number:08x}" for number in range(PORTS)]
    sent_bytes, sent_lines, memory = [0] * PORTS, 0, []
    with running("monitor", "--port", "tty*", cwd=folder) as monitor:
        for wire, mote in zip(wires, motes, strict=True):
            wire.greet(mote, features=list(VALUES))
            os.set_blocking(wire.end, False)
        templates = [
            virtual_fleet.reading_line(mote, 7777777, values=VALUES).encode() for mote in motes
        ]
        process = psutil.Process(monitor.pid)
        began, cpu = time.monotonic(), sum(process.cpu_times()[:2])
        while (elapsed := time.monotonic() - began) < SECONDS:
            for number, wire in enumerate(wires):
                due = int(elapsed * BYTES_PER_S - sent_bytes[number]) // len(templates[number])
                seqs = range(1_000_000 + sent_lines, 1_000_000 + sent_lines + due)
                data = b"".join(templates[number].replace(b"7777777", b"%d" % seq) for seq in seqs)
                sent_bytes[number] += len(data)
                sent_lines += due
                try:
                    os.write(wire.end, data)
                except BlockingIOError:
                    continue
            if elapsed > len(memory):
                memory.append(process.memory_info().rss / 2**20)
            time.sleep(0.02)
        cpu = sum(process.cpu_times()[:2]) - cpu
        time.sleep(0.5)
    ((stored,),) = query(folder / "fleet.db", "SELECT count(*) FROM readings")
    print(f"Monitoring {PORTS} ports at 115,200 baud for {SECONDS} s")
    print(
        f"  lines sent {sent_lines:,}, lost {sent_lines - stored:,}; {cpu / SECONDS:.0%} of a core"
    )
    thirds = (f"{memory[len(memory) * third // 3 - 1]:.0f}" for third in (1, 2, 3))
    print(f"  memory after each third: {', '.join(thirds)} MB")


def bench_log(folder, count):
    log, motes = folder / "long.db", [f"{number:08x}" for number in range(50)]
    first = [virtual_fleet.boot_line(mote, features=list(VALUES)) for mote in motes]
    first += [virtual_fleet.reading_line(motes[n % 50], n, values=VALUES) for n in range(950)]
    virtual_fleet.write_log(log, [("tty", text) for text in first])
    with closing(sqlite3.connect(log, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        for table, key in (("lines", "id"), ("readings", "line")):
            rest = [row[1] for row in db.execute(f"PRAGMA table_info({table})")][2:]
            copy = (
                f"SELECT {key} + ?1, time + ?1, {', '.join(rest)} FROM {table} WHERE {key} <= 1000"
            )
            db.execute("BEGIN")
            db.executemany(f"INSERT INTO {table} {copy}", [(n,) for n in range(1000, count, 1000)])
            db.execute("COMMIT")
    print(f"A log of {count:,} lines, {log.stat().st_size / count:.0f} bytes each")
    for command, out in (("export", "out.csv"), ("report", "out.html")):
        _, cpu, peak = timed(MOTEWISE, command, log, "--out", out, cwd=folder)
        print(f"  {command}  {cpu:5.1f} s of CPU, {peak:4.0f} MB at the peak")


def main():
    full = "full" in sys.argv
    parts = {
        "flash": lambda folder: bench_flash(folder, BOARDS if full else 2),
        "monitor": bench_monitor,
        "log": lambda folder: bench_log(folder, 10_000_000 if full else 1_000_000),
    }
    for name in [word for word in sys.argv[1:] if word in parts] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
