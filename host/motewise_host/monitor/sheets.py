"""The state of the site as rows of text: for the live view, and for the last word."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from motewise_host.flash import stale
from motewise_host.monitor.site import Site
from motewise_host.monitor.state import Mote
from motewise_host.serial.lines import Class, Model
from motewise_host.text import terminal, wording
from motewise_host.text.alarms import site_in_words, verdict_word
from motewise_host.text.sorting import natural
from motewise_host.text.units import span


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: list[list[str]]

    def columns(self, indexes: Sequence[int]) -> "Sheet":
        header, *rows = ([row[i] for i in indexes] for row in (self.header, *self.rows))
        return Sheet(header, rows)


def ordered(site: Site) -> list[Mote]:
    """Those that need a person come first."""
    return sorted(
        site.motes.values(),
        key=lambda mote: (
            not mote.alarm,
            not (mote.silent or mote.twin),
            natural(mote.label),
        ),
    )


def state(mote: Mote, is_stale: bool = False) -> str:
    flags = {"ALARM": mote.alarm, "SILENT": mote.silent, "TWIN": mote.twin, "STALE": is_stale}
    flags["snoozed"] = bool(mote.snooze_s)
    return " ".join(flag for flag, on in flags.items() if on) or ("ok" if mote.heard_at else "-")


def what_is_wrong(site: Site) -> list[str]:
    """Each site event and cause that is on, the gravest causes first, and then stale motes."""
    alarms = [(alarm, mote) for mote in ordered(site) for alarm in mote.alarms]
    alarms.sort(key=lambda each: each[0].cause.rank)
    shared = [
        f"{_since(event.since)}: {site_in_words(event.feature, site.alarms.sharers(event))}"
        for event in site.alarms.site_events.values()
    ]
    own = [f"{_since(alarm.since)}, {mote.label}: {alarm.words}" for alarm, mote in alarms]
    return shared + own + stale.in_words({mote.label: site.stale(mote) for mote in ordered(site)})


def _since(start: float) -> str:
    return time.strftime("Since %d %b %H:%M", time.localtime(start))


def agrees(mote: Mote, model: Model | None) -> bool | None:
    return mote.model.digest == model.digest if mote.model and model and mote.cable else None


def motes_sheet(site: Site, motes: list[Mote], now: float) -> Sheet:
    """Columns that are empty for every mote are left out."""
    model, features = site.model(), site.all_features()
    rows = [_mote_cells(mote, site.stale(mote), features, model, now) for mote in motes]
    used = [
        index for index, _ in enumerate(rows[0] if rows else ()) if any(r[index][1] for r in rows)
    ]
    return Sheet([rows[0][i][0] for i in used], [[row[i][1] or "-" for i in used] for row in rows])


def _mote_cells(
    mote: Mote, stale_parts: list[str], features: list[str], model: Model | None, now: float
) -> list[tuple[str, str]]:
    reading = mote.reading
    values = reading.values if reading else {}
    heard = span(max(now - mote.heard_at, 0), roughly=True) if mote.heard_at else "never"

    def unless_none(value: object, text: str = "{}") -> str:
        return "" if value is None else text.format(value)

    return [
        ("Mote", mote.label),
        ("Alarm", state(mote, bool(stale_parts))),
        ("Verdict", verdict_word(reading.verdict) if reading else ""),
        ("Class", unless_none(reading and reading.class_id)),
        *((name, unless_none(values.get(name), "{:.5g}")) for name in features),
        ("Cluster", unless_none(mote.clusters, "{0.cluster} of {0.clusters}")),
        ("Heard", heard),
        ("Epoch", unless_none(mote.epoch)),
        ("Agrees", {True: "yes", False: "no", None: ""}[agrees(mote, model)]),
        ("Neighbours", unless_none(mote.neighbours)),
        ("Free", unless_none(mote.free_bytes and mote.free_bytes // 1024, "{} kB")),
        ("Link", "cable" if mote.cable and mote.link is None else unless_none(mote.link, "{}%")),
        ("Battery", unless_none(mote.battery_mv / 1000 if mote.battery_mv else None, "{:.2f} V")),
    ]


def model_title(site: Site) -> str:
    model = site.model()
    if not model:
        return "No site model yet."
    verdicts = [agrees(mote, model) for mote in site.motes.values() if not mote.silent]
    attached = len(verdicts) - verdicts.count(None)
    title = f"Site model of epoch {model.epoch}, from {wording.counted(model.motes, 'mote')}"
    return title + (
        f"; {verdicts.count(True)} of {attached} attached agree." if attached > 1 else "."
    )


def model_sheet(model: Model, features: list[str]) -> Sheet:
    rows = [[str(c.id), f"{c.share:.1%}", *_spreads(c, len(features))] for c in model.classes]
    return Sheet(["Class", "Share", *features], rows)


def _spreads(one: Class, dims: int) -> list[str]:
    cells = []
    for axis in range(dims):
        try:
            cells.append(f"{one.mean[axis]:.5g} ± {math.sqrt(one.covariance[axis][axis]):.2g}")
        except IndexError:
            cells.append("-")
    return cells


def print_all(site: Site, now: float) -> None:
    if site.motes:
        sheet = motes_sheet(site, ordered(site), now)
        terminal.print_table(sheet.header, sheet.rows, left=3)
        terminal.say()
    if wrong := what_is_wrong(site):
        for line in [*wrong, ""]:
            terminal.say(line)
    terminal.say(model_title(site))
    if model := site.model():
        sheet = model_sheet(model, site.features)
        terminal.print_table(sheet.header, sheet.rows)
