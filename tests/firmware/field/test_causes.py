"""Each beginning and end of a cause reaches the host, and its answers reach the mote."""

import random
from array import array

import pytest

from fleets import FEATURES, Fleet
from motewise.verdict.causes import REASONS
from motewise.wire.frames import MAX_MESSAGE

LIMITED = [FEATURES[0] | {"alarm_below": 2}, FEATURES[1] | {"alarm_above": 90}]
MILD, WET, WET_AND_COLD = (5000, 5000), (5000, 16000), (150, 16000)
FAR = b"\0\0\0\2"


def line_of_three(leaves, **changes):
    fleet = Fleet(3, "line", leaves=leaves, **{"features": LIMITED} | changes)
    fleet.attach_host(0)
    fleet.wait(400)
    return fleet


def read(fleet, point, count=10, rng=random.Random(0)):  # noqa: B008
    for _ in range(count):
        fleet.observe(2, array("i", [at + rng.randrange(20) for at in point]))
        fleet.wait(0.001)


def changes(fleet):
    """As the far mote printed them, and as they came out of the host's cable."""
    own = [fields for _, index, fields in fleet.events("cause") if index == 2]
    heard = [fields["cause"] for _, _, fields in fleet.events("status") if "cause" in fields]
    return [[each | {"ago_ms": None} for each in told] for told in (own, heard)]


def last_record(fleet):
    return [f for _, _, f in fleet.events("status") if f["from"] == FAR.hex()][-1]


def order(fleet, *command):
    fleet.motes[0].command(command[0], FAR, fleet.ticks(0), *command[1:])
    fleet.serve(0)


@pytest.mark.parametrize("leaves", [[], [2]], ids=["mains", "battery"])
def test_causes_that_come_and_go_within_a_second_all_arrive(leaves):
    fleet = line_of_three(leaves, faults={"loss": 0.2})
    for point in MILD, WET, WET_AND_COLD, WET:
        read(fleet, point)
    fleet.wait(60)
    own, heard = changes(fleet)
    assert own == heard
    limits = [(c["change"], c["reason"], c["feature"]) for c in own if "limit" in c["reason"]]
    assert limits == [
        ("alarm", "above_limit", "b"),
        ("alarm", "below_limit", "a"),
        ("clear", "below_limit", "a"),
    ]
    frost = next(cause for cause in heard if cause["reason"] == "below_limit")
    assert (frost["value"], frost["expected"]) == pytest.approx((0.97, 2), abs=0.07)

    fleet.wait(400)
    routine = last_record(fleet)
    assert routine["why"] == "routine" and routine["causes"][0]["reason"] == "above_limit"
    assert len(routine["causes"]) == len(fleet.motes[2].judge().causes)


def test_a_leaf_keeps_what_it_could_not_tell_through_a_deep_sleep():
    fleet = line_of_three([2])
    fleet.move(2, 2)
    read(fleet, WET)
    read(fleet, MILD)
    fleet.wait(5)
    sleeper = fleet.motes[2]
    checkpoint, state = sleeper.save(), sleeper.leaf.suspend()
    fleet.kill(2)
    fleet.move(2, 1)
    fleet.power_up(2, checkpoint).leaf.resume(state, 0)
    fleet.serve(2)
    fleet.wait(60)
    own, heard = changes(fleet)
    assert own == heard and {"alarm", "clear"} <= {cause["change"] for cause in heard}


def test_a_neighbours_alarm_names_its_predictors():
    fleet = line_of_three([2])
    mote, ids = fleet.motes[2], [bytes(4), b"\0\0\0\1"]
    mote.judge().predictors = lambda axis: ids
    mote.judge().on_change(0, (REASONS.index("neighbours"), 1, 9000, 8000, 7900, 8100))
    fleet.serve(2)
    fleet.wait(10)
    own, heard = changes(fleet)
    assert own == heard and heard[0]["neighbours"] == ["00000000", "00000001"]


def test_records_carry_each_motes_own_features_even_those_that_the_cabled_mote_never_knew():
    soil = {"name": "soil", "low": 0, "high": 60, "model": False}
    fleet = line_of_three([], features=[*FEATURES, soil | {"own": False}])
    late = {"name": "co2", "low": 0, "high": 5000, "model": False, "alarm_above": 1000}
    fleet.power_up(2, features=[FEATURES[0], FEATURES[1] | {"own": False}, soil, late])
    fleet.wait(300)
    read(fleet, (8180, 8180, 8180))
    fleet.wait(10)
    (cause,) = changes(fleet)[1]
    assert cause["reason"] == "above_limit" and cause["value"] is None
    assert last_record(fleet)["values"] == {
        "a": pytest.approx(50, abs=0.1),
        "soil": pytest.approx(30, abs=0.1),
        cause["feature"]: None,
    }


def test_the_fullest_record_fits_a_frame_and_keeps_the_gravest_causes():
    features = [{"name": f"f{axis}", "low": 0, "high": 1} for axis in range(8)]
    fleet = line_of_three([], features=features)
    fleet.motes[2].judge().causes = [(r, axis, 1, 2, 3, 4) for r in (0, 6) for axis in range(8)]
    frames = fleet.record()
    fleet.wait(250)
    reasons = [cause["reason"] for cause in last_record(fleet)["causes"]]
    assert reasons == ["below_limit"] * 8 + ["history"] * 5
    assert max(len(frame) for _, frame in frames) <= MAX_MESSAGE + 32


@pytest.mark.parametrize("leaves", [[], [2]], ids=["mains", "battery"])
def test_a_snooze_comes_by_radio_outlasts_a_reboot_and_says_when_it_ends(leaves):
    fleet = line_of_three(leaves)
    order(fleet, "snooze", 600)
    order(fleet, "identify")
    fleet.wait(250)
    confirmed = {f["why"]: f["snooze_s"] for _, _, f in fleet.events("status")}
    assert confirmed["snooze"] == 600 and "identify" in confirmed

    read(fleet, MILD, 4)
    fleet.power_up(2, fleet.motes[2].save())
    fleet.wait(450)
    assert last_record(fleet)["snooze_s"] == 360
    read(fleet, MILD, 6)
    fleet.wait(5)
    assert last_record(fleet)["snooze_s"] == 0


@pytest.mark.parametrize("command", [("snooze", 0), ("snooze", 604801), ("accept", 5)])
def test_only_a_snooze_takes_seconds_and_at_most_a_week(command):
    with pytest.raises(ValueError, match="1 to 604800 seconds"):
        order(Fleet(3), *command)
