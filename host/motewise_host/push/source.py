"""The host as the attached motes' neighbour: it advertises the stream, serves it, takes reports."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from motewise.device.update import messages
from motewise.wire import kinds
from motewise_host.push.campaign import Campaign

# In rounds
BEAT = 10
BATCH = 2  # orders are gathered for so long, as each batch costs every mote a write
BY_RADIO = 30  # and as many tenths of a second, before a mote that is not heard gets its own cable


@dataclass
class Peer:
    mote: bytes
    relays: bool
    say: Callable[[str], None]
    is_used: bool = False
    held: int = 0
    asked_at: float = 0
    told_at: float = 0
    told: tuple[int, int] = (0, 0)


class Source:
    """It uses as few cables as it can, since a mote proves its radio only by being heard on it."""

    def __init__(self, campaign: Campaign, peers: list[Peer], now: float) -> None:
        self.peers = peers
        self.is_ending = False
        self._campaign, self._stream = campaign, campaign.stream
        self._beat_at = self._published_at = self._widened_at = now
        self._round_s = min(campaign.round_s, 1)  # the motes' own may be shorter than the goal's
        for peer in peers:
            peer.is_used = peer is peers[0] or not peer.relays

    def tick(self, now: float) -> None:
        if self.is_ending:
            self._stream.finish()
        else:
            self._lead(now)
        stream = self._stream
        for peer in self.peers:
            is_idle = now > max(peer.told_at, peer.asked_at) + self._round_s
            if peer.is_used and (is_idle or peer.told != (stream.beat, stream.chunks)):
                peer.told_at, peer.told = now, (stream.beat, stream.chunks)
                fields = kinds.PUSH, stream.name, stream.beat, 0, stream.chunks, b""
                peer.say(messages.to_cable(struct.pack(messages.PUSH_FORMAT, *fields)))

    def _lead(self, now: float) -> None:
        campaign, stream = self._campaign, self._stream
        campaign.tick(now, all(now > peer.asked_at + self._round_s for peer in self.peers))
        has_news = stream.end > stream.chunks * messages.CHUNK_BYTES
        if has_news and now > self._published_at + BATCH * campaign.round_s:
            self._published_at = now
            stream.publish()
        if now > self._beat_at + max(BEAT * self._round_s, 1):
            self._beat_at = now
            stream.pulse()
        if now > self._widened_at + BY_RADIO * (campaign.round_s + 0.1):
            self._widened_at = now
            for peer in self.peers:
                peer.is_used |= not campaign.tracks[peer.mote].report

    def hear(self, peer: Peer, text: str, now: float) -> None:
        stream = self._stream
        message = messages.from_cable(text.encode())
        if message[:5] == bytes([kinds.WANT]) + stream.name[4:] and len(message) == 9:
            first, missing = struct.unpack(messages.WANT_FORMAT, message)[2:]
            number = first + (missing & -missing).bit_length() - 1
            if missing and number < stream.chunks:
                self._note_request(peer, number, now)
                head = struct.pack(messages.WANT_FORMAT[:-1], kinds.CHUNK, stream.name[4:], number)
                peer.say(messages.to_cable(head + stream.chunk(number)))
        elif message[:1] == bytes([kinds.REPORTS]):
            receipt = bytes([kinds.REPORTS_RECEIPT]) + messages.checksum(message) + b"\x01"
            peer.say(messages.to_cable(receipt))
            rest = message[1:]
            while rest:
                self._campaign.hear(rest[1 : 1 + rest[0]], now)
                rest = rest[1 + rest[0] :]

    def _note_request(self, peer: Peer, number: int, now: float) -> None:
        peer.asked_at = now
        if number > peer.held + messages.PAGE_CHUNKS:
            peer.held = number
            self._campaign.note_progress(peer.mote, number, now)
