"""The monitor against ports on which the tests play the boards."""

import json
import os
import pty
import resource
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
import serial

from motewise.device.identity import mote_id
from motewise_host.boards import linked
from motewise_host.deliver import dispatcher
from motewise_host.monitor import listener
from motewise_host.serial import discover, lines
from motewise_host.serial.port import Port
from virtual_fleet import (
    boot_line,
    line,
    model_line,
    query,
    reading_line,
    running,
    status_line,
    wait_for,
)

A, B, C = "aaaaaaaa", "bbbbbbbb", "cccccccc"


def log(sql, *given):
    return query("fleet.db", sql, *given)


def stored(text):
    return wait_for(lambda: log("SELECT 1 FROM lines WHERE text = ?", text.strip()))


def incidents(*kinds):
    rows = log("SELECT mote, kind FROM incidents ORDER BY id")
    return [row for row in rows if row[1] in kinds]


def test_a_traceback_is_shown_with_its_real_place(watch, wire):
    port = wire("tty")
    unit, number, origin = next(
        (unit, number, origin)
        for unit, origins in linked.current().origins.items()
        for number, origin in enumerate(origins, 1)
        if origin and origin.function == "Mote.step"
    )

    def scene():
        port.greet(A, "shed")
        port.send(f'  File "{unit}", line {number}, in sin\r\n'.encode())
        wait_for(lambda: log("SELECT 1 FROM lines WHERE text LIKE '%File%'"))

    result = watch(scene, "--port", port.path)
    assert f'File "motewise/mote.py", line {origin.line}, in Mote.step' in result.out


def test_noise_is_stored_and_shown_harmlessly(watch, wire):
    port = wire("tty")

    def scene():
        port.greet(A, "\x1b[2Jshed")
        port.send(b"bad \xff\xfe bytes\r\nsplit \xc3")
        time.sleep(0.2)
        port.send(
            b"\xa9\r\n\x1b]0;title\x07\x1b[31mred\x00\r\nTraceback (most recent call last):\r\n"
        )
        port.send(b"\xfe\x00" + reading_line(A, 1).encode() + b"no end")
        wait_for(lambda: log("SELECT 1 FROM readings"))

    began = time.time()
    result = watch(scene, "--port", port.path)
    rows = log("SELECT text, mote, time FROM lines ORDER BY id")
    assert [row[0] for row in rows[1:5]] == [
        "bad \\xff\\xfe bytes",
        "split é",
        "\x1b]0;title\x07\x1b[31mred\x00",
        "Traceback (most recent call last):",
    ]
    assert rows[-1][0] == "no end"
    assert all(mote == A and began < at < time.time() for _, mote, at in rows)
    assert "split é" in result.out and "\\x1b[31mred" in result.out
    assert all(text.isprintable() for text in (result.out + result.err).split("\n"))


def test_a_line_with_no_end_takes_bounded_memory_and_loses_nothing():
    splitter, total = lines.Splitter(), 0
    for _ in range(1000):
        pieces = splitter.feed(b"x" * 4000)
        assert all(len(piece) < lines.MAX_LINE_BYTES + 4000 for piece in pieces)
        total += sum(map(len, pieces))
    assert total > 4_000_000 - lines.MAX_LINE_BYTES
    assert total + sum(map(len, splitter.flush())) == 4_000_000


@pytest.mark.parametrize(
    "text",
    [
        reading_line(A, 1)[:-10],
        reading_line(A, 1, score=10**30),
        reading_line(A, 1, values={"t": float("nan")}),
        reading_line(A, 1, values={"\ud800": 1}),
        reading_line(A, 1, values={str(n): 1 for n in range(9)}),
        reading_line(A, 1, verdict="=1+1"),
        reading_line("not an id", 1),
        model_line(A).replace("[4,1]", "[4]"),
        boot_line(A, epoch_ms=0),
        'error {"mote":"aaaaaaaa","x":' + "[" * 50_000,
    ],
    ids=range(10),
)
def test_a_damaged_event_is_only_a_line(text):
    assert lines.parse(text.strip()) == (None, None)


def test_a_motes_log_continues_when_its_port_returns_under_another_name(watch, wire, monkeypatch):
    """Two boards share one USB serial number, and the user named only the first port."""
    ports = [wire("ttyUSB0")]

    def usb():
        there = [each.path for each in ports if each.path.is_symlink()]
        return [discover.Attached(str(path), "bridge", 0x10C4, "0001") for path in there]

    monkeypatch.setattr(discover, "serial_boards", usb)
    monkeypatch.setattr(listener, "canonical", str)

    def scene():
        ports[0].greet(A, "shed")
        ports[0].send(reading_line(A, 1))
        stored(reading_line(A, 1))
        time.sleep(1.5)
        ports[0].close()
        ports.append(wire("ttyUSB1"))
        ports[1].greet(A, "shed")
        ports[1].send(reading_line(A, 2))
        stored(reading_line(A, 2))

    result = watch(scene, "--port", ports[0].path, "--json")
    assert [(m["name"], m["port"]) for m in result.json["motes"]] == [("shed", str(ports[1].path))]
    assert log("SELECT mote, v0 FROM readings") == [(A, 20.25), (A, 20.5)]


