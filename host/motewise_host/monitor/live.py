"""The monitor on a terminal: the motes, the site's model and the latest incidents."""

import time as clock
from collections import deque
from pathlib import Path
from typing import Self

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from motewise_host.monitor import sheets
from motewise_host.monitor.display import Display, describe
from motewise_host.monitor.sheets import Sheet
from motewise_host.monitor.site import Site
from motewise_host.monitor.state import Incident, Mote
from motewise_host.text import terminal, wording

SHOWN_INCIDENTS = 6
REDRAW_S = 0.5
_STYLES = {
    "alarm": "bold red",
} | dict.fromkeys(("site", "silence", "twin", "error"), "yellow")
# On a narrow terminal with many motes, columns go in this order.
_EXPENDABLE = ("Free", "Neighbours", "Epoch", "Agrees", "Class", "Heard")


class LiveTable(Display):
    def __init__(self, log: Path) -> None:
        self._log = log
        self._console = Console()
        self._recent: deque[Text] = deque(maxlen=SHOWN_INCIDENTS)
        self._picture: RenderableType = Text()
        self._drawn_at = 0.0
        self._live = Live(
            get_renderable=lambda: self._picture,
            console=self._console,
            screen=True,
            refresh_per_second=1 / REDRAW_S,
        )

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def incident(self, time: float, incident: Incident) -> None:
        who = f"{incident.mote.label} " if incident.mote else ""
        text = f"{clock.strftime('%H:%M:%S', clock.localtime(time))} {who}{describe(incident)}"
        self._recent.append(_line(text, _STYLES.get(incident.kind, "")))

    def site(self, site: Site, line_count: int, now: float) -> None:
        if now - self._drawn_at < REDRAW_S:
            return
        self._drawn_at = now
        width, height = self._console.size
        motes = sheets.ordered(site)
        counts = [
            wording.counted(len(motes), "mote"),
            wording.counted(sum(len(mote.alarms) for mote in motes), "alarm"),
            f"{sum(mote.silent for mote in motes)} silent",
            f"{wording.counted(line_count, 'line')} into {self._log}",
            "Ctrl-C stops",
        ]
        wrong, most = sheets.what_is_wrong(site), max(height // 3, 2)
        if len(wrong) > most:
            wrong[most - 1 :] = [f"and {len(wrong) - most + 1} more"]
        below = [_line(text, _STYLES["alarm"]) for text in (["", *wrong] if wrong else [])]
        below += [_line(""), _line(sheets.model_title(site), "bold")]
        if model := site.model():
            below += _table(sheets.model_sheet(model, site.features), 0)[: height // 4]
        below += [_line(""), *list(self._recent)[-max(height // 6, 1) :]]

        room = max(height - len(below) - 3, 2)
        listed = motes if len(motes) <= room else motes[: room - 1]
        table: list[Text] = []
        sheet = sheets.motes_sheet(site, listed, now)
        for part in _fitted(sheet, width, may_split=2 * len(motes) + 1 < room):
            lines = _table(part, 3 if not table else 1)
            for line, mote in zip(lines[1:], listed, strict=True):
                line.style = _style(mote)
            table += [_line(""), *lines]
        if len(listed) < len(motes):
            table.append(_line(f"and {len(motes) - len(listed)} more", "dim"))
        self._picture = Group(_line(" · ".join(counts), "bold"), *table, *below)


def _style(mote: Mote) -> str:
    return (
        _STYLES["alarm"] if mote.alarm else _STYLES["silence"] if mote.silent or mote.twin else ""
    )


def _line(text: str, style: str = "") -> Text:
    return Text(terminal.harmless(text), style, no_wrap=True, overflow="ellipsis")


def _fitted(sheet: Sheet, width: int, may_split: bool) -> list[Sheet]:
    """One table if it fits; else two, of readings and of health; else one with less in it."""

    def is_too_wide(sheet: Sheet) -> bool:
        return cell_len(terminal.aligned([sheet.header, *sheet.rows])[0]) > width

    if is_too_wide(sheet) and may_split:
        cut = sheet.header.index("Heard")
        return [sheet.columns(range(cut)), sheet.columns([0, *range(cut, len(sheet.header))])]
    for heading in _EXPENDABLE:
        if is_too_wide(sheet):
            sheet = sheet.columns([i for i, name in enumerate(sheet.header) if name != heading])
    return [sheet]


def _table(sheet: Sheet, left: int) -> list[Text]:
    header, *rows = terminal.aligned([sheet.header, *sheet.rows], left)
    return [_line(header, "cyan"), *map(_line, rows)]
