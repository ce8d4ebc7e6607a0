"""The manual's examples, and a terminal to type them into.

An example is a fenced `sh` or `python` block. The `output` block after it is what it prints: `...`
there stands for any text, and spacing does not count. With no such block, it prints nothing.
"""

import contextlib
import doctest
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```output\n(.*?)^```\n)?", re.S | re.M)
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_FIRST_RUN = re.compile(r"^Compiling the kernels .*\n", re.M)
_CURSOR_SHOWN = "\x1b[?25h"


@dataclass
class Block:
    language: str
    code: str
    shown: str

    def check(self, printed):
        printed = _FIRST_RUN.sub("", printed)
        loosely = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(self.shown, printed, loosely), (
            f"{self.code}\nprints\n\n{printed}\nbut the manual shows\n\n{self.shown}"
        )


def blocks(page, *languages):
    found = [Block(*parts) for parts in _BLOCK.findall(page.read_text())]
    return [block for block in found if block.language in languages]


class Terminal:
    """A user's shell in `folder`, with the commands of `programs` on its path."""

    def __init__(self, folder, programs=Path(sys.executable).parent):
        self.folder = folder
        self.environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "PYTHONUNBUFFERED": "1",  # or stdout would come after stderr
            "TERM": "xterm",
            "COLUMNS": "140",
        }

    def _start(self, line, output):
        return subprocess.Popen(
            f"exec {line}",
            shell=True,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def type(self, lines):
        """What the lines print, on stdout and stderr. Each must succeed."""
        printed = ""
        for line in lines.splitlines():
            if line.startswith("cd "):
                self.folder /= line.removeprefix("cd ")
                continue
            process = self._start(line, subprocess.PIPE)
            printed += process.communicate()[0]
            assert process.returncode == 0, f"{line}\n{printed}"
        return printed

    @contextlib.contextmanager
    def background(self, line, ready):
        """Keeps a command running. Gives what it prints up to the line that has `ready`."""
        with self._start(line.rstrip("& \n"), subprocess.PIPE) as process:
            try:
                printed = ""
                while ready not in printed:
                    printed += (more := process.stdout.readline())
                    assert more, f"{line}\n{printed}"
                yield printed
            finally:
                process.terminate()
                process.communicate()

    def watch(self, line, meanwhile=None):
        """What a live view leaves on the screen. It is stopped once `meanwhile` returns."""
        screen, device = pty.openpty()
        with ThreadPoolExecutor() as threads, self._start(line, device) as process:
            os.close(device)
            drawn = threads.submit(_read_until_closed, screen)
            if meanwhile:
                try:
                    meanwhile()
                finally:
                    process.terminate()
        assert process.returncode == 0, f"{line}\n{drawn.result()}"
        return _ESCAPE.sub("", drawn.result().rpartition(_CURSOR_SHOWN)[2]).replace("\r", "")


def _read_until_closed(screen):
    drawn = b""
    # Linux ends a pty with an error.
    with open(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
        while more := file.read(65536):
            drawn += more
    return drawn.decode()
