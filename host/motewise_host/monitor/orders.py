"""Gives a command to one mote, through a running monitor or through a port of our own."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from motewise_host.config.fleet_file import Fleet
from motewise_host.log import database
from motewise_host.log.writer import LogWriter
from motewise_host.serial import discover, lines, sharing
from motewise_host.serial.conversation import Conversation, order_text
from motewise_host.serial.port import canonical
from motewise_host.text.wording import suggestion
from motewise_sim.errors import InputError, JobError

ANNOUNCE_S = 5


@dataclass(frozen=True)
class Outcome:
    mote: str
    id: str
    command: str
    through: str
    confirmed: bool


def give(order: str, mote: str, fleet: Fleet | None, patterns: list[str], wait_s: float) -> Outcome:
    """`order` is as `order_text` takes it."""
    command = order.split()[0]
    names = fleet.names() if fleet else {}
    wanted_ports = {canonical(port) for port in discover.expand(patterns)}
    logged: dict[str, str] = {}
    for log, held in sharing.monitors().items():
        with suppress(InputError), database.opened(log, "rw") as db:
            rows = db.execute("SELECT id, name FROM motes ORDER BY last_heard").fetchall()
            known = {row[0]: row[1] or row[0] for row in rows}
            logged |= known
            target = _find(mote, names) or _find(mote, known)
            if target and (wanted_ports & held if patterns else target in known):
                confirmed = _confirms(_through_log(db, order, target, wait_s), command, target)
                return Outcome(mote, target, command, f"the monitor of {log}", confirmed)

    target = _find(mote, names)
    if not target and names:
        choices = list(dict.fromkeys([*names.values(), *logged.values()]))[:200]
        raise InputError(f"there is no mote {mote}; {suggestion(mote, choices)}")
    with _best_port(discover.require(patterns), mote, target) as conversation:
        assert conversation.info
        if conversation.info.name == mote:
            target = target or conversation.info.mote
        if not target:
            raise InputError(f"there is no mote {mote}; give --config fleet.toml, or the mote's id")
        heard = _through_port(conversation, order, target, wait_s)
        return Outcome(mote, target, command, conversation.name, _confirms(heard, command, target))


def _find(mote: str, names: dict[str, str]) -> str | None:
    """The id for a name, of its latest bearer; an id stands for itself."""
    ids = [mote_id for mote_id, name in names.items() if name == mote]
    ids = ids or [mote_id for mote_id, name in names.items() if name.lower() == mote.lower()]
    return ids[-1] if ids else mote.lower() if re.fullmatch("[0-9a-fA-F]{8}", mote) else None


def _best_port(ports: list[str], mote: str, target: str | None) -> Conversation:
    """The mote's own cable if it has one, or else any mote that keeps its radio on."""
    best: Conversation | None = None
    trouble = JobError(
        "no attached mote can pass commands on; attach one that gossips on mains power"
    )
    for port in ports:
        try:
            conversation = Conversation(port)
        except JobError as error:
            trouble = error
            continue
        try:
            info = conversation.greet()
            if info.mote == target or info.name == mote:
                if best:
                    best.close()
                return conversation
            if not best and info.relays:
                best = conversation
                continue
        except JobError as error:
            trouble = error
        conversation.close()
    if not best:
        raise trouble
    return best


def _through_port(
    conversation: Conversation, order: str, target: str, wait_s: float
) -> Iterator[str]:
    deadline = time.monotonic() + wait_s
    conversation.say("host")  # or the confirmation would have nowhere to go
    conversation.say(order_text(order, target))
    while (left_s := deadline - time.monotonic()) > 0:
        yield from conversation.listen(min(left_s, ANNOUNCE_S))
        conversation.say("host")


def _through_log(db: sqlite3.Connection, order: str, target: str, wait_s: float) -> Iterator[str]:
    deadline = time.monotonic() + wait_s
    (seen,) = db.execute("SELECT coalesce(max(id), 0) FROM lines").fetchone()
    LogWriter(db).order(time.time(), order, target)
    while time.monotonic() < deadline:
        time.sleep(0.1)
        news = "SELECT id, text FROM lines WHERE id > ? AND mote = ?"
        for line, text in db.execute(news, (seen, target)).fetchall():
            seen = line
            yield text


def _confirms(heard: Iterator[str], command: str, target: str) -> bool:
    events = map(lines.parse, heard)
    return any(lines.carried_out(name, event, target) == command for name, event in events)
