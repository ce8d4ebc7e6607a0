"""`motewise service`, read back as systemd would read it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from virtual_fleet import reading_line, running, wait_for

AWKWARD = """echo "100%h \\n $HOME's" > 'é ;'\ncat >> events"""


@pytest.fixture
def fleet(run, monkeypatch):
    assert run("init", "50% of $it", "--board", "unix").status == 0
    monkeypatch.chdir("50% of $it")
    with Path("fleet.key").open("a") as key:
        key.write('[secrets]\nphone = "json://me:hunter2@127.0.0.1:9/hunter2"\n')


def setting(unit, name):
    return re.search(f"^{name}=(.*)", unit, re.M)[1].replace("%%", "%")


def command_of(unit):
    words = re.findall(r'"([^"]*)"|(\S+)', setting(unit, "ExecStart").replace("$$", "$"))
    return [re.sub(r"\\x(..)", lambda code: chr(int(code[1], 16)), a or b) for a, b in words]


def test_the_units_command_monitors_the_fleet(run, fleet, wire):
    port = wire("tty")
    unit = run("service", "--port", port.path, "--on-event", AWKWARD, "--keep", "400d").out
    program, *arguments = command_of(unit)
    assert AWKWARD in arguments and "400d" in arguments and setting(unit, "Restart") == "always"
    with running(*arguments, program=program, cwd=setting(unit, "WorkingDirectory")) as monitor:
        port.greet("aaaaaaaa")
        port.send(reading_line("aaaaaaaa", 1, alarm=1))
        wait_for(Path("events").exists)
    assert monitor.returncode == 0 and Path("fleet.db").exists()
    assert "alarm" in monitor.said[1] and "reading {" not in monitor.said[1]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_finds_no_fault(run, fleet, tmp_path):
    unit = tmp_path / "motewise.service"
    unit.write_text(run("service", "--on-event", AWKWARD, "--notify", "{phone}").out)
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and "motewise.service" not in verified.stderr, verified.stderr


def test_no_secret_gets_into_a_unit(run, fleet):
    result = run("service", "--notify", "{phone}", "--mqtt", "mqtt://me:{phone}@127.0.0.1")
    assert "{phone}" in command_of(result.out) and "hunter2" not in str(result)
    mail = "mailtos://me:{plain}@example.org?smtp=127.0.0.1&to=you@example.org"
    with Path("fleet.key").open("a") as key:
        key.write('plain = "hunter2"\n')
    assert run("service", "--notify", mail).status == 0
    for given in (
        ("--notify", "json://127.0.0.1/hunter2"),
        ("--notify", "json://me:hunter2@127.0.0.1/{phone}"),
        ("--mqtt", "mqtt://me:hunter2@127.0.0.1"),
        ("--on-event", "curl http://127.0.0.1/hunter2"),
    ):
        result = run("service", *given)
        assert (result.status, result.out) == (2, "") and "hunter2" not in str(result)


def test_what_the_monitor_would_refuse_is_refused(run, fleet, monkeypatch):
    for given in ("--notify", "{typo}"), ("--keep", "6m"), ("--db", "no/log"), ("--web", "x"):
        assert run("service", *given).status == 2
    monkeypatch.chdir("..")
    assert "there is no fleet.toml" in run("service").cause
