"""`machine`, `esp32` and MicroPython's own sensor drivers, for one fake board."""

import errno
from types import SimpleNamespace

PWRON_RESET, HARD_RESET, WDT_RESET, DEEPSLEEP_RESET = 1, 2, 3, 4


class Reset(BaseException):
    pass


class Wire:
    """One end of a serial cable. `damage` may change the bytes that it sends."""

    def __init__(self, board, number):
        board.uarts[number] = self
        self.board = board
        self.other = None
        self.damage = bytes
        self._received = bytearray()
        self._room = self._free_at = 0

    def start(self, baud, rxbuf):
        self._baud, self._room = baud, rxbuf
        self._received.clear()
        return self

    def deinit(self):
        self._room = 0

    def txdone(self):
        return self.board.world.now >= self._free_at

    def write(self, data):
        assert self.txdone(), "this could block"
        self._free_at = self.board.world.now + len(data) * 10000 // self._baud
        if self.other:
            self.other.feed(self.damage(data))

    def feed(self, data):
        self._received += data[: max(self._room - len(self._received), 0)]
        self.board.wake()

    def any(self):
        return len(self._received)

    readable = any

    def read(self, count):
        count = min(count, 97)  # frames arrive in pieces
        data, self._received[:count] = bytes(self._received[:count]), b""
        return data or None


def cable(first, first_uart, second, second_uart):
    ends = Wire(first, first_uart), Wire(second, second_uart)
    ends[0].other, ends[1].other = ends[1], ends[0]
    return ends


