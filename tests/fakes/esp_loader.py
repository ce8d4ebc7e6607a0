"""An ESP32's ROM loader and esptool's stub, enough for the real esptool to flash them."""

import hashlib
import struct
import zlib

FLASH_BYTES = 4 << 20
FLASH_BEGIN, FLASH_DATA, FLASH_END, MEM_BEGIN, MEM_END, MEM_DATA, SYNC = range(2, 9)
WRITE_REGISTER, READ_REGISTER, SPI_SET_PARAMETERS, SPI_ATTACH, CHANGE_BAUD = 9, 10, 11, 13, 15
DEFLATE_BEGIN, DEFLATE_DATA, DEFLATE_END, FLASH_MD5, SECURITY_INFO = range(0x10, 0x15)
ERASE_FLASH = 0xD0
HARMLESS = {FLASH_END, WRITE_REGISTER, SPI_SET_PARAMETERS, SPI_ATTACH, CHANGE_BAUD, DEFLATE_END}

CHIP_IDS = {"esp32s3": 9, "esp32c3": 5, "esp32c6": 13}
RTC_WATCHDOG = {"esp32s3": 0x60008098, "esp32c3": 0x60008090}  # bit 31 enables it
JEDEC_4MB = 0x164020
# What esptool reads to identify the chip. Every other register reads as zero.
ESP32_REGISTERS = {
    0x40001000: 0x00F01D83,  # magic number
    0x3FF40014: 347,  # UART clock divider: 115200 baud from a 40 MHz crystal
    0x3FF5F06C: 0x6400 << 7,  # clock calibration, also for 40 MHz
    0x3FF5A010: 100,  # the eFuse that scales it
    0x3FF42080: JEDEC_4MB,
}
LATER_REGISTERS = {0x60002058: JEDEC_4MB, 0x60003058: JEDEC_4MB}


def slip(packet):
    return b"\xc0" + packet.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


class EspLoader:
    """`serve` it a socket. Its flash starts full of another program.

    The later chips are on their own USB and were started with BOOT held: only their watchdog
    takes them out of the loader.
    """

    def __init__(self, chip="esp32", runs_stub=True):
        self.chip, self.runs_stub = chip, runs_stub
        self.flash = bytearray(b"\x5a" * FLASH_BYTES)
        self.synced = self.written = self._watchdog_armed = False

    @property
    def runs_its_image(self):
        return self.written and (self.chip == "esp32" or self._watchdog_armed)

    def serve(self, connection):
        self._stub = False
        pending = b""
        while received := connection.recv(65536):
            *frames, pending = (pending + received).split(b"\xc0")
            for frame in frames:
                packet = frame.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
                if len(packet) >= 8 and packet[0] == 0:
                    connection.sendall(self._execute(packet[1], packet[8:]))

    def _reply(self, command, value=0, data=b"", error=0):
        body = data + bytes([bool(error), error]) + bytes(0 if self._stub else 2)
        return slip(struct.pack("<BBHI", 1, command, len(body), value) + body)

    def _write(self, offset, data):
        assert offset + len(data) <= FLASH_BYTES
        self.flash[offset : offset + len(data)] = data
        self.written = True

    def _execute(self, command, payload):
        if command == SYNC:
            self.synced = True
            return self._reply(command, value=0x20120707) * 8
        if command == READ_REGISTER:
            registers = ESP32_REGISTERS if self.chip == "esp32" else LATER_REGISTERS
            return self._reply(command, registers.get(struct.unpack("<I", payload)[0], 0))
        if command == WRITE_REGISTER:
            address, value = struct.unpack_from("<2I", payload)
            self._watchdog_armed |= address == RTC_WATCHDOG.get(self.chip) and bool(value >> 31)
        if command == SECURITY_INFO and self.chip in CHIP_IDS:
            return self._reply(command, data=struct.pack("<12xII", CHIP_IDS[self.chip], 0))
        if command == MEM_END and self.runs_stub:
            reply, self._stub = self._reply(command), True
            return reply + slip(b"OHAI")
        if command == FLASH_MD5:
            offset, size = struct.unpack_from("<2I", payload)
            digest = hashlib.md5(self.flash[offset : offset + size])
            data = digest.digest() if self._stub else digest.hexdigest().encode()
            return self._reply(command, data=data)
        if command == ERASE_FLASH and self._stub:
            self._write(0, b"\xff" * FLASH_BYTES)
        elif command in (FLASH_BEGIN, DEFLATE_BEGIN):
            size, _, _, self._offset = struct.unpack_from("<4I", payload)
            self._write(self._offset, b"\xff" * size)
            self._inflater = zlib.decompressobj()
        elif command in (FLASH_DATA, DEFLATE_DATA):
            block = payload[16:]
            block = self._inflater.decompress(block) if command == DEFLATE_DATA else block
            self._write(self._offset, block)
            self._offset += len(block)
        elif command not in HARMLESS and not (command in (MEM_BEGIN, MEM_DATA) and self.runs_stub):
            return self._reply(command, error=5)
        return self._reply(command)
