"""Sensors at the level of their registers, with their conversion times."""

import errno
import struct

# The worked example in Bosch's BMP280 datasheet: it gives 25.08 °C and 100,653 Pa.
EXAMPLE_TRIM = (27504, 26435, -1000, 36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000)
EXAMPLE_RAW = (519888, 415148)


class Bme280:
    def __init__(
        self, raw=(*EXAMPLE_RAW, 30000), humidity_trim=(75, 362, 0, 313, 50, 30), chip=0x60
    ):
        self.raw = raw
        h1, h2, h3, h4, h5, h6 = humidity_trim
        self._memory = memory = bytearray(256)
        memory[0x88:0xA0] = struct.pack("<HhhH8h", *EXAMPLE_TRIM)
        memory[0xA1], memory[0xD0] = h1, chip
        nibbles = (h5 & 15) << 4 | h4 & 15
        memory[0xE1:0xE8] = struct.pack("<hBbBbb", h2, h3, h4 >> 4, nibbles, h5 >> 4, h6)
        self.reset()

    def reset(self):
        self._memory[0xF2:0xFF] = bytes(5) + b"\x80\0\0\x80\0\0\x80\0"
        self._ready = None

    def write(self, data, now):
        if data:
            self._pointer = data[0]
        if len(data) > 1:
            assert len(data) == 2 and data[0] in (0xF2, 0xF4, 0xF5), "not a control register"
            self._memory[data[0]] = data[1]
            if data[0] == 0xF4:
                assert data[1] in (0x25, 0x26), "this fake knows forced mode, without oversampling"
                self._ready, self._humid = now + 9.3, self._memory[0xF2] & 7

    def read(self, count, now):
        if self._ready is not None and now >= self._ready:
            temperature, pressure, humidity = self.raw
            self._memory[0xF7:0xFF] = (
                (pressure << 4).to_bytes(3, "big")
                + (temperature << 4).to_bytes(3, "big")
                + (humidity if self._humid else 0x8000).to_bytes(2, "big")
            )
        return bytes(self._memory[self._pointer : self._pointer + count])


class Sht3x:
    def __init__(self, answer):
        self.answer = answer
        self._ready = None

    def write(self, data, now):
        if data:
            assert data == b"\x24\x00"
            self._ready = now + 15.5

    def read(self, count, now):
        if self._ready is None or now < self._ready:
            raise OSError(errno.ENODEV)  # it does not acknowledge until it has measured
        self._ready = None
        return self.answer[:count]


class Ds18b20:
    def __init__(self, celsius):
        self.celsius = celsius
        self.browns_out = self.shorted = False

    def convert(self, now):
        self._ready = now + 750

    def scratchpad(self, now):
        if self.shorted:
            return bytes(9)
        if self.browns_out or now < self._ready:
            return bytes.fromhex("50054b467fff0c101c")
        word = round(self.celsius * 16)
        return struct.pack("<h7B", word, 0x4B, 0x46, 0x7F, 0xFF, 0x10 - (word & 15), 0x10, 0)


class Dht22:
    """It sends what it measured when it was last asked, so zeros at first."""

    def __init__(self, humidity_word, temperature_word):
        data = struct.pack(">HH", humidity_word, temperature_word)
        self._measured = data + bytes([sum(data) % 256])
        self._asked = None

    def answer(self, now):
        asked, self._asked = self._asked, now
        if asked is None:
            return bytes(5)
        if now - asked < 1900:  # two seconds, less the jitter of a reading
            raise OSError(errno.ETIMEDOUT)
        return self._measured
