"""Estimates of what a config costs a mote in time on the air, and in charge."""

import math
from dataclasses import dataclass
from typing import Any

from motewise.base.config import Config
from motewise.mixture.packing import component_bits
from motewise.mixture.pool import carried
from motewise.wire.frames import MAX_FRAME, MAX_MESSAGE
from motewise_host.boards import SENSORS, Setup

# Frames that a mote sends in a routine epoch, from simulated sites with a dozen neighbours each.
SHORT_FRAMES, SHORT_FRAME_BYTES = 7, 48
FULL_FRAMES_PER_PAYLOAD = 1.2
# 802.11b broadcasts go at 1 Mbit/s, after a preamble as long as 24 bytes.
WIFI_OVERHEAD_BYTES = {"espnow": 24 + 43, "udp": 24 + 80}

READING_S = {"light": 0.05, "deep": 1.5}  # awake for one reading; deep sleep ends in a boot
DEEP_SLEEP_FROM_MS = 120_000
RADIO_S = {"espnow": 1.0, "udp": 6.0, "uart": 1.0, "loopback": 1.0}  # for one epoch's visit
USABLE_CHARGE = 0.8  # the rest is lost to the cold, self-discharge and the cut-off voltage


@dataclass(frozen=True)
class Airtime:
    frames_per_epoch: int
    ms_per_epoch: float
    share: float


@dataclass(frozen=True)
class Life:
    days: float
    mean_ma: float
    capacity_mah: float
    currents_ma: dict[str, float]
    seconds_per_hour: dict[str, float]


def airtime(setup: Setup) -> Airtime:
    config = Config(setup.settings)
    links = setup.settings["device"]["links"]
    if not links:
        return Airtime(0, 0, 0)
    pool_bytes = carried(config.dims, config.classes) * component_bits(config.dims) / 8
    payloads = math.ceil(pool_bytes / MAX_MESSAGE)
    short, full = SHORT_FRAMES + payloads, FULL_FRAMES_PER_PAYLOAD * payloads
    if config.power == "battery":  # a greeting, a request for the model, a record; the summary
        short, full = 3, 1
    elif config.schedule == "diffuse":  # a hand-off in every round
        rounds = config.epoch_ms // config.round_ms
        short, full = rounds * (2 + payloads), rounds * payloads
    ms = max(
        short * _frame_ms(link, SHORT_FRAME_BYTES) + full * _frame_ms(link, MAX_FRAME)
        for link in links
    )
    return Airtime(round(short + full), ms, ms / config.epoch_ms)


def life(setup: Setup) -> Life | None:
    """How long a healthy mote lasts on its battery; None for a board with no stated currents."""
    currents, config = setup.board.current_ma, Config(setup.settings)
    if not currents:
        return None
    device = setup.settings["device"]
    links = device["links"]
    sensors = [SENSORS[each["kind"]] for each in device["sensors"]]
    transmit = airtime(setup).share
    if config.power == "battery":
        is_deep = device.get("sleep") == "deep" and config.interval_ms >= DEEP_SLEEP_FROM_MS
        sleep = "deep" if is_deep else "light"
        conversion_s = sum(sensor.min_interval_ms for sensor in sensors if sensor.converts) / 1000
        awake = (READING_S[sleep] + conversion_s) * 1000 / config.interval_ms
        visit_s = max((RADIO_S[link["kind"]] for link in links), default=0)
        shares = {"transmit": transmit, "listen": visit_s * 1000 / config.epoch_ms, "awake": awake}
        idle = "deep_sleep" if sleep == "deep" else "sleep"
    else:
        shares, idle = {"transmit": transmit}, "listen" if links else "awake"
    left = 1.0
    for state, share in shares.items():
        shares[state] = min(share, left)
        left -= shares[state]
    shares[idle] = left
    for sensor in sensors:
        if steady_ma := sensor.steady_ma[config.power == "battery"]:
            shares[sensor.kind] = 1
            currents = currents | {sensor.kind: currents.get(sensor.kind, 0) + steady_ma}
    mean_ma = sum(share * currents[state] for state, share in shares.items())
    capacity = setup.capacity_mah
    return Life(
        days=USABLE_CHARGE * capacity / mean_ma / 24,
        mean_ma=mean_ma,
        capacity_mah=capacity,
        currents_ma={state: currents[state] for state in shares},
        seconds_per_hour={state: 3600 * share for state, share in shares.items()},
    )


def _frame_ms(link: dict[str, Any], size: int) -> float:
    if link["kind"] == "uart":
        return 10_000 * (size + 4) / link.get("baud", 115_200)
    return 8 * (size + WIFI_OVERHEAD_BYTES.get(link["kind"], 0)) / 1000
