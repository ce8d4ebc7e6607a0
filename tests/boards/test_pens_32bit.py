"""PENS with a board's numbers, and on emulated Picos."""

import ast
import json
from array import array

import numpy as np
import pytest

from boards.emulator import SCRIPTS
from boards.fleet import next_event, pico_files
from boards.interpreters import compiled_modules
from motewise.pens.space import MAX_WEIGHT, NONE
from motewise_host import boards
from motewise_sim import unix_port
from motewise_sim.engine.pens import Run
from pens_checks import by_definition
from support import only_in_full, sized

pytestmark = pytest.mark.boards

TOP = 16383
DIAGONAL = 8 * TOP**2  # just under 2**31
# dims, eps squared, min_points, weight
BOUNDS = [
    (8, DIAGONAL, MAX_WEIGHT, MAX_WEIGHT // 90),
    (8, DIAGONAL - 1, MAX_WEIGHT, MAX_WEIGHT // 99),
    (8, TOP**2, MAX_WEIGHT, MAX_WEIGHT // 2),
    (8, 0, 1, MAX_WEIGHT),
    (4, 2**28 - 1, 22, 1),
    (1, 1, MAX_WEIGHT, MAX_WEIGHT // 60),
]


@pytest.mark.parametrize("boundary", ["push", "query", "index"])
def test_kernels_at_their_bounds(micropython32, brief, boundary):
    for bounds in [BOUNDS[1 + (boundary == "index")]] if brief else BOUNDS:
        check_bounds(micropython32, boundary, *bounds)


def check_bounds(micropython32, boundary, dims, eps_squared, min_points, weight):
    """Corners of the largest space, the largest weights and the highest ids."""
    corners = np.random.default_rng(dims).choice([0, 1, TOP - 1, TOP], (98, dims))
    points = np.array(sorted(np.r_[corners, [[0] * dims, [TOP] * dims]].tolist()))
    rows = np.c_[points, NONE - 100 + np.arange(100), np.full(100, weight)].astype(np.int32)
    space = {"dims": dims, "side": TOP + 1, "eps_squared": eps_squared, "min_points": min_points}
    plan = {"space": space, "peers": 9, "leavers": 2, "boundary": boundary, "seed": 1, "seal": True}
    plan |= {"loss": 6000, "duplicate": 3000, "parents": list(range(-1, 8)), "deaths": []}
    tables = {"rows": array("i", rows.tobytes())}
    theirs, their_words = unix_port.run_plan("pens", plan, tables, 64, micropython32)

    run = Run(plan, tables)
    ours = run.run()
    assert (theirs, their_words) == (json.loads(json.dumps(ours)), run.words.tobytes())
    depths = [len(zone["code"]) for zone in ours["zones"] for _ in range(zone["held"])]
    levels, _, clusters, held = np.split(np.array(run.words), len(depths) * np.arange(1, 4))
    own = levels == depths
    names = dict(zip(held[dims :: dims + 2][own].tolist(), clusters[own].tolist(), strict=True))
    number = {name: n for n, name in enumerate(sorted(set(names.values())))} | {NONE: -1}
    labels = [number[names[point]] for point in sorted(names)]
    assert labels == by_definition(points, eps_squared, min_points, [weight] * 100)


def test_a_full_peer_keeps_its_steps_short_on_a_pico(picos):
    (pico,) = picos(1, files=[compiled_modules("armv6m")])
    pico.enter_raw_repl()
    code = f"CASES = {sized(1, 5)}\n" + (SCRIPTS / "pens_steps.py").read_text()
    figures = ast.literal_eval(pico.run(code, 600))
    print(figures)
    assert figures.pop("code") < 42_000
    for case in figures.values():
        assert case["longest_step_ms"] < 100  # on the emulator's clock, which counts cycles
        assert case["bytes_per_peer"] < 90 * 400


@only_in_full  # test_whole_firmware.py has the short form
def test_three_picos_find_their_three_zones(picos):
    features = boards.sensor("synthetic").features()
    eps = {feature["name"]: (feature["high"] - feature["low"]) / 10 for feature in features}
    pens = {"eps": eps, "min_points": 3}
    periods = {"round_ms": 200, "epoch_ms": 60_000, "interval_ms": 300}
    fleet = picos(3, True, pico_files(3, mode="pens", pens=pens, **periods))
    for pico in fleet:
        pico.send(b"")  # output is dropped until a client connects
    results = [next_event(pico, "clusters") for pico in fleet]
    assert [(result["motes"], result["clusters"]) for result in results] == [(3, 3)] * 3
    assert len({result["cluster"] for result in results}) == 3
