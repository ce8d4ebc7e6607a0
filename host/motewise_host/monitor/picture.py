"""The state of the site as plain data: for `--json`, the page and the broker."""

from motewise_host.monitor.outlet import Picture
from motewise_host.monitor.sheets import agrees, ordered
from motewise_host.monitor.site import Site
from motewise_host.text.dates import iso


def take(site: Site, now: float) -> Picture:
    model = site.model()
    motes = [
        {
            "name": mote.label,
            "id": mote.id,
            "port": mote.cable or None,
            "heard_s_ago": mote.heard_at and round(now - mote.heard_at, 1),
            "last_heard": mote.heard_time and iso(mote.heard_time),
            "silent": mote.silent,
            "twin": mote.twin,
            "stale": site.stale(mote),
            "values": mote.reading and mote.reading.values,
            "units": site.alarms.units.get(mote.name, {}),
            "bands": mote.bands,
            "class": mote.reading and mote.reading.class_id,
            "verdict": mote.reading and mote.reading.verdict,
            "alarm": mote.alarm,
            "causes": [
                alarm.cause.facts() | {"detail": alarm.words, "start": iso(alarm.since)}
                for alarm in mote.alarms
            ],
            "snooze_s": mote.snooze_s,
            "epoch": mote.epoch,
            "agrees": agrees(mote, model),
            "neighbours": mote.neighbours,
            "free_bytes": mote.free_bytes,
            "link": mote.link,
            "battery_mv": mote.battery_mv,
        }
        for mote in ordered(site)
    ]
    shared = model and model.model_dump(include={"epoch", "motes", "digest", "classes"})
    events = [
        {
            "feature": event.feature,
            "start": iso(event.since),
            "end": None,
            "motes": site.alarms.sharers(event),
        }
        for event in site.alarms.site_events.values()
    ]
    return {
        "features": site.features,
        "motes": motes,
        "model": shared,
        "site_events": events,
        "blind": site.blind,
    }
