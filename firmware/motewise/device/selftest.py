"""The board's side of `motewise selftest`. A boot runs it in place of the mote, if asked to.

    board: ready    host: #send    board: sent    host: #end    board: frames, kernels

The mote is never stepped and nothing is written, so the board's state stays as it was.
"""

from __future__ import annotations

import sys
from time import sleep_ms, ticks_add, ticks_diff, ticks_ms  # type: ignore[attr-defined]

from motewise.base.kernel import const
from motewise.checksum import checksum
from motewise.device.console import cause_of, say
from motewise.device.host import Host
from motewise.device.links.link import START_MS
from motewise.device.node import Node
from motewise.wire.frames import EVERYONE, MAX_MESSAGE, sender_id
from motewise.wire.kinds import PROBE

_PROBES = const(20)
_PROBE_PACE_MS = const(150)
_HOST_PATIENCE_MS = const(300000)


def selftest(node: Node) -> None:
    node.watchdog.stop()
    try:
        _exchange_frames(node)
        say("selftest", step="kernels", checksum=checksum(node.mote.config.mode == "pens"))
    except Exception as error:
        say("error", where="selftest", cause=cause_of(error))
    raise KeyboardInterrupt  # so that a board whose host has gone resets itself


def _exchange_frames(node: Node) -> None:
    links, station = node.links, node.mote.station
    bench = Node(node.mote, node.watchdog, 0)  # with no tasks but the links'
    for link in links:
        bench.start(link.keep(_HOST_PATIENCE_MS))
    began = ticks_ms()
    while [link for link in links if not link.up] and ticks_diff(ticks_ms(), began) < START_MS:
        bench.run_task()
        sleep_ms(10)
    say("selftest", step="ready")

    host = Host(node.poller)
    probes: dict[str, dict[str, int]] = {link.name: {} for link in links}  # counts, by sender
    refused: dict[str, str] = {}
    to_send, due = 0, began
    while ticks_diff(ticks_ms(), began) < _HOST_PATIENCE_MS:
        command = (host.read() or [""])[0]
        if command == "end":
            break
        if command == "send":
            to_send = _PROBES + 1  # the last turn only lets the last probe arrive
        if to_send and ticks_diff(due, ticks_ms()) <= 0 and not [x for x in links if x.busy()]:
            to_send, due = to_send - 1, ticks_add(ticks_ms(), _PROBE_PACE_MS)
            if to_send:
                for link in links:
                    link.send(station.framer.wrap(EVERYONE, bytes((PROBE,)) * MAX_MESSAGE))
            else:
                say("selftest", step="sent")
        for link in links:
            while frame := link.receive(station.address):
                name, message = sender_id(frame).hex(), station.framer.unwrap(frame)
                if not message:
                    refused[name] = station.framer.refusal
                elif message[0] == PROBE:
                    probes[link.name][name] = probes[link.name].get(name, 0) + 1
        sleep_ms(2)
    say("selftest", step="frames", sent=_PROBES, probes=probes, refused=refused, spare=_spare())
    for link in links:
        link.stop()


def _spare() -> int | None:
    """What an ESP32 has left outside MicroPython's heap. Wi-Fi takes its buffers from that."""
    if sys.platform != "esp32":
        return None
    import esp32

    return sum([region[1] for region in esp32.idf_heap_info(esp32.HEAP_DATA)])
