"""Networks: who can hear whom, and how well."""

import math
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree, shortest_path

from motewise_sim.errors import InputError, choice, expecting, number, refusal

TOPOLOGIES = ("complete", "ring", "line", "grid", "geometric", "small-world")
MAX_MOTES = 131_071  # the site's weight must stay below 2**30 quanta
MAX_COMPLETE = 3_000  # every frame reaches every mote, so time grows with the square
MEAN_DEGREE = 12
_SURE = 2048  # a link's chance of delivery is out of this

Link = tuple[Any, Any, float]  # sender, receiver, chance of delivery
Positions = Mapping[Any, Sequence[float]]


@dataclass(frozen=True)
class Network:
    """Motes 0 .. size - 1. `chances[sender, receiver]` is None when all hear all."""

    positions: NDArray[np.float64]
    chances: csr_array | None

    @property
    def size(self) -> int:
        return len(self.positions)

    def pairs(self) -> NDArray[np.int64]:
        """The motes that hear each other both ways, the lower first."""
        if self.chances is None:
            return np.column_stack(np.triu_indices(self.size, 1))
        first, second = _two_way(self.chances).nonzero()
        return np.column_stack([first, second])[first < second]

    def is_symmetric(self) -> bool:
        return self.chances is None or _two_way(self.chances).nnz == self.chances.nnz

    def hops_from(self, mote: int) -> NDArray[np.int64]:
        if self.chances is None:
            return (np.arange(self.size) != mote).astype(np.int64)
        hops = shortest_path(_two_way(self.chances), unweighted=True, indices=mote)
        return hops.astype(np.int64)

    def sleepers(self, share: float, seed: int) -> list[int]:
        """That share of the motes, such that the rest stay connected and reach each of them."""
        if not 0 <= number("battery", share) < 1:
            raise InputError(f"battery must be from 0 to below 1, not {share:g}")
        wanted = min(round(share * self.size), self.size - 1)
        if not wanted:
            return []
        spare = np.setdiff1d(np.arange(self.size), self._backbone())
        if wanted > len(spare):
            raise InputError(
                f"battery motes do not relay, and this network can spare about {len(spare)} of its "
                f"{self.size} motes, not {wanted}"
            )
        return sorted(np.random.default_rng([seed, 5]).permutation(spare)[:wanted].tolist())

    def _backbone(self) -> list[int]:
        """A small connected dominating set, grown greedily over the soundest links that do."""
        if self.chances is None:
            return [0]
        quality = csr_array(self.chances.multiply(self.chances.T))
        weakest = -minimum_spanning_tree(-quality).data.max()
        sound = csr_array(quality >= min(weakest, 0.5))
        around = [set(each.tolist()) for each in np.split(sound.indices, sound.indptr[1:-1])]
        first = max(range(self.size), key=lambda mote: len(around[mote]))
        unreached, backbone = set(range(self.size)) - {first}, []
        frontier = [(-self.size, first)]
        while unreached:
            _, mote = heappop(frontier)
            new = around[mote] & unreached
            if frontier and len(new) < -frontier[0][0]:  # its gain has shrunk since it was queued
                heappush(frontier, (-len(new), mote))
                continue
            backbone.append(mote)
            unreached -= new
            for other in sorted(new):
                heappush(frontier, (-len(around[other] & unreached), other))
        return backbone

    def tables(self) -> dict[str, "array[int]"]:
        """`spans` and `links`, as the engine's Air takes them."""
        if self.chances is None:
            spans = np.tile([0, self.size], self.size)
            links = np.arange(self.size) << 12 | _SURE
        else:
            spans = np.repeat(self.chances.indptr, 2)[1:-1]
            links = self.chances.indices << 12 | np.ceil(self.chances.data * _SURE).astype(int)
        return {"spans": to_words(spans), "links": to_words(links)}


def to_words(values: NDArray[Any]) -> "array[int]":
    return array("i", np.ascontiguousarray(values, np.int32).tobytes())


def check_size(size: int) -> None:
    if not 1 <= size <= MAX_MOTES:
        raise InputError(f"the number of motes must be from 1 to {MAX_MOTES:,}, not {size:,}")


