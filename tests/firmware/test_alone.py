import pytest

from fleets import fill, settings
from motewise.base.config import Config
from motewise.mote import Mote

MINUTE = 60_000


def lone_mote(**changes):
    return Mote(
        Config(settings(mode="alone", epoch_ms=10 * MINUTE, **changes)), b"mote", bytes(9), None, 0
    )


def run(mote, ticks_ms):
    while not (wait_ms := mote.step(ticks_ms)):
        pass
    return wait_ms


def test_it_finds_its_own_classes_each_epoch_and_sends_nothing():
    mote = lone_mote()
    fill(mote, zone=0, count=300)
    fill(mote, zone=1, count=100)
    for minute in range(25):
        run(mote, minute * MINUTE)
    found = sorted(
        (mean[0] / 256, weight / 8192) for _, weight, mean, _ in mote.site.model.classes()
    )
    assert found == [pytest.approx((3000, 0.75), rel=0.02), pytest.approx((7000, 0.25), rel=0.02)]
    assert mote.site.info() == {"epoch": 3, "motes": 1, "age_s": 180, "state": "settled"}
    assert not mote.outbox


def test_on_a_battery_it_keeps_its_model_and_pace_through_a_deep_sleep():
    mote = lone_mote(power="battery")
    fill(mote, zone=0)
    assert run(mote, MINUTE) == 10 * MINUTE and not mote.listening
    woken = lone_mote(power="battery")
    assert woken.restore(mote.save(), 0)
    woken.leaf.resume(mote.leaf.suspend(), 4 * MINUTE)
    assert run(woken, 0) == 6 * MINUTE
    assert (woken.site.model.data, woken.site.info()["age_s"]) == (mote.site.model.data, 240)
