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
    command, takes_ms = b"\x24\x00", 15.5

    def __init__(self, answer):
        self.answer = answer
        self._ready = None

    def write(self, data, now):
        if data:
            assert data == self.command
            self._ready = now + self.takes_ms

    def read(self, count, now):
        if self._ready is None or now < self._ready:
            raise OSError(errno.ENODEV)  # it does not acknowledge until it has measured
        self._ready = None
        return self.answer[:count]


class Sht4x(Sht3x):
    command, takes_ms = b"\xfd", 8.3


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


def crc8(data):
    """By long division, with x^8 + x^5 + x^4 + 1; a start of 0xFF inverts the first byte."""
    rest = (int.from_bytes(data, "big") ^ 0xFF << 8 * (len(data) - 1)) << 8
    while rest.bit_length() > 8:
        rest ^= 0b1_0011_0001 << rest.bit_length() - 9
    return bytes([rest])


def sensirion_words(*words):
    return b"".join(struct.pack(">H", word) + crc8(struct.pack(">H", word)) for word in words)


class Scd4x:
    """An SCD40, so without single shots. `answer` starts as the datasheet's example."""

    def __init__(self):
        self.answer = bytes.fromhex("01f433 6667a2 5eb93c")
        self.starts = 0
        self.measures = True
        self.power_cycle()

    def power_cycle(self):
        self.period = self._reply = None
        self.calibrates_itself = True
        self._busy_until = 0

    def write(self, data, now):
        assert now >= self._busy_until, "a command is still being carried out"
        if not data:
            return
        command, self._busy_until, self._reply = data[:2].hex(), now + 1, None
        assert command in ("ec05", "e4b8", "3f86") or not self.period, "only when idle"
        assert len(data) == (5 if command == "2416" else 2)
        has_result = self.period and self.measures and now >= self._next_result
        if command in ("21b1", "21ac"):
            self.period = 5000 if command == "21b1" else 30000
            self._next_result = now + self.period
            self.starts += 1
        elif command == "3f86":
            self.period, self._busy_until = None, now + 500
        elif command == "2416":
            assert data[4:] == crc8(data[2:4])
            self.calibrates_itself = bool(data[3])
        elif command == "e4b8":
            self._reply = sensirion_words(0x8006 if has_result else 0x8000)
        else:
            assert command == "ec05", "no such command"
            if has_result:
                self._reply = self.answer
                self._next_result = now + self.period - (now - self._next_result) % self.period

    def read(self, count, now):
        reply, self._reply = self._reply, None
        if reply is None or now < self._busy_until:
            raise OSError(errno.ENODEV)
        return reply[:count]


class Aht20:
    def __init__(self, humidity_counts, temperature_counts):
        self.counts = humidity_counts, temperature_counts
        self.takes_ms = 80
        self.calibrates = True
        self.flips_a_bit = self._calibrated = False
        self._data, self._ready, self._loaded = bytes(5), None, 0

    def write(self, data, now):
        if data == b"\xbe\x08\x00":
            self._calibrated, self._loaded = self.calibrates, now + 10
        elif data:
            assert data == b"\xac\x33\x00" and now >= self._loaded
            self._ready = now + self.takes_ms

    def read(self, count, now):
        busy = self._ready is not None and now < self._ready
        if self._ready is not None and not busy:
            self._data = (self.counts[0] << 20 | self.counts[1]).to_bytes(5, "big")
        data = bytes([0x80 * busy | 0x10 | 0x08 * self._calibrated]) + self._data
        return (data + bytes([crc8(data)[0] ^ self.flips_a_bit]))[:count]


class Bh1750:
    """A read before the measurement ends gives the one before."""

    def __init__(self, lux):
        self.lux = lux
        self._exposure, self._counts, self._ready, self._on = 69, 0, None, False

    def write(self, data, now):
        assert len(data) <= 1, "each command needs a stop after it"
        for command in data:
            assert self._on or command == 0x01, "it is powered down"
            if command == 0x01:
                self._on = True
            elif command >> 3 == 0b01000:
                self._exposure = command << 5 & 0xE0 | self._exposure & 0x1F
            elif command >> 5 == 0b011:
                self._exposure = self._exposure & 0xE0 | command & 0x1F
            else:
                assert command == 0x20 and 31 <= self._exposure <= 254
                self._ready, self._on = now + 180 * self._exposure / 69, False

    def read(self, count, now):
        if self._ready is not None and now >= self._ready:
            self._counts = min(round(self.lux * 1.2 * self._exposure / 69), 0xFFFF)
            self._ready = None
        return struct.pack(">H", self._counts)[:count]
