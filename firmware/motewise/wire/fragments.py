"""Long messages between numbered peers, cut into pieces that fit a frame. Short ones share a frame.

    0    2       4                      5       6
    to   source  topic, +128 if last    length  up to 203 bytes of the message

Fragments carry no sequence number: every hop keeps their order (post.py), and a pair of peers
has one route, so a message is whatever its source has sent since the last fragment marked last.
"""

from __future__ import annotations

from struct import pack

from motewise.base.kernel import const

FRAGMENT_HEADER = const(6)
ROOM = const(203)
TOPICS = const(128)
_LAST = const(128)


def cut(to: int, source: int, topic: int, message: bytes) -> list[bytes]:
    if len(message) <= ROOM:
        return [pack("<HHBB", to, source, topic | _LAST, len(message)) + message]
    more = pack("<HHBB", to, source, topic, ROOM)
    end = (len(message) - 1) // ROOM * ROOM
    pieces = [more + message[at : at + ROOM] for at in range(0, end, ROOM)]
    return pieces + cut(to, source, topic, message[end:])


def unbundle(data: bytes, at: int) -> list[bytes]:
    """The whole fragments that follow each other from an offset."""
    fragments = []
    while at + FRAGMENT_HEADER <= len(data):
        end = at + FRAGMENT_HEADER + data[at + 5]
        if end <= len(data):
            fragments.append(data[at:end])
        at = end
    return fragments


def destination(fragment: bytes) -> int:
    return fragment[0] | fragment[1] << 8


def topic_of(fragment: bytes) -> int:
    return fragment[4] & TOPICS - 1


class Joiner:
    """Puts messages together again. Fragments from different sources may be interleaved."""

    def __init__(self) -> None:
        self._begun: dict[int, list[bytes]] = {}

    def add(self, fragment: bytes) -> tuple[int, int, bytes] | None:
        """(source, topic, message) if this fragment ends one."""
        source = fragment[2] | fragment[3] << 8
        piece = fragment[FRAGMENT_HEADER:]
        if not fragment[4] & _LAST:
            self._begun.setdefault(source, []).append(piece)
            return None
        if source in self._begun:
            piece = b"".join(self._begun.pop(source) + [piece])
        return source, topic_of(fragment), piece
