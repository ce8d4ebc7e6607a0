"""`network`, `espnow` and `socket`, with the limits of MicroPython's ESP32 and Pico W ports."""

import errno
import ipaddress
from types import SimpleNamespace

BROADCAST = b"\xff" * 6
PM_NONE, PM_PERFORMANCE = 0, 1


class AccessPoint:
    def __init__(self):
        self.ssid, self.password = "barn", "pw"
        self.on = True
        self.channel = 6
        self.subnet = ipaddress.ip_network("10.1.4.0/22")


class Radio:
    """One board's Wi-Fi hardware. Tests set `deaf`, `send_error` and `channel` to break it."""

    PM_NONE = PM_NONE

    def __init__(self, board):
        self.board, self.world = board, board.world
        self.mac = bytes((2, 0, 0, 0, 0, board.number))
        self.on = False
        self.starts = self.dropped = self._on_ms = 0
        self.sent = []
        self.queue_limit = None  # in frames, whatever the buffer would hold
        self.reset()

    def reset(self):
        self.active(False)
        self.powered = self.has_memory = False
        self.espnow = ESPNow(self)
        self.sockets = []

    @property
    def on_ms(self):
        return self._on_ms + (self.world.now - self._since if self.on else 0)

    def active(self, on):
        self._on_ms, self._since = self.on_ms, self.world.now
        if on != self.on or not on:
            self.starts += on
            self.channel, self.pm, self._joined = 1, PM_PERFORMANCE, None
            self.deaf, self.send_error = False, None
        self.on = on
        self.powered = on or self.board.platform == "rp2"

    def wlan(self, interface):
        """On an ESP32 the first call takes the driver's memory, if the heap has not."""
        if self.board.platform == "esp32" and not self.has_memory and self.board.heap_has_grown:
            raise OSError("WiFi Out of Memory")
        self.has_memory = True
        return self

    def deinit(self):
        assert self.board.platform == "rp2" and not self.on
        self.powered = False

    def config(self, name=None, **changes):
        if not self.on:
            raise OSError("Wifi Not Started")
        if name:
            return {"channel": self.channel}[name]
        if "channel" in changes and (self._joined or not 1 <= changes["channel"] <= 11):
            raise OSError("Wifi Invalid Argument")
        assert set(changes) <= {"channel", "pm"}
        vars(self).update(changes)
        return None

    def connect(self, ssid, password):
        assert self.on
        point = self.world.access_point
        if (ssid, password) == (point.ssid, point.password):
            self._joined = self.world.now + 2000

    def isconnected(self):
        if self._joined is None or self.world.now < self._joined:
            return False
        if not self.world.access_point.on:
            self._joined = None  # and it does not come back by itself
            return False
        self.channel = self.world.access_point.channel
        return True

    def status(self):
        return 3 if self.isconnected() else -2

    def ifconfig(self):
        subnet = self.world.access_point.subnet
        return str(subnet[10 + self.board.number]), str(subnet.netmask), str(subnet[1]), "0.0.0.0"

    def transmit(self, frame):
        """The radios that get it."""
        if self.send_error:
            raise OSError(self.send_error)
        self.sent.append((self.world.now, frame))
        for board in self.world.boards:
            radio = board.radio
            tuned = radio.on and not radio.deaf and radio.channel == self.channel
            dozing = radio._joined and radio.pm != PM_NONE
            near = board is not self.board and self.world.in_range(self.board, board)
            if tuned and near and not dozing and self.world.random.random() >= self.world.loss:
                yield radio
                board.wake()


class ESPNow:
    def __init__(self, radio):
        self._radio = radio
        self._wanted_bytes = 528
        self._queue = None
        self.peers = []

    def _check(self):
        if self._queue is None:
            raise OSError(-12389, "ESP_ERR_ESPNOW_NOT_INIT")

    def config(self, *, rxbuf):
        self._wanted_bytes = rxbuf

    def active(self, on):
        if not on:
            self._queue, self.peers = None, []
        elif self._queue is None:
            assert self._radio.on, "ESP-NOW needs an active interface"
            self._queue, self._bytes = [], self._wanted_bytes

    def add_peer(self, mac):
        self._check()
        if mac in self.peers:
            raise OSError(-12395, "ESP_ERR_ESPNOW_EXIST")
        if len(self.peers) == 20:
            raise OSError(-12392, "ESP_ERR_ESPNOW_FULL")
        self.peers.append(mac)

    def send(self, mac, message, sync=True):
        self._check()
        if not self._radio.on:
            raise OSError(-12396, "ESP_ERR_ESPNOW_IF")
        if mac not in self.peers:
            raise OSError(-12393, "ESP_ERR_ESPNOW_NOT_FOUND")
        assert len(message) <= 250, "version 1 radios would not get it"
        for radio in self._radio.transmit(bytes(message)):
            if mac in (BROADCAST, radio.mac):
                radio.espnow.deliver(self._radio.mac, bytes(message))
        return True  # also for frames that a full buffer drops

    def deliver(self, mac, message):
        if self._queue is None:
            return
        used = sum(14 + len(queued) for _, queued in self._queue)
        if used + 14 + len(message) >= self._bytes or len(self._queue) == self._radio.queue_limit:
            self._radio.dropped += 1
        else:
            self._queue.append([mac, message])

    def recv(self, timeout_ms=300000):
        self._check()
        if not self._queue and timeout_ms:
            self._radio.board.sleep(timeout_ms)
        return self._queue.pop(0) if self._queue else (None, None)

    def readable(self):
        return self._queue


class Socket:
    def __init__(self, radio, family, kind):
        assert (family, kind) == (2, 2)
        if len(radio.sockets) == 4:
            raise OSError(errno.ENOMEM)
        radio.sockets.append(self)
        self._radio = radio
        self._options, self._queue = set(), []
        self._port, self._blocking = None, True

    def setsockopt(self, level, option, value):
        self._options.add(option)

    def setblocking(self, blocking):
        self._blocking = blocking

    def bind(self, address):
        assert address[0] == "0.0.0.0", "lwIP gives broadcasts only to this one"
        self._port = address[1]

    def sendto(self, data, address):
        if not self._radio.isconnected():
            raise OSError(errno.EHOSTUNREACH)
        assert "broadcast" in self._options
        if address[0] != str(self._radio.world.access_point.subnet.broadcast_address):
            return
        for radio in [*self._radio.transmit(bytes(data)), self._radio]:  # with an echo
            for other in radio.sockets if radio.isconnected() else ():
                if other._port == address[1] and len(other._queue) < 4:
                    other._queue.append(bytes(data))
                else:
                    radio.dropped += 1

    def recv(self, size):
        if not self._queue:
            assert not self._blocking, "this would block"
            raise OSError(errno.EAGAIN, "EAGAIN")
        return self._queue.pop(0)[:size]

    def close(self):
        self._radio.sockets.remove(self)

    def readable(self):
        return self._queue


def modules(board):
    radio = board.radio
    found = {
        "network": SimpleNamespace(STA_IF=0, WLAN=radio.wlan),
        "socket": SimpleNamespace(
            AF_INET=2,
            SOCK_DGRAM=2,
            SOL_SOCKET=1,
            SO_REUSEADDR="reuse",
            SO_BROADCAST="broadcast",
            getaddrinfo=lambda host, port, family: [(family, 2, 0, "", (host, port))],
            socket=lambda family, kind: Socket(radio, family, kind),
        ),
    }
    if board.platform == "esp32":
        found["espnow"] = SimpleNamespace(ESPNow=lambda: radio.espnow)
    return found
