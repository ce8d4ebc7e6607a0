"""What the firmware says of itself and its model."""

from __future__ import annotations

import gc
import sys
from binascii import crc32
from collections.abc import Iterator
from json import dumps

from motewise.base.overlay import seldom
from motewise.device.console import as_json, begin_long_line, end_long_line, say, say_text
from motewise.mote import Mote
from motewise.notes import BAND_REASON, describe_cause, in_units


def say_reading(mote: Mote, number: int, reading: list[float | None], verdict: str) -> None:
    """Formatted in one go, as this is most of what a mote says."""
    judge, station, own = mote.judge(), mote.station, mote.config.own
    values = [dumps(each["name"]) + ":" + as_json(value) for each, value in zip(own, reading)]
    class_id = "null" if judge.class_id < 0 else judge.class_id
    more = ',"battery_mv":%d' % station.battery_mv if station.battery_mv else ""
    if station.snooze_ms:
        more += ',"snooze_s":%d' % ((station.snooze_ms + 999) // 1000)
    if mote.journal.entries:
        more += ',"unconfirmed":%d' % mote.journal.count()
    if judge.alarm or judge.causes:
        more += ',"causes":' + _causes(mote)
    say_text(
        "reading",
        ',"seq":%d,"values":{%s},"class":%s,"verdict":"%s","score":%d,"alarm":%d%s'
        % (number, ",".join(values), class_id, verdict, judge.score, judge.alarm, more),
    )


@seldom
def _causes(mote: Mote) -> str:
    own = mote.config.own
    return as_json([describe_cause(own[cause[1]], cause) for cause in mote.judge().causes])


@seldom
def _say_bands(mote: Mote) -> None:
    bands = {}
    for axis, feature in enumerate(mote.config.own):
        edges = mote.judge().describe(BAND_REASON, axis)[4:]
        bands[feature["name"]] = [in_units(feature, edge) for edge in edges]
    say("bands", bands=bands)


def say_health(mote: Mote) -> None:
    neighbours = mote.station.roster.neighbours()
    say(
        "neighbours",
        count=len(neighbours),
        neighbours=neighbours,
        refused=mote.station.roster.refused,
    )
    gc.collect()
    say("memory", free=gc.mem_free(), used=gc.mem_alloc())  # type: ignore[attr-defined]
    _say_bands(mote)


@seldom
def say_model(mote: Mote) -> Iterator[int]:
    """In steps of one row, as the largest model takes seconds to print."""
    model = mote.site.model
    if not model:
        return
    grid = mote.config.grid
    axes = range(mote.config.dims)
    info = mote.site.info()
    info["digest"] = crc32(model.data).to_bytes(4, "big").hex()
    classes = model.classes()
    yield 0
    begin_long_line("model", sorted(info.items()))
    write = sys.stdout.write
    write(',"classes":[')
    for index, (class_id, weight, mean, triangle) in enumerate(classes):
        write('%s{"id":%d,"share":%.4f' % ("," if index else "", class_id, weight / model.weight))
        write(',"mean":' + as_json([grid.value(axis, mean[axis] / 256) for axis in axes]))
        for row in axes:
            yield 0
            cells = [
                triangle[max(row, column) * (max(row, column) + 1) // 2 + min(row, column)]
                * grid.steps[row]
                * grid.steps[column]
                for column in axes
            ]
            write(("," if row else ',"covariance":[') + as_json(cells))
        write("]}")
    write("]}")
    end_long_line()
