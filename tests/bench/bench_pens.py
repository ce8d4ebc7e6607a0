"""PENS: its speed beside scikit-learn, its traffic beside two baselines, and a fleet's epoch."""

import time

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from motewise_host.text.terminal import print_table
from motewise_sim import pens
from motewise_sim.peers.central import on_air
from pens_checks import PensFleet, assert_matches_scikit_learn, ring_and_centre
from support import DATA


def timed(work, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        times.append(time.process_time() - began)
    return min(times), result


def speed():
    rng = np.random.default_rng(0)
    cases = [
        ("uniform, 2-D", rng.random((100_000, 2)), 0.005, 5),
        ("normal, 2-D, dense", rng.normal(size=(100_000, 2)), 0.1, 50),
        ("normal, 4-D", rng.normal(size=(100_000, 4)), 0.2, 8),
    ]
    if DATA.is_dir():
        cases.insert(0, ("birch1", np.loadtxt(DATA / "bench/birch1.data.gz"), 6000.5, 15))
    pens(cases[0][1][:999], 1, 5, 4)  # load the kernels
    rows = []
    for number, (name, x, eps, least) in enumerate(cases):
        theirs, _ = timed(lambda: DBSCAN(eps=eps, min_samples=least).fit(x), 2)  # noqa: B023
        for peers, repeats in [(1, 3), (1024, 1)][: 2 if number == 0 else 1]:
            ours, result = timed(lambda: pens(x, eps, least, peers), repeats)  # noqa: B023
            assert_matches_scikit_learn(result, x, eps, least)
            rows.append(
                [name, f"{peers:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"]
            )
    print("100,000 points, in CPU seconds")
    print_table(["data", "peers", "pens", "scikit-learn", "ratio"], rows, left=1)


def traffic():
    messages, sizes, totals, loads = [], [], [], []
    for peers, each in (16, 25), (64, 25), (256, 25), (1024, 25), (4096, 25), (16, 10_000):
        count = peers * each
        x = (np.random.default_rng(peers).random((count, 2)) * count**0.5).round(3)
        result = pens(x, 1.5, 5, peers)
        head = [f"{peers:,}", f"{each:,}"]
        messages.append(head + [f"{n / peers:,.1f}" for n in result.messages.values()])
        sizes.append(head + [f"{n / peers:,.0f}" for n in result.bytes.values()])

        # One site: coordinates go in and labels come back, as plain words. Flooding: the same
        # overlay and boundary, and then each peer's expansion sets go to every other.
        central = (peers - 1) * (on_air(8 * each) + on_air(4 * each))
        zones = result.zones
        sets = [m.size for m in result.assembly if m.level == len(zones[m.sender].code) - 1]
        flood = peers * (peers - 1) * np.mean([on_air(size) for size in sets])
        merging = result.bytes["assembly"] + result.bytes["labels"]
        merges = result.messages["assembly"] + result.messages["labels"]
        pairs = [
            (sum(result.messages.values()), sum(result.bytes.values())),
            (2 * (peers - 1), central),
            (merges, merging),
            (peers * (peers - 1), flood),
        ]
        totals.append([*head, *(f"{n:,} / {size / 1000:,.0f}" for n, size in pairs)])
        loads.append([*head, *(f"{ours} / {site}" for _, ours, site in result.busiest())])

    head = ["peers", "points each"]
    print("\nMessages per peer, at one density (eps takes in 7 points), all in radio range")
    print_table([*head, *result.messages], messages)
    print("\nBytes per peer")
    print_table([*head, *result.bytes], sizes)
    print("\nMessages / kB in all, beside the baselines")
    names = ["all of PENS", "one site", "assembly+labels", "flooding"]
    print_table([*head, *names], totals)
    print("\nThe busiest peer / one site whose messages are packed as PENS's are")
    print_table([*head, *(row[0].lower() for row in result.busiest())], loads)
    print(
        "Assembly and labels are linear in the peers, where flooding is quadratic; the other\n"
        "phases add a logarithm. PENS does not pay in traffic where one site can take all the\n"
        "points: publishing moves each several times. It pays in what one peer must carry."
    )


def dimensions():
    rows = []
    for dims in 1, 2, 3, 4, 6:
        x = np.random.default_rng(dims).random((256 * 25, dims)).round(5)
        eps = float(np.median(KDTree(x).query(x, 7)[0][:, -1]))
        result = pens(x, eps, 5, 256)
        each = [f"{n / 256:,.1f}" for n in result.messages.values()]
        rows.append([dims, *each, result.max_assembly_received])
    print("\nMessages per peer, on 256 peers of 25 points (eps takes in 7)")
    print_table(["features", *result.messages, "most to an arbiter"], rows)


def fleets():
    rows = []
    for motes, loss in (12, 0), (50, 0), (50, 0.2), (200, 0):
        fleet = PensFleet(ring_and_centre(motes)[0], loss=loss)
        result = fleet.results()[0]
        world = fleet.world
        held = max(len(mote.member.pens.peer.clustering.labels) for mote in world.motes)
        counts = world.now // 1000, world.frames_sent // motes, held, result["clusters"]
        rows.append([motes, f"{loss:.0%}", *counts])
    print("\nA scattered fleet, from power-up until every mote has its clusters; gossip included")
    print_table(["motes", "loss", "seconds", "frames per mote", "most held", "clusters"], rows)


if __name__ == "__main__":
    speed()
    traffic()
    dimensions()
    fleets()
