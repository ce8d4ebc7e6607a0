"""What `push` shows: each mote's progress, and the result."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from motewise.device.update.messages import CHUNK_BYTES, ON_TRIAL
from motewise_host.flash import stale
from motewise_host.push.campaign import Campaign, Track
from motewise_host.text import terminal, wording
from motewise_sim.errors import JobError

_DONE = {"ready": 0.8, "switching": 0.85, "on trial": 0.9, "confirming": 0.95}


@contextmanager
def live(campaign: Campaign) -> Iterator[None]:
    console = Console(stderr=True)

    def table() -> Table:
        tracks = sorted(campaign.tracks.values(), key=lambda track: track.outcome is not None)
        counts = Counter(track.outcome or track.doing for track in tracks)
        grid = Table.grid(padding=(0, 2))
        grid.caption = Text(", ".join(f"{count} {doing}" for doing, count in counts.items()))
        for track in tracks[: max(console.height - 4, 1)]:
            bar = ProgressBar(total=1, completed=_share(track), width=24)
            texts = track.name, track.outcome or _doing(track)
            name, doing = (Text(terminal.harmless(text), no_wrap=True) for text in texts)
            grid.add_row(name, bar, doing)
        return grid

    if not sys.stderr.isatty():
        yield
        return
    with Live(get_renderable=table, console=console, transient=True):
        yield


def _share(track: Track) -> float:
    if track.outcome:
        return 1
    if track.doing == "receiving":
        return _DONE["ready"] * min(track.held * CHUNK_BYTES / ((track.staged_at or 0) + 1), 1)
    return _DONE.get(track.doing, 0)


def _doing(track: Track) -> str:
    return "asleep until its next visit" if track.sleeps and not track.report else track.doing


def outcome(campaign: Campaign) -> dict[str, Any]:
    """A mote that failed is pending too: it still differs."""
    motes = [_row(campaign, track) for track in campaign.tracks.values()]

    def named(*results: str) -> list[str]:
        return [mote["name"] for mote in motes if mote["result"] in results]

    return {
        "updated": named("updated"),
        "pending": named("pending", "failed"),
        "current": named("current"),
        "failed": named("failed"),
        "motes": motes,
    }


def _row(campaign: Campaign, track: Track) -> dict[str, Any]:
    why, known = track.why, None
    if not track.outcome:
        why = f"it was last {track.doing}" if track.report else track.doing
        why = "nothing was switched" if campaign.was_declined and track.report else why
    if track.report and (track.outcome or track.report.state != ON_TRIAL):
        known = campaign.goal.stale(track.name, track.report)
    return {
        "name": track.name,
        "result": track.outcome or "pending",
        "changed": track.changes if track.outcome == "updated" else [],
        "stale": known,
        "why": why or None,
    }


def conclude(campaign: Campaign, as_json: bool, **more: Any) -> None:
    result = outcome(campaign)
    if as_json:
        terminal.print_json(result | more)
    else:
        keys = ("name", "result", "changed", "stale", "why")
        rows = [[_cell(mote[key]) for key in keys] for mote in result["motes"]]
        terminal.print_table(["Mote", "Result", "Changed", "Still stale", ""], rows, left=5)
    left = {mote["name"]: mote["stale"] or [] for mote in result["motes"] if not mote["why"]}
    for sentence in stale.in_words(left):
        terminal.note(sentence)
    if campaign.was_declined and campaign.question:
        names = wording.listing(campaign.question.motes)
        raise JobError(f"it stopped for the sake of {names}; --yes goes on")
    if failed := [mote for mote in result["motes"] if mote["result"] == "failed"]:
        count = f"{len(failed)} of {wording.counted(len(campaign.tracks), 'mote')}"
        raise JobError(f"{count} failed; {failed[0]['name']}: {failed[0]['why']}")
    if result["pending"]:
        terminal.note(f"Pending until the next push: {wording.listing(result['pending'])}.")


def _cell(value: str | list[str] | None) -> str:
    return (", ".join(value) or "-") if isinstance(value, list) else value or ""
