"""The CF tree's layout, and how a feature finds its place in it.

    | header | scratch | probe | entries ... | nodes ... |

Entries, the probe (the point being learned) and nodes are features (feature.py), named by their
offsets. An entry never moves, and is vacant while its weight is 0. A node sums up all below it,
though the root's feature is not kept up. Around the feature lie its links:

    | is leaf | parent | size | feature | children, with room for one too many |

Inserting never splits: it leaves the node CROWDED, for a step of its own.
"""

from __future__ import annotations

from array import array

from motewise.base.kernel import const, micropython, routine
from motewise.base.kernel import word_pointer as ptr32
from motewise.birch.additivity import add
from motewise.birch.distances import D2, D3, closest, closest_by, distance, gap, joint_spread
from motewise.birch.feature import (
    CENTRE,
    DIMS,
    FAR,
    GRID_BITS,
    MOMENTS,
    SCRATCH,
    copy,
    make_point,
    set_centre,
)

# The header goes on from feature.py's words, with the settings
NODE_MOMENTS = const(5)
CHILDREN = const(6)  # from a node to its list of children
ENTRY_WORDS = const(7)
NODE_WORDS = const(8)
PROBE = const(9)
NODES = const(10)  # where the entries end
BRANCHING = const(11)  # B, and after it L
MAX_ENTRIES = const(13)
MAX_WEIGHT = const(14)
DISTANCE = const(15)
ON_DIAMETER = const(16)
REFINE = const(17)
# and the state.
THRESHOLD = const(18)  # squared
COUNT = const(19)
WEIGHT = const(20)
ROOT = const(21)
VACANT = const(22)  # no entry before this one is vacant
SPARE_NODE = const(23)  # the first of a list, linked by PARENT
CROWDED = const(24)
REBUILD_AT = const(25)  # the next entry to put back, or 0
KEEP = const(26)  # what that rebuild keeps of each weight
BUSY = const(27)  # 1 while any of that, or a full tree, needs steps
_HEADER_WORDS = const(28)

# Before a node
IS_LEAF = const(3)
PARENT = const(2)
SIZE = const(1)

SAMPLE = const(24)  # pairs that `rank` always has room for


