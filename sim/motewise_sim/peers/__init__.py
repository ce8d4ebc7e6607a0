"""`pens`: DBSCAN by simulated peers, each running the core's PENS."""

from motewise_sim.peers.result import PensResult
from motewise_sim.peers.running import pens

__all__ = ["PensResult", "pens"]
