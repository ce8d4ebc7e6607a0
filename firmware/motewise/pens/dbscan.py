"""DBSCAN on one zone and its halo, and the expansion check.

With the halo at hand, a peer knows exactly which of its own points are core. It cannot know that
of the halo, and **only core points join clusters**, so that is left to assembly (assembly.py).

`parents` is a union-find forest over the core rows, with NONE for the others. A root is the row
with the lowest id, and that id names the cluster. Border points are labelled last, each after its
nearest core point (of equally near ones, the lowest id), once the halo's core points are known.

A kernel that takes a `point` looks in the leaves that `visit` has listed for that row's leaf.

Bounds: weights and min_points are under 2**29, and a sum stops at min_points.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator

from motewise.base.kernel import const, micropython, routine
from motewise.base.kernel import word_pointer as ptr32
from motewise.pens.assembly import entry, root_of
from motewise.pens.index import BONDS, DEPTH, HITS, NEAR, NEAR_COUNT, STARTS, Index, visit, within
from motewise.pens.space import DIMS, ID, MIN_POINTS, NONE, WEIGHT, WIDTH, Space
from motewise.pens.topics import words, zeros
from motewise.pens.zone import Zone

_MIXED = const(NONE + 1)


@micropython.viper
def _is_core(tree: object, rows: object, point: int) -> int:
    index = ptr32(tree)
    row = ptr32(rows)
    lacking = index[MIN_POINTS]
    for near in range(index[NEAR_COUNT]):
        for hit in range(int(within(tree, rows, point, index[NEAR + near]))):
            lacking -= row[(index[HITS + hit] + 1) * index[WIDTH] + WEIGHT]
            if lacking <= 0:
                return 1
    return 0


@routine
def _find_cores(
    tree: array[int],
    rows: array[int],
    parents: array[int],
    levels: array[int],
    first: int,
    end: int,
) -> int:
    starts = tree[STARTS]
    for leaf in range(first, end):
        visit(tree, leaf)
        for point in range(tree[starts + leaf], tree[starts + leaf + 1]):
            parents[point] = NONE
            if levels[point] == tree[DEPTH] and _is_core(tree, rows, point):
                parents[point] = point
    return 0


@routine
def _visit_cores(tree: array[int], leaf: int, last: int) -> int:
    """As `visit`, but only leaves up to `last` that have a core row."""
    visit(tree, leaf)
    count = 0
    for near in range(tree[NEAR_COUNT]):
        other = tree[NEAR + count] = tree[NEAR + near]
        count += int(other <= last and tree[tree[BONDS] + other] != NONE)
    tree[NEAR_COUNT] = count
    return 0


@micropython.viper
def _link(tree: object, rows: object, parents: object, point: int) -> int:
    """Join a core row to those near it.

    Leaves of its own cluster are passed over, so dense data does not cost its density squared.
    """
    index = ptr32(tree)
    row = ptr32(rows)
    parent = ptr32(parents)
    width = index[WIDTH]
    ours = int(root_of(parents, point))
    for near in range(index[NEAR_COUNT]):
        other = index[NEAR + near]
        bond = index[index[BONDS] + other]
        if bond != _MIXED and int(root_of(parents, bond)) == ours:
            continue
        for hit in range(int(within(tree, rows, point, other))):
            theirs = parent[index[HITS + hit]]
            if theirs == NONE:
                continue
            theirs = int(root_of(parents, theirs))
            if row[(theirs + 1) * width + ID] < row[(ours + 1) * width + ID]:
                parent[ours] = theirs
                ours = theirs
            else:
                parent[theirs] = ours
    return 0


@routine
def _link_cores(
    tree: array[int], rows: array[int], parents: array[int], first: int, end: int
) -> int:
    """Link the leaves, and note each one's *bond*: a row of its one cluster, or NONE, or MIXED."""
    starts = tree[STARTS]
    for leaf in range(first, end):
        tree[tree[BONDS] + leaf] = _MIXED
        tree[NEAR_COUNT] = 0
        for point in range(tree[starts + leaf], tree[starts + leaf + 1]):
            if parents[point] != NONE:
                if not tree[NEAR_COUNT]:
                    _visit_cores(tree, leaf, leaf)  # later leaves will link to this one
                _link(tree, rows, parents, point)
        bond = NONE
        for point in range(tree[starts + leaf], tree[starts + leaf + 1]):
            if parents[point] != NONE:
                root = root_of(parents, point)
                if bond == NONE:
                    bond = root
                elif bond != root:
                    bond = _MIXED
        tree[tree[BONDS] + leaf] = bond
    return 0