def test_it_reconnects_and_picks_up_new_ports_that_match(watch, wire):
    first = wire("tty0")

    def scene():
        first.greet(A)
        first.expect("#host\n")
        first.close()
        for port, mote in ((wire("tty0"), A), (wire("tty1"), B)):
            port.greet(mote)
            port.send(reading_line(mote, 1))
            stored(reading_line(mote, 1))

    watch(scene, "--port", "tty*")
    assert log("SELECT mote FROM readings") == [(A,), (B,)]


def test_opening_a_port_never_lowers_dtr_or_rts(wire, monkeypatch):
    """Either one alone resets an ESP32, or starts its loader."""
    levels = []
    for name, state in (("_update_dtr_state", "_dtr_state"), ("_update_rts_state", "_rts_state")):
        monkeypatch.setattr(
            serial.Serial, name, lambda s, state=state: levels.append(getattr(s, state))
        )
    Port(str(wire("tty").path)).close()
    assert levels == [True, True]


def test_a_record_that_several_ports_hear_is_stored_once(watch, wire, run):
    left, right = wire("left"), wire("right")

    def scene():
        for port, mote in ((left, A), (right, B)):
            port.greet(mote)
            port.send(status_line(mote, C, 1) + status_line(mote, C, 2, battery_mv=3700, link=55))
            port.send(reading_line(mote, 9))
            stored(reading_line(mote, 9))
        # B has a cable of its own, so its record adds no reading.
        left.send(status_line(A, B, 1, boot="b0000001") + model_line(A))
        stored(model_line(A))

    result = watch(scene, "--port", "left", "--port", "right", "--json").json
    assert log("SELECT mote, count(*) FROM readings GROUP BY 1") == [(A, 1), (B, 1), (C, 2)]
    assert log("SELECT count(*) FROM lines WHERE mote = ?", C) == [(2,)]
    far = result["motes"][2]
    assert (far["id"], far["link"], far["battery_mv"], far["port"]) == (C, 55, 3700, None)
    assert [each["share"] for each in result["model"]["classes"]] == [0.75, 0.25]


def test_alarm_clear_and_silence_reach_the_users_program(watch, wire):
    far = mote_id(bytes(8)).hex()
    Path("fleet.toml").write_text(
        f'[features]\nt = {{ low = 0, high = 1 }}\n[motes.far-end]\nchip = "{"00" * 8}"\n'
    )
    port = wire("tty")

    def events():
        return list(map(json.loads, Path("events").read_text().splitlines()))

    def scene():
        port.greet(A, "$(touch owned)", epoch_ms=400)
        port.send(status_line(A, far, 1) + status_line(A, far, 3, alarm=1, verdict="novel"))
        port.send(status_line(A, far, 2) + status_line(A, far, 4))  # the second was overtaken
        port.send(reading_line(A, 1, alarm=1))
        wait_for(lambda: port.send(line("memory", A, free=1)) or len(events()) >= 4)

    Path("events").touch()
    result = watch(scene, "--port", "tty", "--on-event", "cat >> events")
    assert [(event["event"], event["mote"]) for event in events()] == [
        ("alarm", "far-end"),
        ("clear", "far-end"),
        ("alarm", "$(touch owned)"),
        ("silence", "far-end"),
    ]
    assert events()[0]["values"] == {"t": 20.75, "h": 50.5} and events()[0]["verdict"] == "novel"
    assert "far-end silence" in result.out and not Path("owned").exists()


def test_a_slow_or_failing_program_loses_no_line_and_does_not_outlive_us(watch, wire, monkeypatch):
    monkeypatch.setattr(dispatcher, "FAREWELL_S", 0.1)
    port = wire("tty")
    program = "test -e once || { touch once; echo broken >&2; exit 3; }; echo $$ > pid; sleep 500"

    def scene():
        port.greet(A)
        port.send("".join(reading_line(A, seq, alarm=seq % 2) for seq in range(1, 501)))
        stored(reading_line(A, 500))
        wait_for(lambda: Path("pid").exists() and Path("pid").read_text())

    result = watch(scene, "--port", "tty", "--on-event", program)
    assert log("SELECT count(*) FROM readings") == [(500,)]
    assert "failed with status 3 on alarm: broken" in result.out
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)


