"""What the parts of a peer share: its number, its messages, and the long work that they start."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator

from motewise.base.kernel import const
from motewise.pens.packing import pack, unpack
from motewise.pens.topics import TALLY, TOPIC_BITS, TOPIC_MASK
from motewise.wire.post import Post

_STAMPS = const(4)


class Mail:
    """Counts all messages but the polls that ask for those counts.

    Each is stamped, above its topic, with the number of the poll that will count it as sent. No
    earlier poll counts it as received, so a poll whose sums agree has missed none.
    """

    def __init__(self, post: Post) -> None:
        self.number = post.routes.number
        self.handlers: dict[int, Callable[..., None]] = {}  # each takes the source and the tables
        self.jobs: list[Iterator[None]] = []
        self.unsettled = 0  # sent, less received
        self.poll = 0  # the next that we shall answer
        self._early = 0
        self._post = post

    def send(
        self, to: int, topic: int, table: array[int], columns: int = 0, more: bytes = b""
    ) -> None:
        """`more` is further tables, packed."""
        if topic > TALLY:
            self.unsettled += 1
        self._post.send(to, self.poll % _STAMPS << TOPIC_BITS | topic, pack(table, columns) + more)

    def deliver(self, source: int, stamped: int, message: bytes) -> None:
        topic = stamped & TOPIC_MASK
        if topic > TALLY:
            if stamped >> TOPIC_BITS == (self.poll + 1) % _STAMPS:
                self._early += 1
            else:
                self.unsettled -= 1
        self.handlers[topic](source, *unpack(message))

    def tally(self) -> int:
        """Our answer to the present poll."""
        unsettled = self.unsettled
        self.unsettled -= self._early
        self._early = 0
        self.poll += 1
        return unsettled
