"""The kinds of sensor and link. The host tool reads this too; a board, only while it boots."""

from __future__ import annotations

_HUMIDITY = ("humidity", 0, 100, "%")
_PRESSURE = ("pressure", 300, 1100, "hPa")
_I2C = ("sda", "scl")

# Each output's name, range and unit. A sensor with none gives whatever features are left.
OUTPUTS: dict[str, tuple[tuple[str, float, float, str], ...]] = {
    "bme280": (("temperature", -40, 85, "°C"), _HUMIDITY, _PRESSURE),
    "bmp280": (("temperature", -40, 85, "°C"), _PRESSURE),
    "sht3x": (("temperature", -40, 125, "°C"), _HUMIDITY),
    "sht4x": (("temperature", -40, 125, "°C"), _HUMIDITY),
    "aht20": (("temperature", -40, 85, "°C"), _HUMIDITY),
    "scd4x": (("co2", 0, 40000, "ppm"), ("temperature", -10, 60, "°C"), _HUMIDITY),
    "bh1750": (("light", 0, 122000, "lx"),),
    "ds18b20": (("temperature", -55, 125, "°C"),),
    "dht22": (("temperature", -40, 80, "°C"), _HUMIDITY),
    "adc": (("voltage", 0, 3.3, "V"),),
    "soil": (("soil", 0, 100, "%"),),
    "chip": (("chip_temperature", -40, 125, "°C"),),
    "synthetic": (),
    "function": (),
}

LINKS = ("espnow", "udp", "uart", "loopback")

# The settings that have no default
REQUIRED = {
    "bme280": _I2C,
    "bmp280": _I2C,
    "sht3x": _I2C,
    "sht4x": _I2C,
    "aht20": _I2C,
    "scd4x": _I2C,
    "bh1750": _I2C,
    "ds18b20": ("pin",),
    "dht22": ("pin",),
    "adc": ("pin",),
    "soil": ("pin", "dry", "wet"),
    "udp": ("ssid",),
    "uart": ("id", "tx", "rx"),
}
