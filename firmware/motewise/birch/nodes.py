"""The CF tree's layout, and how a feature finds its place in it.

    | header | scratch | probe | entries ... | nodes ... |

The nodes come after the entries (entries.py), and are features too. A node sums up all below it,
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
from motewise.birch.entries import (
    BUSY,
    CROWDED,
    END,
    MAX_WEIGHT,
    PROBE,
    THRESHOLD,
    WEIGHT,
    occupy,
    review,
    settings_for,
)
from motewise.birch.feature import CENTRE, FAR, MOMENTS, SCRATCH, copy, set_centre

# The words of the header that only a tree uses
NODE_MOMENTS = const(5)
CHILDREN = const(6)  # from a node to its list of children
NODE_WORDS = const(8)
NODES = const(END)
BRANCHING = const(11)  # B, and after it L
DISTANCE = const(15)
ON_DIAMETER = const(16)
REFINE = const(17)
ROOT = const(21)
SPARE_NODE = const(23)  # the first of a list, linked by PARENT

# Before a node
IS_LEAF = const(3)
PARENT = const(2)
SIZE = const(1)

SAMPLE = const(24)  # pairs that `rank` always has room for


def plan(
    dims: int, entries: int, branching: int, leaf_size: int, metric: int, refine: bool, wide: bool
) -> tuple[list[int], int]:
    """The settings of a header, and the length of the whole array."""
    most = max(branching, leaf_size)
    header = settings_for(
        dims, entries, wide, max(dims, 2 * SAMPLE, (6 if refine else 2) * most + 2), 0
    )
    header[NODE_MOMENTS] = header[MOMENTS] if metric in (D2, D3) else 0
    header[CHILDREN] = CENTRE + 2 * (dims + header[NODE_MOMENTS])
    header[NODE_WORDS] = IS_LEAF + header[CHILDREN] + most + 1
    header[BRANCHING] = branching
    header[BRANCHING + 1] = leaf_size
    header[DISTANCE] = metric
    header[REFINE] = refine
    count = level = max(1, (entries + 1) // _least_size(leaf_size))
    while level > 1:
        level = max(1, level // _least_size(branching))
        count += level
    return header, header[NODES] + count * header[NODE_WORDS]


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
def open_entry(w: array[int], leaf: int, row: int) -> int:
    entry = occupy(w, row)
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
