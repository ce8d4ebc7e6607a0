"""What the parts of a peer share: its number, its messages, and the long work that they start."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator

from motewise.pens.topics import TALLY
from motewise.wire.post import Post


class Mail:
    """`sent` and `received` count all messages but the polls that ask for those counts."""

    def __init__(self, post: Post) -> None:
        self.number = post.routes.number
        self.handlers: dict[int, Callable[[int, array[int]], None]] = {}
        self.jobs: list[Iterator[None]] = []
        self.sent = self.received = 0
        self._post = post

    def send(self, to: int, topic: int, message: array[int]) -> None:
        if topic > TALLY:
            self.sent += 1
        self._post.send(to, topic, bytes(message))

    def deliver(self, source: int, topic: int, message: bytes) -> None:
        if topic > TALLY:
            self.received += 1
        self.handlers[topic](source, array("i", message))
