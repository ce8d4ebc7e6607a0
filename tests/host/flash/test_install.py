"""Installing MicroPython: the real esptool against a mock loader, boot drives, and downloads."""

import http.server
import random
import struct
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from fakes.esp_loader import EspLoader
from motewise_host import boards
from motewise_host.config import fleet_file, hardware
from motewise_host.flash import agent, images
from motewise_host.flash.target import Target
from motewise_host.serial import discover
from motewise_sim.errors import JobError
from virtual_fleet import Server, cable

ESP_IMAGE = b"\xe9" + random.Random(0).randbytes(40_003)
RP2040, RP2350 = 0xE48BFF56, 0xE48BFF59


def uf2_image(family):
    header = struct.pack("<8I", 0x0A324655, 0x9E5D5157, 0x2000, 0x10000000, 256, 0, 1, family)
    return header.ljust(508, b"\0") + struct.pack("<I", 0x0AB16F30)


def esp32(loader, board, starts_when):
    """A loader that turns into a board with MicroPython."""
    return Server(lambda c: cable(board, c) if starts_when() else loader.serve(c))


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """A local server: set `files[name]`, and see what was `asked` for."""

    class Handler(http.server.BaseHTTPRequestHandler):
        files, asked, missing_bytes = {}, [], 0

        def do_GET(self):
            self.asked.append(self.path)
            if self.path[1:] not in self.files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(self.files[self.path[1:]]) + self.missing_bytes)
            self.end_headers()
            return self.wfile.write(self.files[self.path[1:]])

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("MOTEWISE_IMAGES", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(images, "cache_folder", lambda: tmp_path)
        yield Handler
        server.shutdown()


@pytest.mark.parametrize(
    ("chip", "build", "offset", "runs_stub"),
    [
        ("esp32", "ESP32_GENERIC", 0x1000, True),
        ("esp32s3", "ESP32_GENERIC_S3", 0, True),
        ("esp32c3", "ESP32_GENERIC_C3", 0, False),
    ],
)
def test_each_chip_gets_its_image_at_its_offset_and_nothing_else(
    run, rack, downloads, impatient, chip, build, offset, runs_stub
):
    downloads.files[f"{build}-{images.RELEASE}.bin"] = ESP_IMAGE
    loader = EspLoader(chip, runs_stub)
    with esp32(loader, rack(1).ports[0], lambda: loader.runs_its_image) as board:
        result = run("flash", "--port", board.url, answers="y\n")
    assert result.status == 0, result
    assert "erases" in result.err and "MicroPython installed" in result.out
    assert loader.flash[offset:].rstrip(b"\xff") == ESP_IMAGE


def test_an_s3_is_followed_to_the_new_port_of_its_own_usb(run, rack, impatient, monkeypatch):
    ours, neighbour = rack(2).ports
    loader = EspLoader("esp32s3")
    Path("s3.bin").write_bytes(ESP_IMAGE)
    with Server(lambda connection: loader.runs_its_image or loader.serve(connection)) as rom:

        def comports():
            places = {neighbour: "1-2.1:1.0", ours if loader.runs_its_image else rom.url: "1-2:1.0"}
            return [
                SimpleNamespace(device=port, vid=discover.ESPRESSIF, location=place)
                for port, place in places.items()
            ]

        monkeypatch.setattr(discover.list_ports, "comports", comports)
        result = run("flash", "--port", rom.url, "--image", "s3.bin", "--yes", "--json")
    assert result.status == 0, result
    assert Path(result.json["boards"][0]["port"]).samefile(ours)


@pytest.mark.parametrize(
    ("board", "links", "version", "cause"),
    [
        ("esp32_c3", "", "1.23.0", "ESP32-C3 needs MicroPython 1.24"),
        ("pico_w", "", "1.25.0", "its udp link needs MicroPython 1.26"),
        ("pico_w", "", "1.26.0", None),
        ("pico_w", 'mode = "alone"', "1.23.0", None),
    ],
)
def test_a_micropython_too_old_for_the_config_is_named(tmp_path, board, links, version, cause):
    path = tmp_path / "fleet.toml"
    links = links or ('links = [{ kind = "udp", ssid = "barn" }]' if board == "pico_w" else "")
    path.write_text(f'board = "{board}"\n{links}\nfeatures.humidity = {{ low = 0, high = 100 }}')
    target = Target("port", threading.Event())
    target.setup = hardware.setup(fleet_file.load(path))
    target.identity = agent.Identity("micropython", version, 0x1306, "any", "", "00", True)
    if cause:
        with pytest.raises(JobError, match=f"{cause}.*has {version}; --reinstall"):
            target.check_micropython()
    else:
        target.check_micropython()
        assert target.arch == "armv6m"


def test_nothing_is_erased_without_consent_or_for_a_wrong_image(run, impatient):
    run("init", ".", "--board", "esp32")
    Path("pico.uf2").write_bytes(uf2_image(RP2040))
    loader = EspLoader()
    with Server(loader.serve) as board:
        assert "--yes" in run("flash", "--port", board.url).cause
        wrong = run("flash", "--port", board.url, "--image", "pico.uf2", "--yes")
    assert "not a firmware image for an esp32" in wrong.cause and not loader.written


def test_a_board_left_in_its_loader_keeps_its_micropython(run, rack, impatient):
    loader = EspLoader()
    with esp32(loader, rack(1).ports[0], lambda: loader.synced) as board:
        assert run("flash", "--port", board.url).status == 0
    assert not loader.written


def test_a_pico_gets_its_image_on_its_boot_drive(run, rack, monkeypatch, tmp_path):
    port = rack(1).ports[0]
    drive = tmp_path / "RPI-RP2"
    drive.mkdir()
    (drive / "INFO_UF2.TXT").write_text("UF2 Bootloader v3.0\nModel: x\nBoard-ID: RPI-RP2\n")
    pico = discover.Attached(port, "Pico", discover.RASPBERRY_PI)
    monkeypatch.setattr(discover, "serial_boards", lambda: [pico] * len(list(drive.glob("*.uf2"))))

    Path("other.uf2").write_bytes(uf2_image(RP2350))
    assert (
        "not an image for an rp2040"
        in run("flash", "--port", drive, "--image", "other.uf2", "-y").cause
    )
    Path("right.uf2").write_bytes(uf2_image(RP2040))
    result = run("flash", "--port", drive, "--image", "right.uf2", "-y", "--json")
    assert result.status == 0 and result.json["boards"][0]["port"] == port
    assert [path.read_bytes() for path in drive.glob("*.uf2")] == [uf2_image(RP2040)]


def test_an_image_is_downloaded_once_and_only_kept_if_whole(downloads):
    name = f"RPI_PICO-{images.RELEASE}.uf2"
    with pytest.raises(JobError, match="404.*--image"):
        images.official_image("RPI_PICO", "rp2040")
    downloads.files[name] = b"<html>Sign in to the guest network</html>"
    with pytest.raises(JobError, match="not a whole UF2"):
        images.official_image("RPI_PICO", "rp2040")
    downloads.files[name], downloads.missing_bytes = uf2_image(RP2040), 512
    with pytest.raises(JobError, match="cut short"):
        images.official_image("RPI_PICO", "rp2040")
    downloads.missing_bytes = 0
    for _ in range(2):
        assert images.official_image("RPI_PICO", "rp2040").read_bytes() == uf2_image(RP2040)
    assert len(downloads.asked) == 4


@pytest.mark.parametrize(
    ("machine", "wifi", "expected", "found"),
    [
        ("Generic ESP32 module with ESP32", True, "esp32", "esp32"),
        ("Generic ESP32S3 module with ESP32S3", True, "esp32", "esp32_s3"),
        ("ESP32C3 module with ESP32-C3", True, "esp32", "esp32_c3"),
        ("Raspberry Pi Pico W with RP2040", True, "pico", "pico"),
        ("Raspberry Pi Pico with RP2040", False, "pico_w", "pico"),
        ("Raspberry Pi Pico 2 W with RP2350", True, "pico_w", "pico2_w"),
        ("Raspberry Pi Pico2 with RP2350-RISCV", False, "pico", "pico2"),
    ],
)
def test_a_board_is_recognised_by_what_it_says(machine, wifi, expected, found):
    target = Target("port", threading.Event())
    target.identity = agent.Identity("micropython", "1.29.0", 0, "any", machine, "00", wifi)
    target.chip, target._repl = target.identity.chip, object()
    assert target.profile(boards.profile(expected)).name == found
