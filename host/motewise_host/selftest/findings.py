"""Judges what boards said in a selftest. The report holds no key, password, network or chip id."""

import functools
import os
import platform
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import motewise
from motewise_host.selftest.examination import Examinee
from motewise_host.serial.startup import Startup
from motewise_host.text import terminal

LEAST_FREE_BYTES = 20 << 10  # for what loads later, such as the read-out, and its work
LEAST_SHARE_HEARD = 0.5


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool | None  # None if it could not be tried
    detail: str


def report(boards: list[Examinee]) -> dict[str, Any]:
    found = [_describe(board, boards) for board in boards]
    return {
        "ok": all(board["ok"] for board in found),
        "motewise": motewise.VERSION,
        "host": f"Python {platform.python_version()} on {platform.system()} {platform.machine()}",
        "boards": found,
    }


def print_report(found: dict[str, Any]) -> None:
    terminal.say(f"motewise {found['motewise']}, {found['host']}")
    results = {True: "ok", False: "FAILED", None: "not tried"}
    for board in found["boards"]:
        terminal.say()
        terminal.say(", ".join(filter(None, (board[key] for key in ("port", "name", "mote")))))
        if board["machine"]:
            terminal.say(f"  {board['machine']}, MicroPython {board['micropython']}")
        if board["firmware"]:
            terminal.say(
                "  firmware {firmware} ({bundle}), {mode} mode, on {power} power".format(**board)
            )
        rows = [(check["name"], results[check["ok"]], check["detail"]) for check in board["checks"]]
        for line in terminal.aligned(rows, left=3):
            terminal.say(f"  {line.rstrip()}")


def _describe(board: Examinee, boards: list[Examinee]) -> dict[str, Any]:
    checks = [Check("board", False, board.error)] if board.error else []
    if board.startup:
        checks += _checks(board, board.startup, boards)
    boot = board.startup.boot.model_dump() if board.startup else {}
    return {
        "port": board.port,
        "ok": all(check.ok is not False for check in checks),
        **{key: boot.get(key) for key in ("name", "mote", "mode", "power", "bundle")},
        "firmware": boot.get("version"),
        "machine": board.identity and board.identity.machine,
        "micropython": board.identity and board.identity.version,
        "checks": [asdict(check) for check in checks],
    }


def _checks(board: Examinee, startup: Startup, boards: list[Examinee]) -> Iterator[Check]:
    if kernels := board.steps.get("kernels"):
        theirs, ours = kernels["checksum"], own_checksum(startup.boot.mode == "pens")
        differs = f", not {ours}; if it stays so after `motewise flash`, please report it"
        yield Check("kernels", theirs == ours, f"checksum {theirs}{differs * (theirs != ours)}")

    if board.memory:
        free = board.memory.free
        detail = f"{free // 1024} kB of heap free"
        detail += f", and a mote needs {LEAST_FREE_BYTES // 1024}" * (free < LEAST_FREE_BYTES)
        if (spare := board.steps.get("frames", {}).get("spare")) is not None:
            detail += f"; the system has {spare // 1024} kB left with the links up"
        yield Check("memory", free >= LEAST_FREE_BYTES, detail)

    for cause in startup.sensor_faults:
        yield Check("sensor", False, cause)
    for name, value in startup.reading.values.items() if startup.reading else ():
        yield Check(name, value is not None, "no value" if value is None else f"{value:g}")

    for link in startup.boot.links:
        cause = startup.link_faults.get(link, "up")
        detail = re.sub(r"cannot join .* \(status", "cannot join the network (status", cause)
        yield Check(f"link {link}", link not in startup.link_faults, detail)
    if startup.boot.links and "frames" in board.steps:
        yield _frames(board, boards)

    yield Check("restart", True, f"running, with a summary of weight {startup.boot.restored}")


def _frames(board: Examinee, boards: list[Examinee]) -> Check:
    """A board passes if it and some other one heard each other."""
    ours = board.steps["frames"]
    senders = {
        other.steps["frames"]["mote"]: other
        for other in boards
        if other is not board and other.steps.get("frames", {}).get("probes")
    }
    names = {m: o.startup and o.startup.boot.name or m for m, o in senders.items()}
    details = [
        f"{count} of {ours['sent']} from {names.get(mote, mote)} on {link}"
        for link, counts in ours["probes"].items()
        for mote, count in counts.items()
    ]
    refusals = [
        f"refused {names.get(mote, mote)}: {reason}" for mote, reason in ours["refused"].items()
    ]
    if not senders:
        return Check("frames", None, "; ".join(["it takes two attached boards", *refusals]))

    heard = _hears(board)
    mutual = any(mote in heard and ours["mote"] in _hears(other) for mote, other in senders.items())
    verdict = [] if mutual else ["no other board hears it" if heard else "it hears no other board"]
    return Check("frames", mutual, "; ".join(verdict + details + refusals))


def _hears(board: Examinee) -> set[str]:
    frames = board.steps["frames"]
    best: Counter[str] = Counter()
    for counts in frames["probes"].values():
        best |= Counter(counts)
    return {mote for mote, count in best.items() if count >= LEAST_SHARE_HEARD * frames["sent"]}


@functools.cache
def own_checksum(pens: bool) -> str:
    """By plain Python, in a process of its own: the scene is too short to be worth compiling."""
    code = f"from motewise.checksum import checksum; print(checksum({pens}))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    return subprocess.check_output(
        [sys.executable, "-P", "-c", code], env=environment, text=True
    ).strip()
