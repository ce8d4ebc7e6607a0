"""The destinations that the options and fleet.toml ask for. Libraries load only if needed."""

from pathlib import Path

from motewise_host.config.fleet_file import Fleet
from motewise_host.config.schema import Monitor
from motewise_host.deliver import urls
from motewise_host.deliver.destination import Destination
from motewise_host.deliver.hook import Hook
from motewise_sim.errors import InputError

MAX_NOTIFY_URLS = 32


def destinations(
    fleet: Fleet | None, log: Path, on_event: str | None, mqtt: str | None, notify: list[str]
) -> list[Destination]:
    """`mqtt` replaces the file's, and `notify` adds to it."""
    filed = fleet.file.monitor if fleet else Monitor()
    name = fleet.name if fleet else log.absolute().parent.name
    chosen: list[Destination] = [Hook(on_event)] if on_event else []

    if mqtt is not None:
        chosen.append(_broker(mqtt, "--mqtt", Path(), fleet, name))
    elif fleet and filed.mqtt is not None:
        chosen.append(_broker(filed.mqtt, "monitor.mqtt", fleet.path.parent, fleet, name))

    named = {url: f"--notify number {number}" for number, url in enumerate(notify, 1)}
    named |= {url: f"monitor.notify[{index}]" for index, url in enumerate(filed.notify)}
    if len(named) > MAX_NOTIFY_URLS:
        raise InputError(f"at most {MAX_NOTIFY_URLS} URLs can be notified, not {len(named)}")
    for url, what in named.items():
        from motewise_host.deliver.notify import Notifier

        chosen.append(Notifier(url, urls.filled(url, fleet, what), what, name))
    return chosen


def _broker(url: str, what: str, folder: Path, fleet: Fleet | None, name: str) -> Destination:
    from motewise_host.deliver.mqtt import address
    from motewise_host.deliver.mqtt.broker import Broker

    where = address.parse(urls.filled(url, fleet, what), folder, what)
    return Broker(where, name, is_listed=bool(fleet and fleet.names()))
