"""The whole firmware, as `flash` installs it, in a capped heap among neighbours and a host.

The board is scripts/quick_board.py. Its stand-ins for hardware live in the same heap, so their
weight is added to each cap and taken from each figure.
"""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from boards import interpreters
from boards.emulator import SCRIPTS
from boards.fleet import config_files, installed
from motewise_host.boards import bundle

KB = 1024
HOUR, WEEK = 3600, 7 * 86400
TWO_EPOCHS = 1000  # seconds, with a checkpoint


@dataclass(frozen=True)
class Life:
    output: str
    stand_in_bytes: int

    def events(self, name):
        lines = (line for line in self.output.splitlines() if line.startswith(name + " {"))
        return [json.loads(line[len(name) :]) for line in lines]

    @property
    def survived(self):
        troubles = ("Traceback", "\nerror {", "MemoryError")
        return "\nloaded " in self.output and not any(each in self.output for each in troubles)

    @property
    def heap(self):
        """The bytes in use after each report's collection."""
        return [each["used"] - self.stand_in_bytes for each in self.events("memory")]

    @property
    def modules(self):
        return self.output.rpartition("\nloaded ")[2].split()


def esp32_files(**core):
    """The default config with 4 features. A battery mote, too, reports its heap every minute."""
    return config_files("esp32", 0, {"report_ms": 60_000}, **core)


def live(arch, files, heap_bytes, seconds, busy=False):
    """`busy` adds what loads the rest of a mote's code: a battery mote's visits, and commands."""
    extra = _stand_in_bytes(arch)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        interpreters.install(arch, _code(arch) | files, folder)
        site = [*interpreters.command("x86"), "-X", "heapsize=2M", SCRIPTS / "neighbours.py"]
        with (
            subprocess.Popen(
                [*site, str(seconds), "busy" if busy else "quiet"],
                cwd=folder,
                env={"MICROPYPATH": f"{_plain_modules().name}/lib"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            ) as neighbours,
        ):
            output = _run(
                arch,
                folder,
                heap_bytes + extra,
                "import quick_board, main",
                stdin=neighbours.stdout,
                stderr=neighbours.stdin,
            )
    # What a dying board says on that pipe may be too much for the neighbours.
    assert neighbours.returncode == 0 or "\nloaded " not in output
    return Life(output, extra)


def smallest_heap(arch, files, busy=False):
    """To the kB, by halving. Fragmentation makes it a ragged edge, a kB or two wide."""
    too_little = max(live(arch, files, 250 * KB, TWO_EPOCHS, busy).heap) // KB
    enough = too_little + 40
    while enough - too_little > 1:
        middle = (enough + too_little) // 2
        if live(arch, files, middle * KB, TWO_EPOCHS, busy).survived:
            enough = middle
        else:
            too_little = middle
    assert live(arch, files, enough * KB, TWO_EPOCHS, busy).survived
    return enough * KB


def _run(arch, folder, heap_bytes, code, **pipes):
    command = [*interpreters.command(arch), "-X", f"heapsize={heap_bytes}", "-c", code]
    environment = {"MICROPYPATH": ".:lib"}
    done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, **pipes)
    return done.stdout.decode()


@cache
def _code(arch):
    source = (SCRIPTS / "quick_board.py").read_text()
    stand_ins = bundle.compile_module("quick_board.py", source, arch)
    config = json.loads(esp32_files()["motewise.json"])
    return installed(arch, config) | {"quick_board.mpy": stand_ins}


@cache
def _plain_modules():
    folder = tempfile.TemporaryDirectory()
    bundle.write(interpreters.compiled_modules("x86"), Path(folder.name))
    return folder


@cache
def _stand_in_bytes(arch):
    code = "import gc; gc.collect(); before = gc.mem_alloc(); import quick_board"
    code += "; print(gc.mem_alloc() - before)"
    with tempfile.TemporaryDirectory() as folder:
        bundle.write({"quick_board.mpy": _code(arch)["quick_board.mpy"]}, Path(folder))
        return int(_run(arch, folder, 96 * KB, code, stdin=subprocess.DEVNULL))
