"""The monitor on a terminal: the motes, the site's model and the latest incidents."""

import time as clock
from collections import deque
from pathlib import Path
from typing import Self

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from motewise_host import terminal
from motewise_host.monitoring import summary
from motewise_host.monitoring.display import Display, describe
from motewise_host.monitoring.site import Incident, Mote, Site

SHOWN_INCIDENTS = 6
REDRAW_S = 0.5
_STYLES = {"alarm": "bold red", "silence": "yellow", "twin": "yellow", "error": "yellow"}
_SHORT_HEADINGS = {"Neighbours": "Nbrs", "Agrees": "Agree", "Battery": "Batt"}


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
        motes = summary.ordered(site)
        counts = [
            terminal.counted(len(motes), "mote"),
            terminal.counted(sum(mote.alarm for mote in motes), "alarm"),
            f"{sum(mote.silent for mote in motes)} silent",
            f"{terminal.counted(line_count, 'line')} into {self._log}",
            "Ctrl-C stops",
        ]
        below = [_line(""), _line(summary.model_title(site), "bold")]
        if model := site.model():
            below += _table(summary.model_sheet(model, site.features), width, 0)[: height // 4]
        below += [_line(""), *list(self._recent)[-max(height // 6, 1) :]]

        room = max(height - len(below) - 3, 2)
        listed = motes if len(motes) <= room else motes[: room - 1]
        table = _table(summary.motes_sheet(site, listed, now), width, 3)
        for line, mote in zip(table[1:], listed, strict=True):
            line.style = _style(mote)
        if len(listed) < len(motes):
            table.append(_line(f"and {len(motes) - len(listed)} more", "dim"))
        self._picture = Group(_line(" · ".join(counts), "bold"), _line(""), *table, *below)


def _style(mote: Mote) -> str:
    return (
        _STYLES["alarm"] if mote.alarm else _STYLES["silence"] if mote.silent or mote.twin else ""
    )


def _line(text: str, style: str = "") -> Text:
    return Text(terminal.harmless(text), style, no_wrap=True, overflow="ellipsis")


def _table(sheet: summary.Sheet, width: int, left: int) -> list[Text]:
    """On a narrow terminal, headings give way to the figures under them."""
    header = [terminal.harmless(cell) for cell in sheet.header]
    rows = [[terminal.harmless(cell) for cell in row] for row in sheet.rows]

    def widths() -> list[int]:
        return [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]

    gap = "  "
    if sum(widths()) + 2 * len(header) > width:
        header, gap = [_SHORT_HEADINGS.get(cell, cell[:5]) for cell in header], " "
    sizes = widths()

    def aligned(row: list[str]) -> str:
        pads = [" " * (size - cell_len(cell)) for cell, size in zip(row, sizes, strict=True)]
        cells = [
            c + p if i < left else p + c for i, (c, p) in enumerate(zip(row, pads, strict=True))
        ]
        return gap.join(cells)

    return [_line(aligned(header), "cyan"), *(_line(aligned(row)) for row in rows)]
