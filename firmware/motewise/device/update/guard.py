"""Switches a board to an update, and back unless it is confirmed: docs/internals/updates.md.

Only `flash` installs this, as update_guard.mpy, and boot.py runs it while there is a trial. It
needs nothing of the firmware, which may be what is broken.

An update is a plan of renames. Each has one end within the trial's folder, and is made only if its
source exists and its target does not, so the plan can be repeated or reversed from any point. The
plan's own name is the state: `plan`, then `tried`, and `kept` once it is confirmed.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

import machine

STAGED = "motewise.new"  # renaming this to TRIAL is the one step; afterwards it is rubbish again
TRIAL = "motewise.trial"
ERROR_FILE = "motewise.error"
WENT_BACK = "an update went back: "

# For one boot, main.py is this, so that there is a reason to give if the real one raises.
_WATCHER = """\
try:
 execfile("motewise.trial/main.py")
except Exception as error:
 __import__("update_guard").fail(error)
 raise
"""

_TIMER = "update_timer"  # among the modules, so that this one can leave the heap during the trial


def boot() -> None:
    if exists(TRIAL + "/kept"):
        confirm()
    elif exists(TRIAL + "/tried"):
        give_up()
    else:
        try:
            _begin()
        except Exception as error:
            fail(error)
            _finish()  # nothing has moved


def _begin() -> None:
    _explain("it hung, or was reset, before it was heard")
    with open(TRIAL + "/watcher", "w") as file:
        file.write(_WATCHER)
    os.rename(TRIAL + "/plan", TRIAL + "/tried")
    terms, moves = _plan()
    _move(moves + _watching())
    timer: Any = machine.Timer(1 if sys.platform == "esp32" else -1)  # programs mostly take 0
    reset = eval("lambda _: reset()", {"reset": machine.reset})  # a plain one holds this module
    timer.init(mode=timer.ONE_SHOT, period=terms["limit_ms"], callback=reset)
    sys.modules[_TIMER] = timer
    sys.modules.pop("update_guard", None)


def confirm() -> None:
    _move([(TRIAL + "/tried", TRIAL + "/kept")])
    _undo(_watching())
    _finish()


def fail(error: Exception) -> None:
    if exists(TRIAL + "/tried"):
        try:
            _explain("%s: %s" % (type(error).__name__, error))
        finally:
            machine.reset()


def give_up() -> None:
    terms, moves = _plan()
    _move(moves[: terms["lasting"]])  # the new key and counter
    _undo(moves[terms["lasting"] :] + _watching())
    if exists(TRIAL + "/why") and exists(ERROR_FILE):
        os.remove(ERROR_FILE)
    _move([(TRIAL + "/why", ERROR_FILE)])
    _finish()


def _finish() -> None:
    if _TIMER in sys.modules:
        sys.modules.pop(_TIMER).deinit()
    os.rename(TRIAL, STAGED)
    sys.modules.pop("update_guard", None)


def _plan() -> tuple[Any, list[Any]]:
    with open(TRIAL + "/terms") as terms, open(TRIAL + "/tried") as plan:
        return json.loads(terms.read()), [json.loads(line) for line in plan]


def _watching() -> list[tuple[str, str]]:
    return [("main.py", TRIAL + "/main.py"), (TRIAL + "/watcher", "main.py")]


def _explain(why: str) -> None:
    with open(TRIAL + "/why", "w") as file:
        file.write(WENT_BACK + why[:160])


def _move(moves: list[tuple[str, str]]) -> None:
    """Never onto a file, since FAT would remove that first."""
    for source, target in moves:
        if exists(source) and not exists(target):
            os.rename(source, target)


def _undo(moves: list[tuple[str, str]]) -> None:
    _move([(target, source) for source, target in reversed(moves)])


def exists(path: str) -> bool:
    try:
        os.stat(path)
        return True
    except OSError:
        return False
