"""What a run of PENS found, and what it cost."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class PeerZone:
    peer: int
    code: str
    low: NDArray[np.float64]  # the corners, in the table's units
    high: NDArray[np.float64]
    neighbours: list[int]
    points: int  # distinct points in the zone
    halo: int  # ... and within eps outside it
    frames: int  # sent by this peer, for itself and for others
    messages: int  # sent and received
    bytes: int  # on the air, to it and from it


@dataclass(frozen=True)
class AssemblyMessage:
    sender: int
    arbiter: int
    level: int  # of the arbiter's cut; 0 halves the whole space
    size: int  # bytes, before framing


@dataclass(frozen=True)
class PensResult:
    """`messages`, `frames` and `bytes` are by phase; the last two count all that was on the air."""

    labels: NDArray[np.int64] = field(repr=False)  # from 0, by first core row; -1 for noise
    core: NDArray[np.bool_] = field(repr=False)
    peers: int
    messages: dict[str, int]
    frames: dict[str, int]
    bytes: dict[str, int]
    central: dict[str, int]  # the points, messages and bytes of one site that collected all
    zones: list[PeerZone] = field(repr=False)
    assembly: list[AssemblyMessage] = field(repr=False)

    @property
    def clusters(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    @property
    def noise(self) -> int:
        return int((self.labels < 0).sum())

    @property
    def max_assembly_received(self) -> int:
        arbiters = np.array([message.arbiter for message in self.assembly], int)
        return int(np.bincount(arbiters).max(initial=0))

    @property
    def load(self) -> dict[str, float]:
        points = [zone.points for zone in self.zones]
        return {
            "mean_points": round(sum(points) / len(points), 2),
            "max_points": max(points),
            "max_held": max(zone.points + zone.halo for zone in self.zones),
            "max_frames_sent": max(zone.frames for zone in self.zones),
            "max_messages": max(zone.messages for zone in self.zones),
            "max_bytes": max(zone.bytes for zone in self.zones),
        }

    def summary(self) -> dict[str, Any]:
        names = "clusters noise peers messages bytes frames max_assembly_received load central"
        return {name: getattr(self, name) for name in names.split()}

    def traffic(self) -> list[list[str]]:
        """Rows of phase, messages, frames and bytes, and then of their sums, for a table."""
        columns = self.messages, self.frames, self.bytes
        rows = [[phase, *(f"{column[phase]:,}" for column in columns)] for phase in self.messages]
        return [*rows, ["all", *(f"{sum(column.values()):,}" for column in columns)]]

    def busiest(self) -> list[list[str]]:
        """Rows of a measure, the most of it at any peer, and the central site's, for a table."""
        load, central = self.load, self.central
        return [
            ["Points held", f"{load['max_held']:,}", f"{central['points']:,}"],
            ["Messages in and out", f"{load['max_messages']:,}", f"{central['messages']:,}"],
            ["Bytes in and out", f"{load['max_bytes']:,}", f"{central['bytes']:,}"],
        ]
