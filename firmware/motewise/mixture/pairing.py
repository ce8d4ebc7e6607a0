"""Finds the cheapest pair under any cost, with two notes on each part and no table of costs.

A part notes its cheapest partner among those before it in the list, and new parts go at the end.
When that partner has gone, the cost stands as a lower bound until it is the lowest of all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Part:
    def __init__(self, weight: float, summary: Any) -> None:
        self.weight = weight
        self.summary = summary
        self.partner: Part | None = None
        self.partner_cost = float("-inf")


def next_pair(parts: list[Any], cost: Callable[[Any, Any], float]) -> tuple[Any, Any] | None:
    """One step: the cheapest pair, taken out of `parts`, or None while that is not yet known."""
    part = min(parts[1:], key=lambda each: each.partner_cost)
    partner = part.partner
    if partner in parts:
        parts.remove(part)
        parts.remove(partner)
        part.partner = partner.partner = None  # or chains of merged parts would stay in the heap
        return partner, part
    costs = [cost(earlier, part) for earlier in parts[: parts.index(part)]]
    part.partner_cost = min(costs)
    part.partner = parts[costs.index(part.partner_cost)]
    return None
