"""MicroPython's `select.poll`, which waits on objects and not on file descriptors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from motewise.base.kernel import const

READABLE = const(1)


class Poller(Protocol):
    def register(self, stream: object, events: int, /) -> None: ...
    def unregister(self, stream: object, /) -> None: ...
    def ipoll(self, timeout_ms: int, /) -> Iterable[tuple[object, int]]: ...
