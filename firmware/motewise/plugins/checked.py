"""The user's objects, behind checks of all that they return or raise.

A simulation stops at the first fault. A board has alarms to raise, so it logs the fault and goes
on without that answer: a summary that could not be made is None, and so is any that it is part of.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from motewise.base.config import Config
from motewise.mixture.pairing import Part
from motewise.mixture.rule import Component
from motewise.mixture.trailer import MAX_PACKED

_LAST_RESORT = float("inf")


class PluginError(ValueError):
    pass


class Checked:
    """`complain` takes a fault's text; without it, faults are raised."""

    def __init__(
        self, role: str, theirs: Any, config: Config, complain: Callable[[str], object] | None
    ) -> None:
        self.theirs = theirs
        self._role = role
        self._complain = None
        if isinstance(theirs, type):
            raise PluginError("%s is a class: give an instance, not its class" % role)
        if hasattr(theirs, "configure"):
            features = [dict(feature) for feature in config.features]
            self.consult("configure", theirs.configure, features)
        self._complain = complain

    def insist_on(self, has_it: bool, method: str) -> None:
        if not has_it:
            raise PluginError("%s needs a method %s" % (self._role, method))

    def consult(self, name: str, method: Callable[..., Any], *given: Any) -> Any:
        """What the method returns, or `self` if it raises."""
        try:
            return method(*given)
        except MemoryError:
            raise
        except Exception as error:
            self._fault("%s raised %s: %s" % (name, type(error).__name__, error))
            return self

    def object_to(self, name: str, expected: str, answer: Any) -> None:
        if answer is not self:
            self._fault(
                "%s returns must be %s, not %.60s" % (name, expected, repr(answer)), "what "
            )

    def _fault(self, text: str, opening: str = "") -> None:
        text = "%s%s's %s" % (opening, self._role, text)
        if not self._complain:
            raise PluginError(text)
        self._complain(text[:200])

    def their_cost(self, a: Part, b: Part) -> float | None:
        answer = self.consult("cost", self.theirs.cost, a, b)
        numbers = [answer] if isinstance(answer, float) else _numbers(answer)
        if len(numbers) == 1 and numbers[0] <= _LAST_RESORT:  # which NaN is not
            return numbers[0]
        self.object_to("cost", "a number", answer)
        return None


class CheckedRule(Checked):
    def check_methods(self) -> None:
        self.insist_on(hasattr(self.theirs, "cost"), "cost(a, b)")

    def cost(self, a: Component, b: Component) -> float:
        cost = self.their_cost(a, b)
        return sum([abs(x - y) for x, y in zip(a.mean, b.mean)]) if cost is None else cost

    def merge(self, a: Component, b: Component) -> Any:
        """None keeps the pair's moments."""
        if not hasattr(self.theirs, "merge"):
            return None
        answer, dims = self.consult("merge", self.theirs.merge, a, b), len(a.mean)
        if isinstance(answer, (tuple, list)) and len(answer) == 2:
            mean = _numbers(answer[0])
            cells = [0.0] * dims * dims if answer[1] is None else _numbers(answer[1])
            is_finite = all(x - x == 0 for x in mean + cells)
            if len(mean) == dims and len(cells) == dims * dims and is_finite:
                return mean, [cells[at : at + dims] for at in range(0, len(cells), dims)]
        expected = "a mean of %d and a covariance of %d by %d, or None for that"
        self.object_to("merge", expected % (dims, dims, dims), answer)
        return None


class CheckedSummary(Checked):
    def check_methods(self) -> None:
        self.insist_on(hasattr(self.theirs, "summarise"), "summarise(reading)")
        self.insist_on(hasattr(self.theirs, "merge"), "merge(a, b)")
        self.insist_on(hasattr(self.theirs, "cost"), "cost(a, b)")
        self.insist_on(hasattr(self.theirs, "pack"), "pack(summary)")
        self.insist_on(hasattr(self.theirs, "unpack"), "unpack(data)")

    def of_reading(self, reading: list[float]) -> Any:
        return self._summary_by("summarise", self.theirs.summarise, reading)

    def of_pair(self, a: Part, b: Part) -> Any:
        if a.summary is None or b.summary is None:
            return None
        return self._summary_by("merge", self.theirs.merge, a, b)

    def of_packing(self, data: bytes) -> Any:
        return self._summary_by("unpack", self.theirs.unpack, data) if data else None

    def _summary_by(self, name: str, method: Callable[..., Any], *given: Any) -> Any:
        answer = self.consult(name, method, *given)
        if answer is not None and answer is not self:
            return answer
        self.object_to(name, "a summary", answer)
        return None

    def cost(self, a: Part, b: Part) -> float:
        """Lost summaries join each other first and the rest last, so they spoil few."""
        if a.summary is None or b.summary is None:
            return -_LAST_RESORT if a.summary is b.summary else _LAST_RESORT
        cost = self.their_cost(a, b)
        return _LAST_RESORT if cost is None else cost

    def packing_of(self, summary: Any) -> bytes:
        if summary is None:
            return b""
        answer = self.consult("pack", self.theirs.pack, summary)
        if not isinstance(answer, (bytes, bytearray)):
            self.object_to("pack", "bytes", answer)
        elif not 0 < len(answer) <= MAX_PACKED:
            self.object_to("pack", "1 to %d bytes" % MAX_PACKED, len(answer))
        else:
            return bytes(answer)
        return b""


def _numbers(value: Any) -> list[float]:
    """Those of a number, or of lists or arrays of them. Anything else counts as NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [number for each in value for number in _numbers(each)]
    try:
        return [float("nan" if isinstance(value, (str, bytes)) else value)]
    except (TypeError, OverflowError):
        return [float("nan")]