def build(
    topology: str, size: int, seed: int = 0, positions: NDArray[np.float64] | None = None
) -> Network:
    """A connected network. `positions` shape a geometric one, and only draw the others."""
    check_size(size)
    choice("topology", topology, TOPOLOGIES)
    rng = np.random.default_rng([seed, 1])
    motes = np.arange(size)
    spots = _circle(size)
    if topology == "complete":
        if size > MAX_COMPLETE:
            raise InputError(
                f"a complete network takes at most {MAX_COMPLETE:,} motes, not {size:,}; "
                "try the geometric or small-world topology"
            )
        return Network(spots if positions is None else positions, None)
    if topology == "ring":
        pairs = np.column_stack([motes, (motes + 1) % size])
    elif topology == "line":
        pairs = np.column_stack([motes[:-1], motes[1:]])
        spots = np.column_stack([motes, np.zeros(size)])
    elif topology == "grid":
        width = math.isqrt(size - 1) + 1
        across, down = motes[:-1][motes[1:] % width > 0], motes[:-width]
        pairs = np.r_[np.c_[across, across + 1], np.c_[down, down + width]]
        spots = np.column_stack([motes % width, -(motes // width)]).astype(float)
    elif topology == "small-world":
        # Newman and Watts: a ring with two neighbours a side, and a shortcut for every fifth mote.
        rings = [np.c_[motes, (motes + step) % size] for step in (1, 2)]
        pairs = np.vstack([*rings, rng.integers(size, size=(size // 5, 2))])
    else:
        spots = rng.random((size, 2)) if positions is None else positions
        pairs = _in_range(spots)
    return Network(spots if positions is None else positions, _symmetric(pairs, size))


def _circle(size: int) -> NDArray[np.float64]:
    angles = 2 * np.pi * np.arange(size) / size
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _symmetric(pairs: NDArray[np.int64], size: int) -> csr_array:
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    senders, receivers = np.r_[pairs, pairs[:, ::-1]].T
    chances = coo_array((np.ones(len(senders)), (senders, receivers)), shape=(size, size)).tocsr()
    chances.data[:] = 1
    return chances


def _two_way(chances: csr_array) -> csr_array:
    return csr_array(chances.multiply(chances.T) > 0)


def _in_range(spots: NDArray[np.float64]) -> NDArray[np.int64]:
    """The closest pairs, for the mean degree; then each island's shortest link to another."""
    from scipy.spatial import KDTree

    size = len(spots)
    if size <= MEAN_DEGREE + 1:
        return np.column_stack(np.triu_indices(size, 1))
    gaps, others = KDTree(spots).query(spots, min(size, 3 * MEAN_DEGREE))
    reach = np.partition(gaps[:, 1:], size * MEAN_DEGREE - 1, axis=None)[size * MEAN_DEGREE - 1]
    near = gaps <= reach
    pairs = np.column_stack([near.nonzero()[0], others[near]])
    while True:
        islands, island_of = connected_components(_symmetric(pairs, size))
        if islands == 1:
            return pairs
        ashore = island_of == np.bincount(island_of).argmax()
        mainland, adrift = np.flatnonzero(ashore), np.flatnonzero(~ashore)
        gap, nearest = KDTree(spots[mainland]).query(spots[adrift])
        order = np.argsort(gap, kind="stable")
        bridges = order[np.unique(island_of[adrift][order], return_index=True)[1]]
        pairs = np.r_[pairs, np.c_[adrift[bridges], mainland[nearest[bridges]]]]


def _key(name: Any) -> str:
    """Mote 7, 7.0 and "07" are one mote, whichever file names it."""
    text = str(name).strip().casefold()
    try:
        return repr(float(text))
    except ValueError:
        return text


def _listed(names: Sequence[Any]) -> str:
    return ", ".join(map(str, names[:8])) + (", ..." if len(names) > 8 else "")


def _place(names: Sequence[Any], positions: Positions) -> NDArray[np.float64]:
    with expecting("positions", "a dict of mote: (x, y)", positions):
        known = {_key(name): spot for name, spot in positions.items()}
    if missing := [name for name in names if _key(name) not in known]:
        raise InputError(f"the positions leave out mote {_listed(missing)}")
    given, expected = (
        [known[_key(name)] for name in names],
        "numbers, such as x and y, for each mote",
    )
    with expecting("the positions", expected, given):
        spots = np.array(given, float)
    if spots.ndim != 2 or not spots.size or not (np.abs(spots) < 1e150).all():
        raise refusal("the positions", expected, given)
    return spots


def _triples(links: Iterable[Link]) -> Iterator[Link]:
    expected = "(sender, receiver, probability)"
    with expecting("links", f"a list of {expected}", links):
        remaining = iter(links)
    for link in remaining:
        if isinstance(link, str) or not isinstance(link, Sized) or len(link) != 3:
            raise refusal("each of links", expected, link)
        yield link


def connect(
    names: Sequence[Any],
    topology: str | None = None,
    links: Iterable[Link] | None = None,
    positions: Positions | None = None,
    seed: int = 0,
) -> tuple[Network, list[int]]:
    """The named motes' network, and which of them are in it: one with no two-way link is not."""
    check_size(len(names))
    if links is None:
        spots = None if positions is None else _place(names, positions)
        return build("geometric" if topology is None else topology, len(names), seed, spots), list(
            range(len(names))
        )
    if topology is not None:
        raise InputError("give links or a topology, not both")

    index_of = {_key(name): index for index, name in enumerate(names)}
    known: dict[tuple[int, int], float] = {}
    for sender, receiver, chance in _triples(links):
        if not 0 <= number(f"the probability from {sender} to {receiver}", chance) <= 1:
            raise InputError(
                f"the link from {sender} to {receiver} has probability {chance}; it must be 0 to 1"
            )
        ends = index_of.get(_key(sender), -1), index_of.get(_key(receiver), -1)
        if chance and min(ends) >= 0 and ends[0] != ends[1]:
            known[ends] = chance
    senders, receivers = np.array(list(known), np.int64).reshape(-1, 2).T
    shape = len(names), len(names)
    chances = coo_array((list(known.values()), (senders, receivers)), shape=shape).tocsr()
    kept = np.flatnonzero(_two_way(chances).sum(axis=1)).tolist() if len(names) > 1 else [0]
    if not kept:
        raise InputError(
            f"no two of the motes ({_listed(names)}) have links both ways; "
            "each link is one way: sender, receiver, probability"
        )
    chances = chances[kept][:, kept]
    chances.sort_indices()
    names = [names[index] for index in kept]
    groups, group_of = connected_components(_two_way(chances))
    if groups > 1:
        apart = np.flatnonzero(group_of != np.bincount(group_of).argmax())
        raise InputError(
            f"the links split the motes into {groups} groups: "
            f"{_listed([names[index] for index in apart])} cannot reach the rest"
        )
    spots = _circle(len(kept)) if positions is None else _place(names, positions)
    return Network(spots, chances), kept
