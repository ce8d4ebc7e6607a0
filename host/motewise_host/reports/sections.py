"""What the pages of `sim`, `replay` and `report` have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from motewise_host.reports.outcome_text import class_rows, summary_rows
from motewise_host.reports.page import Page, Swatch
from motewise_host.text.wording import first_few
from motewise_sim.classes import Class
from motewise_sim.outcome import Outcome


def title(sources: Sequence[Path]) -> str:
    return first_few([path.name for path in sources], 1)


def swatched_rows(classes: list[Class], steps: list[float]) -> list[list[object]]:
    rows = class_rows(classes, steps)
    return [[Swatch(each.id), *row[1:]] for each, row in zip(classes, rows, strict=True)]


def add_summaries(page: Page, classes: list[Class]) -> None:
    if rows := summary_rows(classes):
        page.table(["Class", "Summary"], rows, left=2)


def add_settings(page: Page, result: Outcome, more: Mapping[str, object]) -> None:
    page.section("Settings", f"The digest of the motes' final state is {result.digest}.")
    config = result.config
    settings = {"Model": config.model, "Schedule": config.schedule, "k": config.classes, **more}
    spans = [(f"Range of {f['name']}", f"{f['low']:g} to {f['high']:g}") for f in config.known]
    page.table(["Setting", "Value"], [*settings.items(), *spans])
