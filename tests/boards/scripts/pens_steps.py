"""Two nearly full peers on one board. Prints the code's heap, and each case's figures."""

import gc
import time

import motewise.base.rng
import motewise.wire.frames


def used():
    gc.collect()
    return gc.mem_alloc()


before = used()
from motewise.pens.peer import Peer  # noqa: E402
from motewise.pens.space import Space  # noqa: E402
from motewise.pens.topics import words  # noqa: E402
from motewise.wire.post import Post  # noqa: E402
from motewise.wire.routes import TreeRoutes  # noqa: E402

figures = {"code": used() - before}


def run(side, min_points, dims=4):
    """400 points in a cube of this side, where eps is 4."""
    rng = motewise.base.rng.Rng(side)
    space = Space(dims, 16384, 16, min_points, capacity=400, fold=True)
    posts = [Post(b"test", lambda _, m: posts[1].receive(b"0", m), 100, 25600)]
    posts.append(Post(b"test", lambda _, m: air.append(m), 100, 25600))
    air = []
    routes = TreeRoutes(posts[0], None, 2), TreeRoutes(posts[1], b"0", 2)
    routes[0].on_note(b"1", b"\x01\x00")
    routes[0].hand_out(0, 2, 2)
    posts[0].flush(0, 9)
    before = used()
    peers = []
    for number in 0, 1:
        points = words()
        for n in range(200):
            points.extend(words(*[rng.below(side) for _ in range(dims)] + [2 * n + number, 1]))
        peers.append(Peer(space, posts[number], 2, points, number))
    longest = total = now = 0
    while not (peers[0].done and peers[1].done):
        now += 10
        for peer in peers:
            began = time.ticks_us()
            peer.step()
            took = time.ticks_diff(time.ticks_us(), began)
            longest = max(longest, took)
            total += took
            peer.post.flush(now, 9)
            while air:
                posts[0].receive(b"1", air.pop(0))
    points = None
    return {
        "longest_step_ms": longest // 1000,
        "ms_per_peer": total // 2000,
        "held": max([len(peer.clustering.labels) for peer in peers]),
        "bytes_per_peer": (used() - before) // 2,
        "clusters": peers[0].clusters,
    }


for name, case in [
    ("dense", (6, 10)),
    ("dense noise", (6, 1000)),
    ("half core", (7, 110)),
    ("sparse", (22, 3)),
    ("8 features", (4, 60, 8)),
][:CASES]:  # noqa: F821  (the caller defines it)
    figures[name] = run(*case)
print(figures)
