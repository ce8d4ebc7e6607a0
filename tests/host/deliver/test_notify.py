"""Messages, and their way through Apprise to a server on loopback."""

import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from motewise_host.deliver import notify
from motewise_host.deliver.hook import Hook
from motewise_host.deliver.message import compose
from motewise_host.deliver.notify import Notifier
from virtual_fleet import query, running, status_line, wait_for

FROST = {"reason": "below_limit", "feature": "t", "value": 0.5, "expected": 2}


class Phone(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if (status := self.server.status) == 200:
            self.server.got.append(json.loads(body) | {"path": self.path})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())  # as servers do, it quotes the secret

    def log_message(self, *_):
        pass


@pytest.fixture
def phone(monkeypatch):
    monkeypatch.setattr(Notifier, "quiet_s", 0.01)
    with HTTPServer(("127.0.0.1", 0), Phone) as server:
        server.got, server.status = [], 200
        server.url = f"json://127.0.0.1:{server.server_port}/hunter2"
        server.notifier = lambda: Notifier(server.url, server.url, "it", "farm")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_alarms_that_begin_together_are_one_message_and_no_secret_shows(run, wire, phone):
    assert run("init", ".", "--board", "unix").status == 0
    with Path("fleet.key").open("a") as key, Path("fleet.toml").open("a") as fleet:
        key.write('[secrets]\ntoken = "hunter2"\n')
        fleet.write(f'[monitor]\nnotify = ["{phone.url.replace("hunter2", "{token}")}"]\n')
    port, phone.status = wire("tty"), 401
    command = "monitor", "--port", "tty", "--notify", f"{phone.url}/second"
    with running(*command, stdout=subprocess.PIPE) as monitor:
        port.greet("aaaaaaaa")
        for mote in "bbbbbbbb", "cccccccc":
            began = FROST | {"change": "alarm", "id": "1" * 16}
            port.send(status_line("aaaaaaaa", mote, 1, alarm=1, cause=began))
        refusals = "SELECT 1 FROM incidents WHERE detail LIKE '%answered with HTTP status 401'"
        wait_for(lambda: len(query("fleet.db", refusals)) == 2)
        phone.status = 200
        wait_for(lambda: len(phone.got) == 2)
    assert sorted(each["path"] for each in phone.got) == ["/hunter2", "/hunter2/second"]
    for message in phone.got:
        assert message["title"] == f"{Path.cwd().name}: 2 alarms"
        assert message["message"].splitlines() == [
            "bbbbbbbb: t 0.5 is below its limit of 2.",
            "cccccccc: t 0.5 is below its limit of 2.",
        ]
    stored = [path for path in Path().rglob("*") if "fleet.db" in str(path) and path.is_file()]
    assert "hunter2" not in str([monitor.said, stored, *map(Path.read_bytes, stored)])


def test_a_message_waits_for_events_that_follow_closely(monitor, event, phone, monkeypatch):
    monkeypatch.setattr(Notifier, "quiet_s", 60)
    with monitor(phone.notifier()) as tell:
        for mote in "shed", "pond", "barn":
            tell(event(mote=mote))
            time.sleep(0.05)
    assert [message["title"] for message in phone.got] == ["farm: 3 alarms"]


def test_a_flapping_alarm_is_calmed_and_loses_nothing(monitor, event, phone, monkeypatch):
    monkeypatch.setattr(notify, "BURST", 2)
    monkeypatch.setattr(notify, "CALM_GAP_S", 500)
    with monitor(notifier := phone.notifier()) as tell:
        for count, kind in enumerate(["alarm", "clear"], 1):
            tell(event(kind))
            wait_for(lambda count=count: len(phone.got) == count)
        wait_for(lambda: not notifier.is_ready(False))
        for kind in ["alarm", "clear"] * 3:
            tell(event(kind))
    assert [(message["title"], message["type"]) for message in phone.got] == [
        ("farm: alarm on shed", "warning"),
        ("farm: all-clear on shed", "success"),
        ("farm: 3 alarms, 3 all-clears", "warning"),
    ]


def test_a_log_that_fails_at_every_start_rings_once_and_hides_no_later_blind(monitor, event, phone):
    for _ in range(3):
        with monitor(phone.notifier(), Hook("cat >> events")) as tell:
            tell.unlogged(event("blind", None, "the disk is full"))
    with monitor(phone.notifier(), Hook("cat >> events")) as tell:
        tell(event("blind", None, "the cable is out"))
    assert [each["message"] for each in phone.got] == ["The disk is full.", "The cable is out."]
    assert len(Path("events").read_text().splitlines()) == 2


def test_a_name_stays_text_where_a_service_takes_html(monitor, event, phone):
    phone.url += "?format=html"
    with monitor(phone.notifier()) as tell:
        tell(event(mote="<b>shed"))
    assert "&lt;b&gt;shed" in phone.got[0]["message"]


def test_a_server_that_is_gone_is_said_to_be(monitor, event, phone):
    phone.shutdown()
    phone.server_close()
    with monitor(notifier := phone.notifier()) as tell:
        tell(event())
    assert notifier.remarks[0] == "JSON (it): cannot be reached"


@pytest.mark.parametrize("url", ["hunter2", "nosuch://hunter2", "tgram://hunter2", "{hunter}", ""])
def test_a_bad_url_is_refused_and_not_quoted(run, url):
    result = run("monitor", "--notify", url, "--db", ".")  # with no log, nothing could be sent
    assert result.status == 2 and "--notify" in result.cause and "hunter2" not in str(result)


def test_a_mistake_in_the_file_is_not_quoted(run):
    features = "[features]\nt = { low = 0, high = 1 }\n"
    Path("fleet.toml").write_text(features + '[monitor]\nnotify = "json://hunter2"')
    assert run("monitor").cause == "fleet.toml: monitor.notify: must be a list"


def test_a_late_event_says_when_it_happened(event, monkeypatch):
    noon = 1_800_014_400
    told = [
        event(time="2027-01-15T11:59:00.000Z"),
        event(time="2027-01-15T03:10:00.000Z"),
        event("silence", "\x1b[2J", "not heard", time="2027-01-12T23:30:00.000Z", approximate=True),
        event("blind", None, "the cable is out", time="2027-01-15T12:00:00.000Z"),
    ]
    with monkeypatch.context() as zoned:
        zoned.setenv("TZ", "CET-1")
        time.tzset()
        message = compose("farm", told, noon, 1000)
    time.tzset()
    assert message.title == "farm: 1 break in the watch, 2 alarms, 1 silent mote"
    assert message.body.splitlines() == [
        "shed: it is cold.",
        "shed: it is cold (at 04:10 CET).",
        "\\x1b[2J: not heard (at about 00:30 CET on 13 Jan).",
        "The cable is out.",
    ]


@pytest.mark.parametrize("room", [100, 160, 1024, 32768])
def test_a_long_backlog_fits_and_what_is_still_wrong_is_said_in_full(event, room):
    told = [event(mote="freezer", detail="it is thawing")]
    told += [event(kind, f"bed-{number}") for number in range(200) for kind in ("alarm", "clear")]
    body = compose("farm", told, time.time(), room).body
    assert len(body) <= room and body.startswith("freezer: it is thawing.\n") and body[-1] == "."
    if room > 10_000:
        assert all(f"bed-{number}" in body for number in range(200))
    else:
        assert "Also 200 alarms" in body
