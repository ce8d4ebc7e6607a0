"""What PENS is measured against: one site that collects every point and returns its label."""

from array import array

import numpy as np
from numpy.typing import NDArray

from motewise.pens.packing import pack
from motewise.wire.fragments import FRAGMENT_HEADER, ROOM
from motewise.wire.frames import OVERHEAD
from motewise.wire.post import ACK_BYTES, DATA_HEADER, WINDOW


def on_air(size: int) -> int:
    """The bytes of one message over one hop that loses nothing, framed and acknowledged."""
    frames = max(1, -(-size // ROOM))
    acks = -(-frames // WINDOW)
    headers = OVERHEAD + DATA_HEADER + FRAGMENT_HEADER
    return size + frames * headers + acks * (OVERHEAD + ACK_BYTES)


def central_load(rows: NDArray[np.int32], labels: NDArray[np.int64], peers: int) -> dict[str, int]:
    """Peer 0's load as that site, with the core's `rows` dealt out and packed as in the run.

    The site has it easy: the rows need no ids, and no frame is lost.
    """
    sizes = []
    for peer in range(1, peers):
        share = slice(peer * len(rows) // peers, (peer + 1) * len(rows) // peers)
        if share.start < share.stop:
            sizes += [_packed(np.delete(rows[share], -2, 1)), _packed(labels[share, None] + 1)]
    return {"points": len(rows), "messages": len(sizes), "bytes": sum(map(on_air, sizes))}


def _packed(table: NDArray[np.integer]) -> int:
    return len(pack(array("i", table.astype(np.int32).tobytes()), table.shape[1]))