@routine
def _name_roots(rows: array[int], width: int, parents: array[int], labels: array[int]) -> int:
    """Label each root with its id and point every core row at its root. Counts the roots."""
    roots = 0
    for point in range(len(labels)):
        labels[point] = NONE
        if parents[point] == point:
            labels[point] = rows[(point + 1) * width + ID]
            roots += 1
        elif parents[point] != NONE:
            parents[point] = root_of(parents, point)
    return roots


@micropython.viper
def _touch(
    tree: object,
    rows: object,
    parents: object,
    levels: object,
    edges: object,
    out: object,
    outsider: int,
) -> int:
    """List our clusters that reach a halo row, and NONE if a row that is not core does.

    `edges` keeps, for each of our rows, how many levels up its farthest such neighbour is.
    """
    index = ptr32(tree)
    parent = ptr32(parents)
    level = ptr32(levels)
    edge = ptr32(edges)
    touched = ptr32(out)
    height = index[DEPTH] - level[outsider]
    count = 0
    for near in range(index[NEAR_COUNT]):
        for hit in range(int(within(tree, rows, outsider, index[NEAR + near]))):
            point = index[HITS + hit]
            if level[point] != index[DEPTH]:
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


@routine
def _enter(places: array[int], entries: array[int], owner: int, word: int) -> int:
    """Put an entry in the next place of its set. With no `entries` yet, this only counts."""
    if len(entries):
        entries[places[owner]] = word
    places[owner] += 1
    return 0


@routine
def _cover_outside(
    tree: array[int],
    rows: array[int],
    parents: array[int],
    levels: array[int],
    edges: array[int],
    touched: array[int],
    places: array[int],
    entries: array[int],
    first: int,
    end: int,
) -> int:
    """Enter each halo row for the clusters that reach it, and for itself if a stray does."""
    starts = tree[STARTS]
    for leaf in range(first, end):
        tree[NEAR_COUNT] = 0
        for row in range(tree[starts + leaf], tree[starts + leaf + 1]):
            if levels[row] != tree[DEPTH]:
                if not tree[NEAR_COUNT]:
                    visit(tree, leaf)
                word = entry(rows[(row + 1) * tree[WIDTH] + ID], levels[row], 0)
                for at in range(_touch(tree, rows, parents, levels, edges, touched, row)):
                    _enter(places, entries, row if touched[at] == NONE else touched[at], word)
    return 0


@routine
def _cover_inside(
    tree: array[int],
    rows: array[int],
    parents: array[int],
    edges: array[int],
    places: array[int],
    entries: array[int],
) -> int:
    for row in range(len(edges)):
        if edges[row] and parents[row] != NONE:
            word = entry(rows[(row + 1) * tree[WIDTH] + ID], tree[DEPTH] - edges[row], 1)
            _enter(places, entries, parents[row], word)
    return 0


@micropython.viper
def _nearest_core(tree: object, rows: object, parents: object, point: int) -> int:
    """The nearest core row within eps, or NONE."""
    index = ptr32(tree)
    row = ptr32(rows)
    parent = ptr32(parents)
    width = index[WIDTH]
    nearest = NONE
    least = least_id = 0
    for near in range(index[NEAR_COUNT]):
        for hit in range(int(within(tree, rows, point, index[NEAR + near]))):
            core = index[HITS + hit]
            if parent[core] == NONE:
                continue
            total = 0
            for axis in range(index[DIMS]):
                gap = row[point * width + axis] - row[core * width + axis]
                total += gap * gap
            core_id = row[(core + 1) * width + ID]
            if nearest == NONE or total < least or (total == least and core_id < least_id):
                nearest = core
                least = total
                least_id = core_id
    return nearest