def plan(
    dims: int, entries: int, branching: int, leaf_size: int, metric: int, refine: bool, wide: bool
) -> list[int]:
    """The settings of a header, and after them the length of the whole array."""
    header = [0] * (THRESHOLD + 1)
    most = max(branching, leaf_size)
    header[DIMS] = dims
    header[MOMENTS] = moments = 1 if wide else dims * (dims + 1) // 2
    header[FAR] = (1 << (61 if wide else 29)) - 1
    header[SCRATCH] = _HEADER_WORDS
    header[GRID_BITS] = 30 if wide else 14
    header[NODE_MOMENTS] = moments if metric in (D2, D3) else 0
    header[CHILDREN] = CENTRE + 2 * (dims + header[NODE_MOMENTS])
    header[ENTRY_WORDS] = CENTRE + 2 * (dims + moments)
    header[NODE_WORDS] = IS_LEAF + header[CHILDREN] + most + 1
    header[PROBE] = _HEADER_WORDS + max(dims, 2 * SAMPLE, (6 if refine else 2) * most + 2)
    header[NODES] = header[PROBE] + (entries + 2) * header[ENTRY_WORDS]
    header[BRANCHING] = branching
    header[BRANCHING + 1] = leaf_size
    header[MAX_ENTRIES] = entries
    header[MAX_WEIGHT] = (1 << 31) - 1 if wide else 1 << 29
    header[DISTANCE] = metric
    header[REFINE] = refine
    count = level = max(1, (entries + 1) // _least_size(leaf_size))
    while level > 1:
        level = max(1, level // _least_size(branching))
        count += level
    header[-1] = header[NODES] + count * header[NODE_WORDS]
    return header


@routine
def clear(w: array[int]) -> None:
    for at in range(THRESHOLD, len(w)):
        w[at] = 0
    make_point(w, w[PROBE])
    w[VACANT] = w[PROBE] + w[ENTRY_WORDS]
    uproot(w)


@micropython.viper
def joint_size(words: object, a: int, b: int) -> int:
    """The least threshold under which two entries may merge.

    Beyond the paper, their centres must also be as close as those of two points that may merge.
    Otherwise a heavy entry would swallow any stray, which hardly changes its radius.
    """
    w = ptr32(words)
    apart = int(gap(words, a, b))
    if w[ON_DIAMETER]:
        size = int(distance(words, D3, a, b))
    else:
        size = int(joint_spread(words, a, b, apart))
        if apart < w[FAR]:
            apart = apart + 3 >> 2
    return size if size > apart else apart


@micropython.viper
def insert(words: object, row: int, threshold: int) -> int:
    """Take `row` down to the closest leaf. Return the entry that absorbs it, or the leaf."""
    w = ptr32(words)
    node = w[ROOT]
    while w[node - SIZE]:
        if w[DISTANCE]:
            child = int(closest_by(words, w[DISTANCE], node + w[CHILDREN], w[node - SIZE], row))
        else:
            child = int(closest(words, node + w[CHILDREN], w[node - SIZE], row))
        at_leaf = w[node - IS_LEAF]
        moments = w[NODE_MOMENTS]
        if at_leaf:
            if int(joint_size(words, child, row)) > threshold:
                break
            moments = w[MOMENTS]
        add(words, child, row, moments)
        if at_leaf:
            return child
        node = child
    return node


@micropython.viper
def learn(words: object, points: object, at: int) -> int:
    """Insert the point that starts at points[at]. Return the entry that holds it."""
    w = ptr32(words)
    probe = w[PROBE]
    set_centre(words, probe, points, at)
    w[WEIGHT] += 1
    found = int(insert(words, probe, w[THRESHOLD]))
    if found > w[NODES]:
        return int(open_entry(words, found, probe))
    if w[WEIGHT] >= w[MAX_WEIGHT]:
        w[BUSY] = 1
    return found


@routine
def review(w: array[int]) -> None:
    full = w[COUNT] > w[MAX_ENTRIES] or w[WEIGHT] >= w[MAX_WEIGHT]
    w[BUSY] = 1 if full or w[CROWDED] or w[REBUILD_AT] else 0


@routine
def open_entry(w: array[int], leaf: int, row: int) -> int:
    """Copy `row` into a vacant entry, which a tree always has unless it is busy."""
    entry = w[VACANT]
    while w[entry]:
        entry += w[ENTRY_WORDS]
    w[VACANT] = entry
    copy(w, entry, row, w[MOMENTS])
    w[COUNT] += 1
    attach(w, leaf, entry)
    review(w)
    return entry


@routine
def attach(w: array[int], node: int, child: int) -> None:
    size = w[node - SIZE]
    w[node + w[CHILDREN] + size] = child
    w[node - SIZE] = size + 1
    if child > w[NODES]:
        w[child - PARENT] = node
    if size == w[BRANCHING + w[node - IS_LEAF]]:
        w[CROWDED] = node


@routine
def new_node(w: array[int], is_leaf: int) -> int:
    node = w[SPARE_NODE]
    w[SPARE_NODE] = w[node - PARENT]
    w[node - IS_LEAF] = is_leaf
    w[node - PARENT] = w[node - SIZE] = 0
    return node


@routine
def free_node(w: array[int], node: int) -> None:
    w[node - SIZE] = 0
    w[node - PARENT] = w[SPARE_NODE]
    w[SPARE_NODE] = node


@routine
def uproot(w: array[int]) -> None:
    """Drop all nodes but an empty root. The entries stay."""
    w[SPARE_NODE] = w[CROWDED] = 0
    node = len(w) - w[NODE_WORDS] + IS_LEAF
    while node > w[NODES]:
        free_node(w, node)
        node -= w[NODE_WORDS]
    w[ROOT] = new_node(w, 1)


@routine
def _least_size(most: int) -> int:
    """How full a split leaves each half at least. This is what bounds the number of nodes."""
    return max(2, (most + 1) * 3 >> 3)


@routine
def rank(w: array[int], count: int, key: int, value: int) -> None:
    """Add to the `count` pairs (key, value) in the scratch words, which are sorted by key."""
    at = w[SCRATCH] + 2 * count
    while at > w[SCRATCH] and w[at - 2] > key:
        w[at] = w[at - 2]
        w[at + 1] = w[at - 1]
        at -= 2
    w[at] = key
    w[at + 1] = value


@routine
def sum_up(w: array[int], node: int) -> None:
    first = node + w[CHILDREN]
    copy(w, node, w[first], w[NODE_MOMENTS])
    for at in range(first + 1, first + w[node - SIZE]):
        add(w, node, w[at], w[NODE_MOMENTS])


@routine
def deal(w: array[int], first: int, count: int, left: int, right: int) -> None:
    """Share out the rows listed from `first` on between two nodes, around the farthest pair."""
    widest = -1
    west = east = 0
    for i in range(first, first + count):
        for j in range(first, i):
            apart = gap(w, w[i], w[j])
            if apart > widest:
                widest = apart
                west = w[j]
                east = w[i]
    cut = 0
    for i in range(count):
        row = w[first + i]
        lean = gap(w, row, west) - gap(w, row, east)
        rank(w, i, lean + w[FAR], row)
        if lean < 0:
            cut += 1
    most = w[BRANCHING + w[left - IS_LEAF]]
    least = max(_least_size(most), count - most)
    cut = min(max(cut, least), count - least)
    w[left - SIZE] = w[right - SIZE] = 0
    for i in range(count):
        attach(w, left if i < cut else right, w[w[SCRATCH] + 2 * i + 1])
    sum_up(w, left)
    sum_up(w, right)


@routine
def split(w: array[int], node: int) -> int:
    """Split the crowded node and return its new sibling. Its parent may now be crowded."""
    w[CROWDED] = 0
    if node == w[ROOT]:
        w[ROOT] = new_node(w, 0)
        attach(w, w[ROOT], node)
    sibling = new_node(w, w[node - IS_LEAF])
    deal(w, node + w[CHILDREN], w[node - SIZE], node, sibling)
    attach(w, w[node - PARENT], sibling)
    return sibling
