"""Long messages between numbered peers, cut into pieces that fit a frame.

    0    2       4                      5
    to   source  topic, +128 if last    up to 204 bytes of the message

Fragments carry no sequence number: every hop keeps their order (post.py), and a pair of peers
has one route, so a message is whatever its source has sent since the last fragment marked last.
"""

from struct import pack

from motewise.kernel import const

FRAGMENT_HEADER = const(5)
ROOM = const(204)
TOPIC_MASK = const(127)
_LAST = const(128)


def cut(to: int, source: int, topic: int, message: bytes) -> "list[bytes]":
    last = pack("<HHB", to, source, topic | _LAST)
    if len(message) <= ROOM:
        return [last + message]
    more = pack("<HHB", to, source, topic)
    end = (len(message) - 1) // ROOM * ROOM
    return [more + message[at : at + ROOM] for at in range(0, end, ROOM)] + [last + message[end:]]


def destination(fragment: bytes) -> int:
    return fragment[0] | fragment[1] << 8


class Joiner:
    """Puts messages together again. Fragments from different sources may be interleaved."""

    def __init__(self) -> None:
        self._begun: "dict[int, list[bytes]]" = {}

    def add(self, fragment: bytes) -> "tuple[int, int, bytes] | None":
        """(source, topic, message) if this fragment ends one."""
        source = fragment[2] | fragment[3] << 8
        piece = fragment[FRAGMENT_HEADER:]
        if not fragment[4] & _LAST:
            self._begun.setdefault(source, []).append(piece)
            return None
        if source in self._begun:
            piece = b"".join(self._begun.pop(source) + [piece])
        return source, fragment[4] & TOPIC_MASK, piece