def modules(board):
    world = board.world
    esp32 = board.platform == "esp32"

    def drive(pin, level):
        if pin not in board.held_pins:
            if board.pins.get(pin, 0) != level:
                board.pin_history.append((world.now, pin, level))
            board.pins[pin] = level

    class Pin:
        IN, OUT, PULL_UP = 1, 3, 2

        def __init__(self, id, mode=None, pull=None, *, value=None):
            if id not in range(40 if esp32 else 30) and (esp32 or id != "LED"):
                raise ValueError("invalid pin")
            self.id, self._mode = id, mode
            if value is not None:
                self.value(value)

        def init(self, mode=None, *, hold=None):
            assert esp32 or hold is None
            self._mode = mode or self._mode
            if hold is not None:
                (board.held_pins.add if hold else board.held_pins.discard)(self.id)

        def value(self, level):
            assert self._mode == Pin.OUT
            if self.id == "LED":  # it is on a Pico W's radio chip
                board.radio.powered = True
            drive(self.id, int(level))

    class ADC:
        ATTN_11DB, CORE_TEMP = 3, "core"

        def __init__(self, source, **options):
            assert esp32 or not options
            volts = board.volts.get(getattr(source, "id", source), 0)
            self._volts = min(volts, 3.3 if options or not esp32 else 0.95)

        def read_u16(self):
            assert not esp32, "on an ESP32 this is not calibrated"
            counts = round(self._volts / 3.3 * 4095)
            return counts << 4 | counts >> 8

        def read_uv(self):
            assert esp32
            return round(self._volts * 1000) * 1000

    class SoftI2C:
        def __init__(self, scl, sda, *, freq):
            assert freq <= 400000
            self._wires = sda.id, scl.id

        def _device(self, address):
            if (*self._wires, address) not in board.i2c:
                raise OSError(errno.ENODEV)
            return board.i2c[(*self._wires, address)]

        def writeto(self, address, data):
            self._device(address).write(data, world.now)

        def readfrom(self, address, count):
            return self._device(address).read(count, world.now)

        def writeto_mem(self, address, register, data):
            self.writeto(address, bytes([register]) + data)

        def readfrom_mem(self, address, register, count):
            self.writeto(address, bytes([register]))
            return self.readfrom(address, count)

    def uart(id, baud, *, tx, rx, rxbuf, timeout):
        if esp32 and id == 0:
            raise ValueError("REPL UART buffer size is fixed")
        return (board.uarts.get(id) or Wire(board, id)).start(baud, rxbuf)

    class WDT:
        def __init__(self, *, timeout):
            if not esp32 and timeout > 8388:
                raise ValueError("timeout exceeds 8388")
            board.watchdog_ms = timeout
            self.feed()

        def feed(self):
            board.fed = world.now

    class Registers:
        def __setitem__(self, address, value):
            assert not esp32 and (address, value) == (0x40058000 + 0x3000, 0x40000000)
            board.watchdog_ms = None

    class Timer:
        ONE_SHOT = 0

        def __init__(self, id):
            assert id in ((0, 1) if esp32 else (-1,))  # a C3 has two

        def init(self, *, mode, period, callback):
            board.timer = world.now + period, callback

        def deinit(self):
            board.timer = None

    def reset():
        raise Reset(HARD_RESET if esp32 else WDT_RESET)

    def lightsleep(milliseconds):
        assert not board.radio.powered, "the radio must be off before sleep"
        if not esp32 and milliseconds >= 2**32 // 1000:
            raise ValueError("sleep too long")
        levels = dict(board.pins) if esp32 else {}
        for pin in levels:  # as on an S3 or a C3, it floats unless it is held
            drive(pin, 0)
        started, board.sleeping = world.now, True
        board.sleep(milliseconds)
        board.asleep_ms += world.now - started
        board.sleeping = False
        for pin, level in levels.items():
            drive(pin, level)

    def deepsleep(milliseconds):
        board.watchdog_ms = None
        lightsleep(milliseconds)
        raise Reset(DEEPSLEEP_RESET if esp32 else WDT_RESET)

    def memory(data=None):
        if data is None:
            return board.rtc_memory
        if len(data) > 2048:
            raise ValueError("buffer too long")
        board.rtc_memory = bytes(data)
        return None

    class DS18X20:
        def __init__(self, pin):
            self._probes = board.one_wire.get(pin.id, {})
            self.buf = bytearray(9)

        def scan(self):
            return [bytearray(rom) for rom in self._probes]

        def convert_temp(self):
            for probe in self._probes.values():
                probe.convert(world.now)

        def read_temp(self, rom):
            if bytes(rom) not in self._probes:
                raise Exception("CRC error")
            self.buf[:] = self._probes[bytes(rom)].scratchpad(world.now)
            return int.from_bytes(self.buf[:2], "little", signed=True) / 16

    class DHT22:
        def __init__(self, pin):
            self._pin = pin.id
            self.buf = bytearray(5)

        def measure(self):
            if self._pin not in board.dht:
                raise OSError(errno.ETIMEDOUT)
            self.buf[:] = board.dht[self._pin].answer(world.now)
            if sum(self.buf[:4]) % 256 != self.buf[4]:
                raise Exception("checksum error")

        def humidity(self):
            return int.from_bytes(self.buf[:2]) / 10

        def temperature(self):
            sign, magnitude = divmod(int.from_bytes(self.buf[2:4]), 0x8000)
            return (-magnitude if sign else magnitude) / 10

    machine = SimpleNamespace(
        **{kind.__name__: kind for kind in (Pin, ADC, SoftI2C, WDT, Timer)},
        **{call.__name__: call for call in (reset, lightsleep, deepsleep)},
        UART=uart,
        mem32=Registers(),
        PWRON_RESET=PWRON_RESET,
        WDT_RESET=WDT_RESET,
        unique_id=lambda: board.radio.mac,
        reset_cause=lambda: board.reset_cause,
    )
    found = {
        "machine": machine,
        "onewire": SimpleNamespace(OneWire=lambda pin: pin),
        "ds18x20": SimpleNamespace(DS18X20=DS18X20),
        "dht": SimpleNamespace(DHT22=DHT22),
    }
    if esp32:
        machine.DEEPSLEEP_RESET = DEEPSLEEP_RESET
        machine.RTC = lambda: SimpleNamespace(memory=memory)
        found["esp32"] = SimpleNamespace(
            raw_temperature=lambda: 122,
            HEAP_DATA=4,
            idf_heap_info=lambda _: [(15072, 4, 0, 4), (113840, 30000, 28000, 26000)],
        )
    return found
