"""A second process that compiles kernels into numba's cache, while a job interprets them.

It takes first the kernel that has cost the job most. It finishes what it has been asked for even
if the job ends, so that the next run finds it, and exits as soon as it has nothing to do. Those of
several jobs take turns: each needs some 200 MB, and a sweep's workers all want the same kernels.
"""

import atexit
import contextlib
import functools
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from array import array
from typing import Any

_IDLE_S = 2
_TURN_S = 15  # after waiting so long it leaves, and a job that still needs it starts another
_process: "subprocess.Popen[bytes] | None" = None


def request(kernel: Any, arguments: tuple[Any, ...]) -> bool:
    """Ask for a kernel for arguments like these, or say again what it has cost. False: no use."""
    global _process
    if getattr(sys, "frozen", False) or not sys.executable:
        return False
    try:
        message = pickle.dumps((kernel.spent, pickle.dumps((kernel, _emptied(arguments)), 5)))
        if _process is None or _process.poll() == 0:
            _let_go()
            _process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        assert _process.stdin
        with contextlib.suppress(BrokenPipeError):  # if it has just left, the next request tells
            _process.stdin.write(message)
    except (OSError, pickle.PicklingError):
        return False
    return not _process.returncode


@atexit.register
def _let_go() -> None:
    """Or Python would warn of an open pipe, and of a child that is still running."""
    global _process
    if _process and _process.stdin:
        _process.stdin.close()
        _process.returncode, _process = 0, None


def _emptied(value: Any) -> Any:
    """Something small of the same type to numba, or a function that makes it."""
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_emptied, value))
    if isinstance(value, memoryview):
        return functools.partial(_view, value.format, value.readonly)
    if isinstance(value, array | bytes | bytearray) or getattr(value, "shape", None):
        return value[:0]
    return type(value)()


def _view(form: Any, is_readonly: bool) -> memoryview:
    return memoryview(bytes(8) if is_readonly else bytearray(8)).cast(form)


def _serve() -> None:
    from filelock import FileLock, Timeout
    from platformdirs import user_cache_dir

    arrivals: queue.SimpleQueue[tuple[float, bytes] | None] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                arrivals.put(pickle.load(sys.stdin.buffer))
        finally:
            arrivals.put(None)

    threading.Thread(target=listen, daemon=True).start()
    folder = os.environ.get("NUMBA_CACHE_DIR") or user_cache_dir("motewise")
    turn = FileLock(os.path.join(folder, "compiling.lock"))
    with contextlib.suppress(OSError):  # a home that cannot be written to is no reason to stop
        try:
            turn.acquire(_TURN_S)
        except Timeout:
            return
    import motewise.base._cpython_numba  # noqa: F401  (the first requests gather meanwhile)

    wanted: dict[bytes, float] = {}
    done: set[bytes] = set()
    is_open = True
    while wanted or is_open:
        try:
            arrival = arrivals.get(block=not wanted, timeout=_IDLE_S)
        except queue.Empty:
            if not wanted:
                return
            call = max(wanted, key=wanted.__getitem__)
            del wanted[call]
            done.add(call)
            kernel, arguments = pickle.loads(call)
            kernel.dispatcher.keep([each() if callable(each) else each for each in arguments])
        else:
            if arrival is None:
                is_open = False
            elif arrival[1] not in done:
                wanted[arrival[1]] = arrival[0]


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)  # on a busy machine, the job comes first
    gc.disable()
    # The listener may be in the middle of a read, at which Python's own exit would dump core.
    try:
        _serve()
        os._exit(0)
    finally:
        os._exit(1)
