"""What peers say to each other. A message is a topic and some tables of words (packing.py).

Semicolons part the tables below. A *box* is its lowest and its highest corner; *rows* are points
(space.py); `level` says that the cuts above it have been seen to already.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable

from motewise.base.kernel import const

TOPIC_BITS = const(5)
TOPIC_MASK = const(31)

# polls.py
POLL = const(1)  # stage, members, the poll's number
TALLY = const(2)  # how far the messages sent and received differ, whether more were received
# overlay.py
WELCOME = const(3)  # cuts; neighbours; own rows; halo rows
JOIN = const(4)  # point, joiner, (level, peer) for each hop so far
OFFER = const(5)  # the sender's load, whether it is being sent back, then as JOIN
SPLIT = const(6)  # level, box before, its peer, joiner, their depth, axis, position
PUBLISH = const(7)  # rows
COPIES = const(8)  # level; rows
# boundaries.py
QUERY = const(9)  # level, box, asker
HALO = const(10)  # rows
# assembly.py
SETS = const(11)  # side, clusters finished, points; expansion sets; their entries
LABELS = const(12)  # clusters, points; a label for each set that was sent up
# leaving.py
SEEK = const(13)  # leaver, the sender's depth
MERGE = const(14)  # leaver; neighbours; own rows; halo rows
VACANT = const(15)  # leaver, mover, the merged zone as a neighbour entry
MOVED = const(16)  # the same
# fleet.py
ASK = const(17)  # rows
TOLD = const(18)  # (label, weight) for each row asked about

length: Callable[..., int] = len  # for kernels, whose arrays viper wants typed `object`


def words(*values: int) -> array[int]:
    return array("i", values)


def zeros(count: int) -> array[int]:
    return array("i", bytes(4 * count))