def test_two_boards_with_one_id_are_reported_and_a_reboot_is_not(watch, wire):
    port = wire("tty")

    def scene():
        port.greet(A)
        for seq in range(1, 5):
            port.send(status_line(A, B, seq, boot="1") + status_line(A, B, seq, boot="2"))
        for seq, boot in ((1, "old"), (1, "new"), (2, "old"), (2, "new"), (3, "new")):
            port.send(status_line(A, C, seq, boot=boot))
        stored(status_line(A, C, 3, boot="new"))

    watch(scene, "--port", "tty")
    assert incidents("twin") == [(B, "twin")]


def test_a_command_goes_through_the_monitor_that_holds_the_port(watch, wire, motewise):
    port = wire("tty")

    def scene():
        port.greet(A, "shed")
        port.send(status_line(A, B, 1))
        stored(status_line(A, B, 1))
        with running("relearn", B, "--json", stdout=subprocess.PIPE) as relearn:
            port.expect(f"#relearn {B}\n")
            port.send(line("command", A, command="relearn", target=B))  # only passed on
            time.sleep(0.5)
            assert relearn.poll() is None
            port.send(status_line(A, B, 2, why="relearn"))
            assert relearn.wait(30) == 0
        assert json.loads(relearn.said[0])["confirmed"]
        unanswered = motewise("identify", "shed", "--port", "tty", "--wait", "1s")
        port.expect(f"#identify {A}\n")
        assert unanswered.returncode == 1 and "did not confirm" in unanswered.stderr

    watch(scene, "--port", "tty")


def test_kill_9_loses_at_most_the_last_second(run, wire):
    port = wire("tty")
    with running("monitor", "--port", "tty") as monitor:
        port.greet(A)
        sent_at = []
        while len(sent_at) < 250:
            port.send(reading_line(A, len(sent_at)))
            sent_at.append(time.monotonic())
            time.sleep(0.01)
        monitor.kill()
    assert log("PRAGMA integrity_check") == [("ok",)]
    owed = sum(at < sent_at[-1] - 1 for at in sent_at)
    assert run("export", "fleet.db", "--out", "out.csv", "--json").json["readings"] >= owed > 0


def test_a_full_disk_is_one_clear_line_and_the_log_opens(run, wire):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    port = wire("tty")
    with running("monitor", "--port", "tty", preexec_fn=limit_files) as monitor:
        port.greet(A)
        os.set_blocking(port.end, False)
        while monitor.poll() is None:
            if select.select([], [port.end], [], 0.1)[1]:
                os.write(port.end, reading_line(A, 1).encode())
            time.sleep(0.002)
    assert monitor.returncode == 1
    assert monitor.said[1].count("\n") == 1 and "disk is full" in monitor.said[1]
    assert run("export", "fleet.db", "--out", "out.csv", "--json").json["readings"] > 0


def test_a_reader_that_stalls_costs_no_line_and_one_that_leaves_ends_it(run, wire):
    port = wire("tty")
    with running("monitor", "--port", "tty", stdout=subprocess.PIPE) as monitor:
        port.greet(A)
        port.send("".join(reading_line(A, seq) for seq in range(1, 1501)))  # more than a pipe holds
        stored(reading_line(A, 1500))
        monitor.stdout.close()
        assert monitor.wait(30) == 0
        monitor.stdout = None
    assert "Traceback" not in monitor.said[1]


def test_the_live_table_shows_motes_and_model_and_no_escape_of_a_boards(run, wire):
    port = wire("tty")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (30, 140))
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "140", "LINES": "30"}
    shown = bytearray()

    def shows(*texts):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 65536))
        return all(text.encode() in shown for text in texts)

    with running("monitor", "--port", "tty", stdout=terminal, env=environment):
        port.greet(A, "[bold]\x1b]0;x\x07")
        port.send(reading_line(A, 1, alarm=1, verdict="frozen") + model_line(A))
        port.send(line("memory", A, free=123 * 1024) + line("neighbours", A, count=17))
        wait_for(
            lambda: shows(
                "ALARM", "stuck", "repeats one value", "20.25", "123 kB", "17", "75.0%", "21 ± 2"
            )
        )
    assert shows("[bold]\\x1b]0;x\\x07") and not shows("\x1b]0;x")
    os.close(screen)
    os.close(terminal)


def test_bad_ports_and_logs_are_refused_and_left_alone(run, wire):
    wire("tty")
    Path("notes.txt").write_text("not a database, and long enough to tell " * 9)
    assert run("monitor").status == 1
    assert run("monitor", "--port", "none*").status == 2
    assert "there is no port gone" in run("monitor", "--port", "gone", "--duration", "1s").cause
    for db in ("notes.txt", "no/folder.db", "."):
        assert run("monitor", "--port", "tty", "--db", db).status == 2
    assert Path("notes.txt").read_text().startswith("not a database")
