"""The kinds of sensor and link. The host tool reads this too; a board, only while it boots."""

from __future__ import annotations

_HUMIDITY = ("humidity", 0, 100, "%")
_PRESSURE = ("pressure", 300, 1100, "hPa")

# Each output's name, range and unit. A sensor with none gives whatever features are left.
OUTPUTS: dict[str, tuple[tuple[str, float, float, str], ...]] = {
    "bme280": (("temperature", -40, 85, "°C"), _HUMIDITY, _PRESSURE),
    "bmp280": (("temperature", -40, 85, "°C"), _PRESSURE),
    "sht3x": (("temperature", -40, 125, "°C"), _HUMIDITY),
    "ds18b20": (("temperature", -55, 125, "°C"),),
    "dht22": (("temperature", -40, 80, "°C"), _HUMIDITY),
    "adc": (("voltage", 0, 3.3, "V"),),
    "chip": (("chip_temperature", -40, 125, "°C"),),
    "synthetic": (),
    "function": (),
}

LINKS = ("espnow", "udp", "uart", "loopback")

# The settings that have no default
REQUIRED = {
    "bme280": ("sda", "scl"),
    "bmp280": ("sda", "scl"),
    "sht3x": ("sda", "scl"),
    "ds18b20": ("pin",),
    "dht22": ("pin",),
    "adc": ("pin",),
    "udp": ("ssid",),
    "uart": ("id", "tx", "rx"),
}