@routine
def _label(
    tree: array[int],
    rows: array[int],
    parents: array[int],
    levels: array[int],
    labels: array[int],
    first: int,
    end: int,
) -> int:
    starts = tree[STARTS]
    for leaf in range(first, end):
        visited = False
        for point in range(tree[starts + leaf], tree[starts + leaf + 1]):
            if parents[point] != NONE:
                labels[point] = labels[parents[point]]
            elif levels[point] == tree[DEPTH]:
                if not visited:
                    _visit_cores(tree, leaf, NONE)
                    visited = True
                core = _nearest_core(tree, rows, parents, point)
                if core != NONE:
                    labels[point] = labels[parents[core]]
    return 0


class Clustering:
    """Run `cluster`, send `sets` and `entries` up, and run `finish` with the labels that come back.

    Then row i of `rows` has `labels[i]`. It is ours if `levels[i]` is the zone's depth, and core
    if `parents[i]` is not NONE.
    """

    def __init__(self, space: Space, zone: Zone, rows: array[int]) -> None:
        self.rows = rows
        self.sets = words()
        self.entries = words()
        self.finished = 0  # clusters that nothing outside can add a core point to
        self._width = space.width
        self._zone = zone
        self._index = index = Index(space, rows, zone.depth)
        self.parents = zeros(index.count)
        self.labels = zeros(index.count)
        self._open: list[int] = []  # the row that each set's label is for

    def cluster(self) -> Iterator[None]:
        index = self._index
        width = self._width
        yield from index.build()
        self.levels = words()
        for first, end in index.steps(0, index.leaves):
            rows = self.rows[index.start(first) * width : index.start(end) * width]
            self.levels.extend(self._zone.levels(rows, len(rows) // width))
            yield
        yield from self._sweep(_find_cores, self.levels)
        yield from self._sweep(_link_cores)
        self.finished = _name_roots(self.rows, width, self.parents, self.labels)
        if self._zone.depth and index.count:
            yield from self._check_expansion()

    def finish(self, labels: array[int]) -> Iterator[None]:
        tree = self._index.tree
        for row, label in zip(self._open, labels):
            if label != NONE:
                self.labels[row] = label
                self.parents[row] = row  # a halo row has turned out to be core
                tree[tree[BONDS] + self._index.leaf_of(row)] = _MIXED
        yield from self._sweep(_label, self.levels, self.labels)
        del self._index, self._open  # a board keeps the labels until its next epoch

    def _sweep(self, kernel: Callable[..., int], *arrays: array[int]) -> Iterator[None]:
        arrays = (self._index.tree, self.rows, self.parents) + arrays
        for step in self._index.steps(0, self._index.leaves):
            kernel(*(arrays + step))
            yield

    def _check_expansion(self) -> Iterator[None]:
        """Goes over the rows twice: to size the sets, and to fill them."""
        count = self._index.count
        edges, touched, places = zeros(count), zeros(count + 1), zeros(count)
        yield from self._cover(edges, touched, places)
        self._open = [row for row, size in enumerate(places) if size]
        total = 0
        for row in self._open:
            label, size = self.labels[row], places[row]
            self.sets.append(label)
            self.sets.append(size)
            self.finished -= label != NONE
            places[row] = total
            total += size
        self.entries = zeros(total)
        yield from self._cover(edges, touched, places)

    def _cover(self, edges: array[int], touched: array[int], places: array[int]) -> Iterator[None]:
        yield from self._sweep(_cover_outside, self.levels, edges, touched, places, self.entries)
        _cover_inside(self._index.tree, self.rows, self.parents, edges, places, self.entries)
