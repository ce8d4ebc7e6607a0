"""The page's server, in a real monitor: who is let in, and what programs get."""

import http.client
import json
import socket
from contextlib import closing

import pytest

from made_up_site import Site
from motewise_host.web import address, guard
from motewise_sim.errors import InputError
from virtual_fleet import query, wait_for

NAMES = ["door", "bench"]
JSON = {"Content-Type": "application/json"}
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
UPGRADE["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
READING = ["/", "/api/motes", "/api/events", "/api/motes/bench/history", "/static/main.js"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), NAMES)
    with site.monitored():
        site.alarm("bench")
        wait_for(lambda: site.get("api/motes")[0]["alarm"])
        site.token = (site.folder / "fleet.db-token").read_text().strip()
        yield site


def ask(site, path, headers=None, body=None):
    with closing(http.client.HTTPConnection("127.0.0.1", site.port)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def test_the_motes_are_a_list_of_objects_with_names(site):
    bench, door = site.get("api/motes")
    assert (bench["name"], door["name"]) == ("bench", "door")
    assert bench["values"] == {"temperature": 31.5, "humidity": 71.0}
    assert bench["causes"][0]["detail"] == "temperature 31.5 °C, usually 17.5 to 20.5"


@pytest.mark.parametrize(
    "headers",
    [{"Host": "rebound.example"}, {"Host": "localhost.example:80"}, {"X-Forwarded-For": "::1"}],
)
def test_on_loopback_another_name_or_a_proxy_needs_the_token(site, headers):
    for path in READING:
        refused = ask(site, path, headers)
        assert refused.status == 401 and "bench" not in refused.text
        assert ask(site, path, headers | {"Authorization": f"Bearer {site.token}"}).status == 200
    assert ask(site, "/api/live", headers | UPGRADE).status == 401
    assert ask(site, "/api/motes/bench/orders", headers | JSON, "{}").status == 401


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1"])
def test_another_origin_can_neither_act_nor_listen_even_with_the_cookie(site, origin):
    headers = {"Origin": origin, "Cookie": f"motewise-{site.port}={site.token}"}
    order = json.dumps({"command": "accept"})
    assert ask(site, "/api/motes/bench/orders", headers | JSON, order).status == 403
    assert ask(site, "/api/live", headers | UPGRADE).status == 403
    assert ask(site, "/api/live", {"Origin": site.url[:-1]} | UPGRADE).status == 101


def test_no_answer_may_be_framed_or_run_foreign_code(site):
    for path in [*READING, "/nothing"]:
        policy = ask(site, path).headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in policy and "default-src 'self';" in policy


def test_a_bad_order_is_refused_and_only_the_good_one_reaches_the_cable(site):
    path = "/api/motes/bench/orders"
    good = json.dumps({"command": "snooze", "seconds": 7200})
    bad = ["", "[]", "{", '{"command": "relearn"}', '{"command": "accept\\n#save"}', "[" * 1000]
    bad += [f'{{"command": "snooze", "seconds": {s}}}' for s in (0, 604801, 1.5, "true", '"1"')]
    assert [ask(site, path, JSON, body).status for body in bad] == [400] * len(bad)
    assert ask(site, path, {"Content-Type": "text/plain"}, good).status == 415
    assert ask(site, path, JSON, " " * 5000 + good).status == 413
    assert ask(site, path).status == 405
    assert ask(site, "/api/motes/nobody/orders", JSON, good).status == 404
    assert ask(site, "/api/motes/bench/history?span=ever").status == 400

    assert ask(site, path, JSON, good).status == 202
    site.wire.expect(f"#snooze {site.ids['bench']} 7200\n")
    assert wait_for(lambda: query(site.log, "SELECT command FROM orders")) == [("snooze 7200",)]


def test_beyond_loopback_everything_needs_a_token_that_lasts_and_stays_secret(tmp_path):
    site, file = Site(tmp_path, NAMES), tmp_path / "fleet.db-token"
    with site.monitored("0.0.0.0:0") as monitor:
        token = file.read_text().strip()
        for wrong in "", "?token=", "?token=%C3%A9", f"?token={token[:-1]}":
            assert {ask(site, path + wrong).status for path in READING} == {401}
        assert ask(site, "/static/page.css/../main.js").status == 401
        entered = ask(site, f"/?token={token}")
        assert (entered.status, entered.headers["Location"]) == (303, "./")
        cookie, *flags = entered.headers["Set-Cookie"].split("; ")
        assert {"HttpOnly", "SameSite=Lax"} <= set(flags)
        with socket.create_connection(("127.0.0.1", site.port)) as garbled:
            garbled.sendall(f"GET /?token={token} nonsense\r\n\r\n".encode())
            assert b" 400 " in garbled.recv(100)
    with site.monitored(f"0.0.0.0:{site.port}"):
        assert {ask(site, path, {"Cookie": cookie}).status for path in READING} == {200}
    assert file.stat().st_mode & 0o777 == 0o600
    assert token not in monitor.said[1] and "Traceback" not in monitor.said[1]
    assert [path for path in tmp_path.iterdir() if token.encode() in path.read_bytes()] == [file]


def test_a_token_of_ones_own_is_made_private_and_must_be_long(tmp_path):
    file = tmp_path / "token"
    file.write_text("my-own-long-token-1\r\n")
    file.chmod(0o644)
    assert guard.token_in(file) == "my-own-long-token-1"
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text("hunter2")
    with pytest.raises(InputError, match="16 to 200") as refusal:
        guard.token_in(file)
    assert "hunter2" not in str(refusal.value)


def test_the_host_is_loopback_unless_given():
    texts = "8080", "pi.local:80", "[::1]:0"
    assert list(map(address.parse, texts)) == [("127.0.0.1", 8080), ("pi.local", 80), ("::1", 0)]


@pytest.mark.parametrize(
    "where", ["", "web", ":80", "65536", "-1", "::1:80", "http://pi:80", "８０"]
)
def test_a_bad_address_is_an_error_before_anything_starts(run, wire, tmp_path, where):
    result = run("monitor", "--port", wire("tty").path, f"--web={where}")
    assert result.status == 2 and "write PORT or HOST:PORT" in result.cause
    assert not list(tmp_path.glob("fleet.db*"))


def test_a_port_in_use_and_a_foreign_address_are_errors_too(run, wire, tmp_path):
    port = wire("tty").path
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("monitor", "--port", port, "--web", taken.getsockname()[1])
    assert result.status == 2 and "that port is in use" in result.cause
    result = run("monitor", "--port", port, "--web", "192.0.2.1:8080")  # it is only bound
    assert result.status == 2 and "no address of this machine" in result.cause
    assert not list(tmp_path.glob("fleet.db*"))
