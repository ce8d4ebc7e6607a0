"""Exercises of the mixture that run on every runtime. Each returns a checksum of its results."""

from array import array
from binascii import crc32

from motewise.base.arithmetic import ONE, halved, log2, ratio, root, times
from motewise.base.config import Config
from motewise.base.rng import Rng
from motewise.birch.entries import END, ENTRY_WORDS, PROBE, WEIGHT
from motewise.birch.tree import CFTree
from motewise.mixture.model import Model
from motewise.mixture.packing import MAX_WEIGHT, component_bits
from motewise.mixture.pool import Pool, payload_weight
from motewise.mixture.rule import RuledPool
from motewise.mixture.summary import Summary

ROOM = 204
TOP = 16383


def finish(steps):
    """Run a generator to its end, and return what it returns."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


def grid_config(dims, k=3, resolution=None, **settings):
    """Features whose units are grid steps."""
    feature = {"low": 0, "high": TOP, "resolution": resolution}
    settings["features"] = [dict(feature, name="x" + str(axis)) for axis in range(dims)]
    return Config(dict(settings, classes=k))


def tree_of(points, dims):
    tree = CFTree(dims, 32)
    tree.learn_many(array("i", [int(x) for point in points for x in point]), len(points))
    return tree


def pool_of(config, points, weight=8192, rule=None):
    pool = RuledPool(config, rule) if rule else Pool(config)
    finish(pool.add_tree(tree_of(points, config.dims), weight))
    return pool


def hand_over(giver, taker, half=False):
    for payload in giver.take(ROOM, half):
        assert len(payload) <= ROOM
        assert taker.pour(payload)


def blobs(rng, dims, count, groups=4):
    def point(group):
        centre = [2000 + (group * (axis + 3) * 2777) % 12000 for axis in range(dims)]
        shared = rng.below(300 * group + 50)
        return [x + shared + rng.below(200) for x in centre]

    return [point(rng.below(groups)) for _ in range(count)]


def sheets(rng, dims, count):
    """Three thin classes that cross, each at an angle to the axes."""
    points = []
    for _ in range(count):
        group = rng.below(3)
        point = [rng.below(1500) + rng.below(1500) - 1500 for _ in range(dims)]
        point[group] = point[(group + 1) % dims] // 2 + rng.below(1 + 40 * group)
        points.append([8000 + x for x in point])
    return points


def corners(rng, dims, count):
    """The largest spreads and gaps that the grid allows, perfectly correlated or not at all."""
    tied = rng.below(2)
    points = []
    for _ in range(count):
        side = rng.below(2)
        points.append([TOP * (side ^ (axis & 1) if tied else rng.below(2)) for axis in range(dims)])
    return points


def noise_payload(rng, dims):
    """Bytes of a right length, from the extremes or at random."""
    width = 1 + rng.below(26)
    bits = width + component_bits(dims)
    count = 1 + rng.below((ROOM * 8 - 8) // (bits + 14))
    choices = ((0, 255), (255,), (0x80, 0x7F, 0xFF, 0x08), range(256))[rng.below(4)]
    body = [choices[rng.below(len(choices))] for _ in range((count * bits + 7) // 8)]
    return bytes([width] + body)


def _sum_up(pool, previous, checksum):
    model = finish(pool.read_out(previous))
    assert model.weight == pool.weight
    assert Model.parse(model.data, pool.config)
    return model, crc32(pool.state() + model.data + repr(model.classes()).encode(), checksum)


def arithmetic():
    edges = [(1 << bits) + nudge for bits in range(1, 30) for nudge in (-1, 0, 1)] + [MAX_WEIGHT]
    results = []
    for a in edges:
        results += [log2(a), halved(a), root(min(a, ONE - 1))]
        for b in edges:
            results += [ratio(a, b), ratio(-a, b)]
            if a * b < 1 << 58:
                results += [times(a, b), times(-a, b), times(-a, -b)]
    return crc32(repr(results).encode())


def gossip(dims, model, points=blobs, weights=(8192,) * 6, k=3, resolution=None):
    """Diffusion among a few motes, then all to one; read out along the way."""
    rng = Rng(dims)
    config = grid_config(dims, k, resolution, model=model)
    pools = [pool_of(config, points(rng, dims, 60), weight) for weight in weights]
    found, checksum = _sum_up(pools[0], None, 0)
    for turn in range(12):
        hand_over(pools[turn % len(pools)], pools[(turn + 1) % len(pools)], True)
    for pool in pools[1:]:
        hand_over(pool, pools[0])
    assert pools[0].weight == sum(weights)
    return _sum_up(pools[0], found, checksum)[1]


def hostile(dims, model):
    rng = Rng(dims)
    pool = Pool(grid_config(dims, model=model))
    found, checksum = None, 0
    for _ in range(4):
        for _ in range(15):
            payload, before = noise_payload(rng, dims), pool.weight
            accepted = pool.pour(payload)
            assert pool.weight - before == (payload_weight(payload, dims) if accepted else 0)
        found, checksum = _sum_up(pool, found, checksum)
        checksum = crc32(b"".join(pool.take(ROOM, True)), checksum)
    return checksum


def summarise(dims, model, points=blobs, weight=1, **settings):
    """A mote's tree through rebuilds and fading. `weight` multiplies its first readings."""
    rng = Rng(dims)
    tree = Summary(grid_config(dims, model=model, **settings))
    checksum = 0
    for batch in range(4):
        rows = points(rng, dims, 70) + blobs(rng, dims, 30)
        tree.learn_many(array("i", [x for row in rows for x in row]), len(rows))
        if not batch:
            words = tree.words
            for row in range(words[PROBE], words[END], words[ENTRY_WORDS]):
                words[row] *= weight if row > words[PROBE] else 1
            words[WEIGHT] *= weight
        tree.fade()
        tree.settle()
        checksum = crc32(bytes(tree.words), checksum)
    return checksum


def ordinary():
    cases = [(dims, model) for dims in (1, 2, 4, 8) for model in ("gaussian", "kmeans")]
    results = [job(*case) for case in cases for job in (gossip, summarise)]
    return results + [gossip(dims, "gaussian", sheets) for dims in (3, 5)]


def worst_cases():
    results = [arithmetic()]
    for dims in (1, 2, 3, 8):
        for model in ("gaussian", "kmeans"):
            results += [
                gossip(dims, model, corners, (MAX_WEIGHT - 43, 40, 3)),
                gossip(dims, model, corners, (MAX_WEIGHT // 3,) * 3, k=1),
                gossip(dims, model, corners, resolution=TOP),
                gossip(dims, model, blobs, (1, MAX_WEIGHT - 8193, 8192), k=32),
                hostile(dims, model),
                summarise(dims, model, corners, 5368709, entries=4),
                summarise(dims, model, corners, entries=7, resolution=TOP),
            ]
    return results


def a_few_of_each():
    return [
        arithmetic(),
        gossip(2, "kmeans"),
        gossip(3, "gaussian", sheets),
        gossip(8, "gaussian", corners, (MAX_WEIGHT - 43, 40, 3)),
        gossip(3, "gaussian", corners, (MAX_WEIGHT // 3,) * 3, k=1),
        hostile(2, "gaussian"),
        summarise(4, "gaussian"),
        summarise(8, "gaussian", corners, 5368709, entries=4),
    ]
