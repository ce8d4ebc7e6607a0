"""Bosch's BME280, and the BMP280, which lacks humidity. One forced measurement at a time."""

from __future__ import annotations

from struct import unpack

from motewise.base.kernel import const
from motewise.device.files import Settings
from motewise.device.sampler import Measurement
from motewise.device.sensors.i2c import connect

_TRIM = const(0x88)
_CHIP_ID = const(0xD0)
_HUMIDITY_TRIM = const(0xE1)
_CTRL_HUM = const(0xF2)
_CTRL_MEAS = const(0xF4)
_DATA = const(0xF7)

_BME280 = const(0x60)
_BMP280 = const(0x58)
_NOT_MEASURED = const(0x80000)


def measure(settings: Settings) -> Measurement:
    bus, address = connect(settings, 0x76, 0x77)
    humid = settings["kind"] == "bme280"
    chip = bus.readfrom_mem(address, _CHIP_ID, 1)[0]
    if chip != _BME280 and (humid or chip != _BMP280):  # BMP280s are often sold as BME280s
        raise OSError("the chip is a bmp280" if chip == _BMP280 else "unknown chip id %d" % chip)
    if humid:
        bus.writeto_mem(address, _CTRL_HUM, b"\x01")  # takes effect with the next write
    bus.writeto_mem(address, _CTRL_MEAS, b"\x25")  # no oversampling, forced mode
    yield 12  # at most 9.3 ms

    data = bus.readfrom_mem(address, _DATA, 8 if humid else 6)
    raw_temperature = int.from_bytes(data[3:6], "big") >> 4
    raw_pressure = int.from_bytes(data[:3], "big") >> 4
    if raw_temperature == raw_pressure == _NOT_MEASURED:
        raise OSError("the sensor was reset while it measured")
    trim = bus.readfrom_mem(address, _TRIM, 26)
    t1, t2, t3 = unpack("<Hhh", trim[:6])
    offset = raw_temperature / 16384 - t1 / 1024
    fine = offset * (t2 + offset * t3 / 64)
    pressure = _hectopascals(raw_pressure, fine, trim[6:24])
    if not humid:
        return fine / 5120, pressure
    more_trim = bus.readfrom_mem(address, _HUMIDITY_TRIM, 7)
    return fine / 5120, _percent(data[6] << 8 | data[7], fine, trim[25], more_trim), pressure


def _hectopascals(raw: int, fine: float, trim: bytes) -> float:
    p1, p2, p3, p4, p5, p6, p7, p8, p9 = unpack("<H8h", trim)
    warmth = fine / 2 - 64000
    offset = warmth * (warmth * p6 / 32768 + 2 * p5) / 16384 + 16 * p4
    gain = p1 * (1 + warmth * (warmth * p3 / 524288 + p2) / 524288 / 32768)
    linear = (1048576 - raw - offset) * 6250 / gain
    return (linear + (linear * (linear * p9 / 65536 + p8) / 32768 + p7) / 16) / 100


def _percent(raw: int, fine: float, h1: int, trim: bytes) -> float:
    h2, h3, h4, nibbles, h5, h6 = unpack("<hBbBbb", trim)
    warmth = fine - 76800
    offset = (h4 * 16 + (nibbles & 15)) * 64 + (h5 * 16 + (nibbles >> 4)) / 16384 * warmth
    drift = 1 + h3 / 67108864 * warmth
    linear = (raw - offset) * h2 / 65536 * drift * (1 + h6 / 67108864 * warmth * drift)
    return min(max(linear * (1 - h1 * linear / 524288), 0), 100)
