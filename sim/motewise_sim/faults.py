"""What goes wrong in a simulated network, and when."""

import difflib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from motewise_sim.engine.air import CERTAIN
from motewise_sim.errors import InputError, InputTypeError, flag, number
from motewise_sim.topology import Network

_LIMITS = {"burst": 16.0, "drift": 0.05, "queue": 1000}


@dataclass(frozen=True)
class Faults:
    loss: float = 0  # share of frames that a hearer misses
    burst: float = 0  # if set, loss comes in deaf spells of this many seconds on average
    duplicate: float = 0  # share of frames heard again, up to 5 rounds later
    delay: float = 0  # share of frames held up, by up to 5 rounds
    queue: int = 4  # frames that a mote can take in between two turns of its loop, 20 ms apart
    collisions: bool = False  # of frames that overlap at a hearer, only the first arrives
    crash: float = 0  # share of motes that die during the run, the sink among them
    reboot: float = 0  # share that restart, half of them erased and half from a checkpoint
    late: float = 0  # share that are first switched on after the epoch has begun
    partition: bool = False  # the network is cut in two for a while
    drift: float = 0  # the most that a clock is fast or slow, as a share
    wrap: bool = False  # every mote's ticks wrap 5 s into the run

    def __post_init__(self) -> None:
        for field in fields(self):
            value, most = getattr(self, field.name), _LIMITS.get(field.name, 1)
            least = 1 if field.name == "queue" else 0
            if field.type is bool:
                flag(field.name, value)
            elif not least <= number(field.name, value) <= most:
                raise InputError(f"{field.name} must be from {least} to {most:g}, not {value:g}")
        if self.crash == 1 or self.late == 1:
            raise InputError("crash and late must be below 1, or no mote is left")

    @classmethod
    def among(cls, keywords: Mapping[str, Any], function: Callable[..., object]) -> "Faults":
        """From the keywords that a function has left over."""
        names = [field.name for field in fields(cls)]
        for word in sorted(keywords.keys() - names):
            close = difflib.get_close_matches(
                word, [*names, *inspect.signature(function).parameters]
            )
            hint = f"; did you mean {close[0]}?" if close else ""
            raise InputTypeError(f"{function.__name__} takes no keyword {word!r}{hint}")
        return cls(**keywords)

    def radio(self, start_ms: int = 0, seal: bool = False) -> dict[str, Any]:
        """The engine's settings, which are whole numbers."""
        chances = {
            name: round(getattr(self, name) * CERTAIN) for name in ("loss", "duplicate", "delay")
        }
        return {
            **chances,
            "burst_ms": round(self.burst * 1000),
            "queue": int(self.queue),
            "collisions": int(bool(self.collisions)),
            "drift_ppm": round(self.drift * 1e6),
            "wrap_ms": start_ms + 5000 if self.wrap else None,
            "seal": seal,
        }

    def schedule(
        self, network: Network, sink: int, span_ms: int, round_ms: int, seed: int
    ) -> tuple[list[int], list[tuple[int, str, list[int]]]]:
        """The motes that are down at first, and what befalls which motes within `span_ms`."""
        rng = np.random.default_rng([seed, 2])
        size = network.size
        others = [mote for mote in rng.permutation(size).tolist() if mote != sink]
        victims = [sink, *others]  # the sink goes first: it is the hardest to do without

        def share(of: float, most: int) -> int:
            return min(max(round(of * size), 1 if of else 0), most)

        def moment() -> int:
            # Not before the epoch has left the sink, or there would be no run to speak of.
            return int(rng.uniform(min(6 * round_ms, span_ms), span_ms))

        crashes = share(self.crash, size - 1)
        reboots = share(self.reboot, size - crashes)
        late = others[::-1][: share(self.late, size - max(crashes + reboots, 1))]
        events = [(moment(), "crash", [mote]) for mote in victims[:crashes]]
        for mote in victims[crashes : crashes + reboots]:
            down = moment()
            up = down + int(rng.uniform(0.1, 5) * round_ms)
            events += [(down, "crash", [mote]), (up, str(rng.choice(["boot", "restore"])), [mote])]
        events += [(moment(), "boot", [mote]) for mote in late]
        if self.partition:
            half = np.argsort(network.positions[:, 0], kind="stable")[: size // 2].tolist()
            cut = moment()
            events += [
                (cut, "split", half),
                (cut + int(rng.uniform(20, 300) * round_ms), "heal", half),
            ]
        return late, sorted(events)
