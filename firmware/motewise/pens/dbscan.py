"""DBSCAN on one zone and its halo, and the expansion check.

With the halo at hand, a peer knows exactly which of its own points are core. It cannot know that
of the halo, and **only core points join clusters**, so that is left to assembly (assembly.py).

`parents` is a union-find forest over the core rows, with NONE for the others. A root is the row
with the lowest id, and that id names the cluster. Border points are labelled last, each after its
nearest core point (of equally near ones, the lowest id), once the halo's core points are known.

Bounds: weights and min_points are under 2**29, and a sum stops at min_points.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator

from motewise.base.kernel import const, micropython, ptr32
from motewise.pens.assembly import entry
from motewise.pens.index import Index, leaves_near, within
from motewise.pens.space import Space
from motewise.pens.topics import words, zeros
from motewise.pens.zone import Zone

_NONE = const(0x7FFFFF)
_MIXED = const(0x800000)

# `job` is room for a leaf of rows, which `within` fills, and then what every kernel needs.
_DIMS = const(16)
_WIDTH = const(17)
_DEPTH = const(18)  # the level of our own rows
_MIN_POINTS = const(19)


@micropython.viper
def _root(parents: object, row: int) -> int:
    parent = ptr32(parents)
    while parent[row] != row:
        parent[row] = parent[parent[row]]
        row = parent[row]
    return row


@micropython.viper
def _find_cores(
    job: object,
    tree: object,
    starts: object,
    rows: object,
    near: object,
    levels: object,
    parents: object,
    first: int,
    end: int,
) -> int:
    hit = ptr32(job)
    start = ptr32(starts)
    row = ptr32(rows)
    nearby = ptr32(near)
    level = ptr32(levels)
    parent = ptr32(parents)
    width = hit[_WIDTH]
    for leaf in range(first, end):
        leaves = int(leaves_near(tree, leaf, near))
        for point in range(start[leaf], start[leaf + 1]):
            parent[point] = _NONE
            if level[point] != hit[_DEPTH]:
                continue
            lacking = hit[_MIN_POINTS]
            for visit in range(leaves):
                for found in range(int(within(tree, starts, rows, point, nearby[visit], job))):
                    if lacking > 0:
                        lacking -= row[hit[found] * width + width - 1]
                if lacking <= 0:
                    parent[point] = point
                    break
    return 0


@micropython.viper
def _link_cores(
    job: object,
    tree: object,
    starts: object,
    rows: object,
    near: object,
    bonds: object,
    parents: object,
    first: int,
    end: int,
) -> int:
    """Join each core row to those in its own and earlier leaves.

    A finished leaf's *bond* is a row of the one cluster in it, or NONE, or MIXED. Leaves of the
    row's own cluster are passed over, so dense data does not cost the square of its density.
    """
    hit = ptr32(job)
    start = ptr32(starts)
    row = ptr32(rows)
    nearby = ptr32(near)
    bond = ptr32(bonds)
    parent = ptr32(parents)
    width = hit[_WIDTH]
    for leaf in range(first, end):
        leaves = int(leaves_near(tree, leaf, near))
        bond[leaf] = _MIXED
        for point in range(start[leaf], start[leaf + 1]):
            if parent[point] == _NONE:
                continue
            ours = int(_root(parents, point))
            for visit in range(leaves):
                other = nearby[visit]
                if other > leaf or bond[other] == _NONE:
                    continue
                if bond[other] != _MIXED and int(_root(parents, bond[other])) == ours:
                    continue
                for found in range(int(within(tree, starts, rows, point, other, job))):
                    theirs = parent[hit[found]]
                    if theirs == _NONE:
                        continue
                    theirs = int(_root(parents, theirs))
                    if row[theirs * width + width - 2] < row[ours * width + width - 2]:
                        parent[ours] = theirs
                        ours = theirs
                    else:
                        parent[theirs] = ours
        shared = _NONE
        for point in range(start[leaf], start[leaf + 1]):
            if parent[point] != _NONE:
                ours = int(_root(parents, point))
                if shared == _NONE:
                    shared = ours
                elif shared != ours:
                    shared = _MIXED
        bond[leaf] = shared
    return 0


@micropython.viper
def _name_roots(job: object, rows: object, parents: object, labels: object, count: int) -> int:
    """Label each root with its id and point every core row at its root. Counts the roots."""
    width = ptr32(job)[_WIDTH]
    row = ptr32(rows)
    parent = ptr32(parents)
    label = ptr32(labels)
    roots = 0
    for point in range(count):
        label[point] = _NONE
        if parent[point] == point:
            label[point] = row[point * width + width - 2]
            roots += 1
        elif parent[point] != _NONE:
            parent[point] = int(_root(parents, point))
    return roots


@micropython.viper
def _touch(
    job: object,
    tree: object,
    starts: object,
    rows: object,
    near: object,
    levels: object,
    parents: object,
    edges: object,
    out: object,
    leaves: int,
    outsider: int,
) -> int:
    """List our clusters that reach a halo row, and NONE if a row that is not core does.

    `edges` keeps, for each of our rows, how many levels up its farthest such neighbour is.
    """
    hit = ptr32(job)
    nearby = ptr32(near)
    level = ptr32(levels)
    parent = ptr32(parents)
    edge = ptr32(edges)
    touched = ptr32(out)
    height = hit[_DEPTH] - level[outsider]
    count = 0
    for visit in range(leaves):
        for found in range(int(within(tree, starts, rows, outsider, nearby[visit], job))):
            point = hit[found]
            if level[point] != hit[_DEPTH]:
                continue
            if edge[point] < height:
                edge[point] = height
            touched[count] = parent[point]
            seen = 0
            while touched[seen] != parent[point]:
                seen += 1
            if seen == count:
                count += 1
    return count


@micropython.viper
def _label(
    job: object,
    tree: object,
    starts: object,
    rows: object,
    near: object,
    levels: object,
    bonds: object,
    parents: object,
    labels: object,
    first: int,
    end: int,
) -> int:
    hit = ptr32(job)
    start = ptr32(starts)
    row = ptr32(rows)
    nearby = ptr32(near)
    level = ptr32(levels)
    bond = ptr32(bonds)
    parent = ptr32(parents)
    label = ptr32(labels)
    width = hit[_WIDTH]
    for leaf in range(first, end):
        leaves = 0
        for point in range(start[leaf], start[leaf + 1]):
            if parent[point] != _NONE:
                label[point] = label[parent[point]]
                continue
            if level[point] != hit[_DEPTH]:
                continue
            if leaves == 0:
                leaves = int(leaves_near(tree, leaf, near))
            best_id = _NONE
            best = 0
            for visit in range(leaves):
                if bond[nearby[visit]] == _NONE:
                    continue
                for found in range(int(within(tree, starts, rows, point, nearby[visit], job))):
                    core = hit[found]
                    if parent[core] == _NONE:
                        continue
                    total = 0
                    for axis in range(hit[_DIMS]):
                        gap = row[point * width + axis] - row[core * width + axis]
                        total += gap * gap
                    core_id = row[core * width + width - 2]
                    if best_id == _NONE or total < best or (total == best and core_id < best_id):
                        best = total
                        best_id = core_id
                        label[point] = label[parent[core]]
    return 0


class Clustering:
    """Run `cluster`, send `sets` up, and run `finish` with the labels that come back.

    Then row i of `rows` has `labels[i]`. It is ours if `levels[i]` is the zone's depth, and core
    if `parents[i]` is not NONE.
    """

    def __init__(self, space: Space, zone: Zone, rows: array[int]) -> None:
        self.rows = rows
        self.sets = words()
        self.finished = 0  # clusters that nothing outside can add a core point to
        self._space = space
        self._zone = zone
        self._index = index = Index(space, rows)
        self.parents = zeros(index.count)
        self.labels = zeros(index.count)
        self._bonds = zeros(index.leaves)
        self._open: list[int] = []  # the row that each set's label is for
        job = zeros(_DIMS) + words(space.dims, space.width, zone.depth, space.min_points)
        self._shared = job, index.tree, index.starts, rows, zeros(index.leaves)

    def cluster(self) -> Iterator[None]:
        index = self._index
        width = self._space.width
        yield from index.build()
        self.levels = words()
        for first, end in index.steps(0, index.leaves):
            first = index.starts[first]
            end = index.starts[end]
            self.levels.extend(
                self._zone.levels(self.rows[first * width : end * width], end - first)
            )
            yield
        yield from self._sweep(_find_cores, self.levels, self.parents)
        yield from self._sweep(_link_cores, self._bonds, self.parents)
        self.finished = _name_roots(
            self._shared[0], self.rows, self.parents, self.labels, index.count
        )
        if self._zone.depth and index.count:
            yield from self._check_expansion()

    def finish(self, labels: array[int]) -> Iterator[None]:
        for row, label in zip(self._open, labels):
            if label != _NONE:
                self.labels[row] = label
                self.parents[row] = row  # a halo row has turned out to be core
                self._bonds[self._index.leaf_of(row)] = _MIXED
        yield from self._sweep(_label, self.levels, self._bonds, self.parents, self.labels)

    def _sweep(self, kernel: Callable[..., int], *arrays: array[int]) -> Iterator[None]:
        for step in self._index.steps(0, self._index.leaves):
            kernel(*(self._shared + arrays + step))
            yield

    def _check_expansion(self) -> Iterator[None]:
        index = self._index
        rows = self.rows
        levels = self.levels
        parents = self.parents
        depth = self._zone.depth
        width = self._space.width
        edges = zeros(index.count)
        touched = zeros(index.count + 1)
        arrays = self._shared + (levels, parents, edges, touched)
        coverage: dict[int, array[int]] = {}
        for leaf in range(index.leaves):
            leaves = leaves_near(index.tree, leaf, self._shared[-1])
            for row in range(index.starts[leaf], index.starts[leaf + 1]):
                if levels[row] == depth:
                    continue
                expandable = entry(rows[row * width + width - 2], levels[row], 0)
                for root in touched[: _touch(*(arrays + (leaves, row)))]:
                    if root == _NONE:
                        self._add_set(row, words(expandable))
                    elif root in coverage:
                        coverage[root].append(expandable)
                    else:
                        coverage[root] = words(expandable)
            yield
        for row in range(index.count):
            if edges[row] and parents[row] != _NONE:
                present = entry(rows[row * width + width - 2], depth - edges[row], 1)
                coverage[parents[row]].append(present)
        for root in sorted(coverage):
            self._add_set(root, coverage[root])
        self.finished -= len(coverage)

    def _add_set(self, row: int, entries: array[int]) -> None:
        self._open.append(row)
        self.sets.extend(words(self.labels[row], len(entries)) + entries)
