"""Numbers for the motes of a spanning tree, and routes between any two of them.

Sizes of subtrees flow up; then numbers flow down, depth first, so that each subtree has a range.
A mote's whole routing table is where each child's range ends: the rest lies towards its parent.
A mote that reports after the numbers have gone out gets none, and sits the run out.
"""

from __future__ import annotations

from array import array
from struct import pack, unpack

from motewise.base.kernel import const
from motewise.wire.post import Failure, Post

UNNUMBERED = const(-1)
_SIZE_BYTES = const(2)
_RANGE_BYTES = const(6)


class TreeRoutes:
    def __init__(self, post: Post, parent: bytes | None, most: int) -> None:
        post.routes = self
        self.number = UNNUMBERED
        self.size = 1  # of our subtree
        self.total = 0  # of the whole tree, once numbered
        self.children: list[bytes] = []
        self._post = post
        self._parent = parent
        self._most = most
        self._sizes = array("H")
        self._ends = array("H")
        self._reported = 0

    def report(self) -> None:
        """Tell the parent our subtree's size, if it has grown."""
        if self._parent and self.size > self._reported and not self.total:
            self._reported = self.size
            self._post.send_note(self._parent, pack("<H", self.size))

    def hand_out(self, first: int, count: int, total: int) -> None:
        """Take the first of `count` numbers and pass on the rest. The root calls this itself."""
        self.number = first
        self.total = total
        end = first + 1
        for child, size in zip(self.children, self._sizes):
            share = min(size, first + count - end)
            if share:
                self._post.send_note(child, pack("<HHH", end, share, total))
            end += share
            self._ends.append(end)

    def on_note(self, address: bytes, note: bytes) -> None:
        if self.total:
            return
        if address == self._parent:
            if len(note) == _RANGE_BYTES:
                self.hand_out(*unpack("<HHH", note))
        elif len(note) == _SIZE_BYTES:
            if address not in self.children:
                self.children.append(address)
                self._sizes.append(0)
            self._sizes[self.children.index(address)] = unpack("<H", note)[0]
            self.size = 1 + sum(self._sizes)
            if max(self.size, len(self.children)) > self._most:
                raise Failure("there are more than %d motes" % self._most)

    def next_hop(self, to: int) -> bytes:
        if to > self.number:
            child = 0
            for end in self._ends:
                if to < end:
                    return self.children[child]
                child += 1
        if not self._parent:
            raise Failure("there is no mote number %d" % to)
        return self._parent
