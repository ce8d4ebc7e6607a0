"""The DS18B20 on three wires, through MicroPython's own driver."""

from __future__ import annotations

from ds18x20 import DS18X20
from machine import Pin
from onewire import OneWire

from motewise.device.files import Settings
from motewise.device.sampler import Measurement


def measure(settings: Settings) -> Measurement:
    wire = DS18X20(OneWire(Pin(settings["pin"])))
    roms = [bytes.fromhex(settings["rom"])] if "rom" in settings else wire.scan()
    if not roms:
        raise OSError("nothing answers on the wire")
    if len(roms) > 1:
        raise OSError("choose a rom from " + ", ".join(rom.hex() for rom in roms))
    wire.convert_temp()
    yield 760  # at most 750 ms
    celsius = wire.read_temp(roms[0])
    if not any(wire.buf):  # zeros have a good CRC
        raise OSError("the wire is held low")
    if celsius == 85 and wire.buf[6] == 0x0C:  # a measured 85 °C leaves 0x10 there
        raise OSError("the sensor lost power while it measured")
    return (celsius,)
