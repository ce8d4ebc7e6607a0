"""Emulated Picos, and a small raw-REPL client for them."""

import socket
import subprocess
import tempfile
import time
from pathlib import Path

from motewise_host.boards import bundle
from motewise_sim import unix_port
from support import ROOT


def rig_file(name):
    path = unix_port.cache_folder() / "rig" / name
    assert path.exists(), f"{path} is missing: run make test-boards"
    return path


SCRIPTS = Path(__file__).with_name("scripts")


def _image(files, folder):
    """Far quicker than an upload, which the emulator runs instruction by instruction."""
    bundle.write(files, folder)
    image = folder.with_suffix(".littlefs")
    unix_port.run((SCRIPTS / "make_image.py").read_text(), folder, image, *files)
    return image


class Pico:
    def __init__(self, url):
        self.url = url
        self._socket = None
        self._received = b""

    def send(self, data):
        if not self._socket:
            self._socket = socket.create_connection(("127.0.0.1", int(self.url.split(":")[-1])))
        self._socket.sendall(data)

    def read_until(self, ending, timeout=120):
        deadline = time.monotonic() + timeout
        while ending not in self._received:
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                data = self._socket.recv(65536)
            except TimeoutError:
                raise TimeoutError(f"no {ending!r} after {self._received[-2000:]!r}") from None
            assert data, "the emulator has stopped"
            self._received += data
        before, _, self._received = self._received.partition(ending)
        return before

    def enter_raw_repl(self):
        """Stop whatever runs, and start again with an empty heap."""
        self.send(b"\r\x03\r\x01")
        self.read_until(b"raw REPL; CTRL-B to exit\r\n>")
        self.send(b"\x04")
        self.read_until(b"raw REPL; CTRL-B to exit\r\n>")

    def run(self, code, timeout=120):
        """Run `code` in the raw REPL and return what it prints."""
        self.send(code.encode() + b"\x04")
        self.read_until(b"OK")
        output = self.read_until(b"\x04", timeout).decode()
        error = self.read_until(b"\x04>").decode()
        assert not error, output[-2000:] + error
        return output

    def close(self):
        if self._socket:
            self._socket.close()


class Picos(list):
    def __init__(self, count=1, ring=False, files=(), image=None):
        """`files` has, for each Pico, the content of each path that its flash starts with."""
        self._folder = tempfile.TemporaryDirectory()
        images = [_image(each, Path(self._folder.name, str(n))) for n, each in enumerate(files)]
        rig = Path(self._folder.name)
        for name in "bootrom.bin", "node_modules":
            (rig / name).symlink_to(rig_file(name))
        (rig / "pico.uf2").symlink_to(image or rig_file("pico.uf2"))
        command = ["node", ROOT / "boards/rig/picos.js", rig, str(count)]
        command += ["--ring"] * ring + images
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.extend(Pico(self._process.stdout.readline().strip()) for _ in range(count))
        assert all(pico.url for pico in self), "the emulator did not start"
        for pico in self if files else ():
            pico.send(b"")  # output is dropped until a client connects

    def press_reset(self, index):
        print(index + 1, file=self._process.stdin, flush=True)

    def close(self):
        for pico in self:
            pico.close()
        self._process.kill()
        self._process.communicate()
        self._folder.cleanup()
