"""The incidents that are for people, as their programs get them."""

from motewise_host.monitor.outlet import Event
from motewise_host.monitor.state import Incident
from motewise_host.serial.lines import Cause
from motewise_host.text.dates import iso

KINDS = ("alarm", "clear", "adopted", "site", "site_end", "silence", "back", "blind", "dropped")


def is_for_people(incident: Incident) -> bool:
    return incident.kind in KINDS and not incident.snoozed


def as_json(incident: Incident, time: float) -> Event:
    mote = incident.mote
    reading = incident.reading
    is_end = incident.kind in ("clear", "adopted", "site_end")
    return {
        "event": incident.kind,
        "time": iso(time),
        "mote": mote and mote.label,
        "id": mote and mote.id,
        "detail": incident.detail,
        "verdict": reading and reading.verdict,
        "score": reading and reading.score,
        "values": reading and reading.values,
        "battery_mv": mote and mote.battery_mv,
        "event_id": incident.event_id,
        **(incident.cause or Cause()).facts(),
        "start": incident.start and iso(incident.start),
        "end": iso(time) if is_end else None,
        "approximate": incident.is_approximate,
        "motes": incident.motes or None,
    }
