"""UDP broadcast on the subnet of a Wi-Fi access point."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import network

from motewise.base.kernel import const
from motewise.device.links.link import START_MS
from motewise.device.links.loopback import LoopbackLink

_JOIN_MS = const(START_MS - 2000)


class UdpLink(LoopbackLink):
    def open(self) -> Iterator[int]:
        self._wifi = wifi = network.WLAN(network.STA_IF)
        yield 0
        wifi.active(True)
        wifi.config(pm=wifi.PM_NONE)  # a dozing radio misses broadcasts
        wifi.connect(self.settings["ssid"], self.settings["password"])
        for _ in range(_JOIN_MS // 100):
            yield 100
            if wifi.isconnected():
                break
        else:
            raise OSError("cannot join %s (status %d)" % (self.settings["ssid"], wifi.status()))
        self._lease = wifi.ifconfig()[:2]
        octets = zip(*[map(int, dotted.split(".")) for dotted in self._lease])
        self.listen("0.0.0.0", ".".join(str(ours | 255 - mask) for ours, mask in octets))

    def close(self) -> None:
        super().close()
        wifi = network.WLAN(network.STA_IF)
        wifi.active(False)
        if sys.platform == "rp2":
            wifi.deinit()  # only this powers the radio chip down

    def check(self) -> None:
        if not self._wifi.isconnected():
            raise OSError("the access point is gone")
        if self._wifi.ifconfig()[:2] != self._lease:
            raise OSError("the address has changed")
