"""MicroPython's unix port as a board: a pty is its serial port, and a folder its flash.

The port outlives the interpreter. Ctrl-D ends the unix port, so a new process plays the part of
a soft reset; a process that is killed is a board that has been unplugged. The unix port has no
`machine.reset` and no timer, so a board asks us through a pipe to reset it, at once or later.
Its one-shot `Timer` does only that, whatever the callback.
"""

import contextlib
import fcntl
import math
import os
import pty
import signal
import subprocess
import termios
import time
import tty
from pathlib import Path

from motewise_host.serial.repl import ENTER_RAW

HEAP = "1M"
RAW_BANNER = b"raw REPL; CTRL-B"
FRIENDLY_PROMPT = b">>> "

STARTUP = """\
import machine, os, sys, time, vfs
_wishes = open({pipe}, 'w')
class _Machine:
    class Timer:
        ONE_SHOT = 0
        def __init__(self, id): pass
        def init(self, mode, period, callback): print(period, file=_wishes)
        def deinit(self): print('inf', file=_wishes)
    def reset():
        print(0, file=_wishes)
        while True: time.sleep(1)
for _name in dir(machine): setattr(_Machine, _name, getattr(machine, _name))
sys.modules['machine'] = machine = _Machine
vfs.umount('/')
vfs.mount(vfs.VfsPosix({folder!r}), '/')
os.chdir('/')
sys.path[:] = ['', '.frozen', '/lib']
for _script in {scripts!r}:
    if _script in os.listdir('/'):
        try:
            execfile('/' + _script)
        except (KeyboardInterrupt, SystemExit):
            pass
        except Exception as _error:
            sys.print_exception(_error)
"""


class VirtualBoard:
    def __init__(self, micropython: Path, home: Path, number: int) -> None:
        self.link = home / f"tty{number}"
        self.pid_file = home / f"board{number}.pid"
        self._micropython = micropython
        self._folder = (home / f"board{number}").resolve()
        self._folder.mkdir(mode=0o700, exist_ok=True)  # it will hold the fleet's key
        self._in_raw_repl = False
        # Holding the far end open too lets the port outlive each client.
        self.port, self._far_end = pty.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self.port, False)
        self._wishes, self._wishing = os.pipe()
        os.set_blocking(self._wishes, False)
        self._boot()
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(os.ttyname(self._far_end))

    def pass_input(self) -> None:
        # Like a UART, neither direction waits for a reader that has fallen behind.
        with contextlib.suppress(OSError):
            os.write(self.console, os.read(self.port, 4096))

    def reset_if_due(self) -> None:
        with contextlib.suppress(BlockingIOError):
            for period_ms in os.read(self._wishes, 4096).split():
                self._reset_at = time.monotonic() + float(period_ms) / 1000
        if time.monotonic() >= self._reset_at and self._process.poll() is None:
            self._process.kill()
            self._process.wait()
            with contextlib.suppress(OSError):
                self._follow(os.read(self.console, 65536))
            os.close(self.console)
            self._in_raw_repl = False
            self._boot()

    def pass_output(self) -> bool:
        """Return False once the board has been killed."""
        try:
            output = os.read(self.console, 4096)
        except BlockingIOError:
            return True
        except OSError:
            output = b""
        if output:
            self._follow(output)
            return True
        # Ctrl-C also ends an interpreter, if it comes while that is starting.
        if -self._process.wait() in (signal.SIGKILL, signal.SIGTERM):
            return False
        os.close(self.console)
        self._say(b"MPY: soft reboot\r\n")
        self._boot()
        return True

    def unplug(self) -> None:
        self._process.kill()
        self._process.wait()
        self.link.unlink(missing_ok=True)
        self.pid_file.unlink(missing_ok=True)
        for descriptor in (self.console, self.port, self._far_end, self._wishes, self._wishing):
            os.close(descriptor)

    def _boot(self) -> None:
        # A board that is reset in the raw REPL skips main.py and stays in the raw REPL.
        self._resuming_raw_repl = self._in_raw_repl
        scripts = ["boot.py"] if self._in_raw_repl else ["boot.py", "main.py"]
        startup = STARTUP.format(folder=str(self._folder), scripts=scripts, pipe=self._wishing)
        with contextlib.suppress(BlockingIOError):
            os.read(self._wishes, 4096)  # a reset stops timers
        self._reset_at = math.inf
        self._recent = b""
        self.console, terminal = pty.openpty()
        os.set_blocking(self.console, False)
        _only_ctrl_c_is_special(terminal)
        self._process = subprocess.Popen(
            [self._micropython, "-X", f"heapsize={HEAP}", "-i", "-c", startup],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            pass_fds=[self._wishing],
            cwd=self._folder,
            env={},  # with no HOME, the user's REPL history is neither read nor written
            start_new_session=True,
            # Ctrl-C, and the hang-up if we die, reach only a process that the terminal controls.
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(terminal)
        self.pid_file.write_text(f"{self._process.pid}\n")

    def _follow(self, output: bytes) -> None:
        recent = self._recent = self._recent[-len(RAW_BANNER) :] + output
        if self._resuming_raw_repl:
            if recent.endswith(FRIENDLY_PROMPT):
                self._resuming_raw_repl = False
                os.write(self.console, ENTER_RAW)
            return
        if RAW_BANNER in recent or FRIENDLY_PROMPT in recent:
            self._in_raw_repl = recent.rfind(RAW_BANNER) > recent.rfind(FRIENDLY_PROMPT)
        # The REPL writes its own carriage returns, and the terminal adds another.
        self._say(output.replace(b"\r\r\n", b"\r\n"))

    def _say(self, output: bytes) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self.port, output)


def _only_ctrl_c_is_special(terminal: int) -> None:
    """No echo, line editing or flow control, as on a board."""
    attributes = termios.tcgetattr(terminal)
    attributes[tty.IFLAG] = 0
    attributes[tty.OFLAG] = termios.OPOST | termios.ONLCR
    attributes[tty.LFLAG] = termios.ISIG | termios.NOFLSH
    attributes[tty.CC][termios.VQUIT] = b"\0"
    attributes[tty.CC][termios.VSUSP] = b"\0"
    attributes[tty.CC][termios.VMIN] = 1
    attributes[tty.CC][termios.VTIME] = 0
    termios.tcsetattr(terminal, termios.TCSANOW, attributes)
