"""Runs a campaign over real cables, in real time."""

import hashlib
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from motewise_host.flash import stale
from motewise_host.push import cable, view
from motewise_host.push.cable import Cable
from motewise_host.push.campaign import Campaign
from motewise_host.push.goal import Goal, firmware
from motewise_host.push.source import Peer, Source
from motewise_host.push.stream import Stream
from motewise_host.serial.startup import slowness
from motewise_host.text import terminal, wording
from motewise_sim.errors import InputError, JobError
from motewise_sim.unix_port import cache_folder

POLL_S = 0.004
FAREWELL_S = 2.5  # for the attached motes to learn that it is over


@dataclass(frozen=True)
class Wishes:
    confirm: Callable[[str], bool]
    wait_s: float | None = None
    left_out: Collection[str] = ()
    before_switching: Callable[[], None] = lambda: None


def run(goal: Goal, patterns: list[str], wishes: Wishes) -> Campaign:
    if not goal.keys.owner:
        raise InputError(
            f"{goal.fleet.key_path} has no `owner`, so the boards lack their own secrets; "
            "every board needs `motewise flash` once more"
        )
    if not goal.ids:
        raise InputError(f"{goal.fleet.path} has no flashed motes; start with `motewise flash`")
    if "firmware" in goal.parts:  # now, since motes leave a push that falls silent
        with terminal.progress("Building the firmware"):
            for arch in {setup.board.arch for setup in goal.setups.values()}:
                firmware(arch, "lib/")
    motes = [mote.hex() for name, mote in goal.ids.items() if name not in wishes.left_out]
    with _alone(goal) as path, cable.attached(patterns, motes) as cables:
        stream = Stream.resumed(path, goal.aim())
        slow = max(slowness(each.name) for each in cables)

        def clock() -> float:
            return time.monotonic() / slow

        wait_s = wishes.wait_s and wishes.wait_s / slow
        campaign = Campaign(goal, stream, clock(), wishes.left_out, wait_s)
        campaign.before_switching = wishes.before_switching
        campaign.epoch_s = max(campaign.epoch_s, cables[0].info.epoch_ms / 1000)
        peers = [Peer(bytes.fromhex(c.info.mote), c.info.relays, c.say) for c in cables]
        source = Source(campaign, peers, clock())
        with _serving(source, cables, clock) as wait_until:
            while not campaign.is_over:
                with view.live(campaign):
                    wait_until(lambda: campaign.is_over or bool(campaign.question))
                if campaign.question:
                    campaign.answer(wishes.confirm(_words(campaign)))
            source.is_ending = True
            end = time.monotonic() + FAREWELL_S
            wait_until(lambda: time.monotonic() > end)
    settled = {mote: track.report for mote, track in campaign.tracks.items() if track.outcome}
    stale.recall(goal.fleet, {mote.hex(): said.runs for mote, said in settled.items() if said})
    return campaign


def _words(campaign: Campaign) -> str:
    assert campaign.question
    kind, names = campaign.question
    listed = wording.listing(names)
    if kind == "strand":
        return (
            f"{listed} cannot take this change now. Any that lacks it is cut off, "
            "until a cable brings it there too. Switch?"
        )
    return f"With other features, {listed} may lose some of what was learned. Go on?"


@contextmanager
def _alone(goal: Goal) -> Iterator[Path]:
    """Gives the file that keeps this fleet's stream."""
    folder = cache_folder() / "pushes"
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / hashlib.sha256(f"stream {goal.keys.owner}".encode()).hexdigest()[:16]
    try:
        lock = FileLock(f"{path}.lock").acquire(timeout=1)
    except Timeout:
        raise JobError("another motewise is already pushing to this fleet") from None
    with lock:
        yield path


@contextmanager
def _serving(
    source: Source, cables: list[Cable], clock: Callable[[], float]
) -> Iterator[Callable[[Callable[[], bool]], None]]:
    """In a thread, so that motes are not left waiting while the user thinks about a question."""
    stopping = threading.Event()

    def serve() -> None:
        while not stopping.wait(POLL_S):
            for each, peer in zip(cables, source.peers, strict=True):
                for text in each.listen():
                    source.hear(peer, text, clock())
            source.tick(clock())

    def wait_until(condition: Callable[[], bool]) -> None:
        while not condition():
            if wait([serving], 0.05).done:
                serving.result()

    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(serve)
        try:
            yield wait_until
        finally:
            stopping.set()
