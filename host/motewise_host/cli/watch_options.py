"""The options of `monitor` that `service` passes on to it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from motewise_host.cli import fleet_options
from motewise_host.cli.options import duration_option, text_option
from motewise_sim.errors import InputError

if TYPE_CHECKING:
    from motewise_host.config.fleet_file import Fleet
    from motewise_host.deliver.destination import Destination

SHORTEST_KEEP_S = 86400


@dataclass(frozen=True, kw_only=True)
class Watch(fleet_options.Ports):
    db: Annotated[Path, text_option("FILE", "The log; an existing one is added to.", "--db")] = (
        Path("fleet.db")
    )
    on_event: Annotated[
        str | None,
        text_option("COMMAND", "Run on each event, with JSON on its stdin; again if it fails."),
    ] = None
    mqtt: Annotated[
        str | None,
        text_option("URL", "Publish to mqtt://HOST:PORT or mqtts://, also for Home Assistant."),
    ] = None
    notify: Annotated[
        list[str] | None,
        text_option("URL", "Send messages to an Apprise URL (repeatable). {NAME} is in fleet.key."),
    ] = None
    web: Annotated[
        str | None, text_option("[HOST:]PORT", "Serve a live page. HOST is 127.0.0.1 unless given.")
    ] = None
    keep: Annotated[
        float | None, duration_option("Delete what is older, like 365d. Default: keep everything.")
    ] = None
    config: fleet_options.Config = None

    def destinations(self, fleet: "Fleet | None") -> "list[Destination]":
        from motewise_host.deliver.choice import destinations

        return destinations(fleet, self.db, self.on_event, self.mqtt, self.notify or [])

    def keep_s(self, fleet: "Fleet | None") -> float | None:
        filed_ms = fleet.file.monitor.keep if fleet else None
        seconds = self.keep or (None if filed_ms is None else filed_ms / 1000)
        if seconds is not None and seconds < SHORTEST_KEEP_S:
            what = "--keep" if self.keep else "monitor.keep"
            raise InputError(f"{what} must be at least 1d; m is minutes, so a month is 30d")
        return seconds
