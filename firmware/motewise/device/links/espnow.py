"""ESP-NOW. Every frame is a broadcast, so there is one peer however many neighbours there are."""

from __future__ import annotations

from collections.abc import Iterator

import network
from espnow import ESPNow

from motewise.base.kernel import const
from motewise.base.overlay import seldom
from motewise.device.links.link import Link

_EVERYONE = b"\xff\xff\xff\xff\xff\xff"
# Eight full frames. With 24 motes in range it drops up to 2.4% of frames; with four, 9%.
_BUFFER_BYTES = const(2112)


class EspNowLink(Link):
    """With `shared`, a UDP link on the same board runs the Wi-Fi, on its access point's channel."""

    @seldom
    def open(self) -> Iterator[int]:
        self._wifi = wifi = network.WLAN(network.STA_IF)
        if self.settings["shared"]:
            while not wifi.isconnected():
                yield 500
        else:
            yield 0
            wifi.active(True)
            wifi.config(channel=self.settings["channel"])
            wifi.config(pm=wifi.PM_NONE)
        self.check()
        self.stream = radio = ESPNow()
        # The buffer is given back only now, so that there is sure to be room for the next.
        radio.active(False)
        radio.config(rxbuf=_BUFFER_BYTES)  # counts only before active()
        radio.active(True)
        radio.add_peer(_EVERYONE)

    def close(self) -> None:
        if not self.settings["shared"]:
            network.WLAN(network.STA_IF).active(False)

    def check(self) -> None:
        channel = self._wifi.config("channel")
        if channel != self.settings["channel"]:
            raise OSError("the radio is on channel %d" % channel)

    def read(self) -> bytes | None:
        return self.stream.recv(0)[1]

    def write(self, frame: bytes) -> None:
        # Waiting for it to leave keeps the driver's queue empty; a full one blocks for 2 s.
        self.stream.send(_EVERYONE, frame)
