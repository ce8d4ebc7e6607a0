"""The shipped bundle on emulated Picos."""

import pytest

from boards.fleet import measure, next_event, pico_files
from support import only_in_full, sized

pytestmark = pytest.mark.boards


def shared_model(picos, after_epoch=0):
    """The first model of all the Picos that every one of them prints."""
    digests = [set() for _ in picos]
    for _ in range(8):
        for pico, seen in zip(picos, digests, strict=True):
            while True:
                model = next_event(pico, "model")
                assert model["motes"] <= len(picos) and model["epoch"] < after_epoch + 12
                if model["motes"] == len(picos) and model["epoch"] > after_epoch:
                    break
            seen.add(model["digest"])
        if model["digest"] in set.intersection(*digests):
            return model
    raise AssertionError(f"the Picos do not agree: {digests}")


def test_picos_agree_over_uart_and_one_comes_back_with_its_summary(picos):
    count = sized(2, 3)
    periods = {"round_ms": 300, "epoch_ms": 20000, "interval_ms": 1000}
    ring = picos(count, True, pico_files(count, classes=count, entries=4, **periods))
    first = shared_model(ring)
    temperatures = sorted(each["mean"][0] for each in first["classes"])
    assert temperatures == pytest.approx([8, 20, 32][:count], abs=1.5)

    ring[1].send(b"#save\n")
    saved = next_event(ring[1], "checkpoint")["weight"]
    ring.press_reset(1)
    assert next_event(ring[1], "boot")["restored"] == saved > 0
    second = shared_model(ring, first["epoch"])
    assert {each["id"] for each in second["classes"]} == {each["id"] for each in first["classes"]}


def test_the_watchdog_bites_a_hung_board_and_not_one_that_a_host_has_stopped(picos):
    main = b"""
import machine, time
from motewise.device.supervisor import run
run(lambda: time.sleep(60) if machine.reset_cause() == machine.PWRON_RESET else (1, 2, 400, 4))
"""
    (pico,) = picos(1, False, pico_files(1, main=main))
    assert next_event(pico, "boot")["reset"] == "power"
    assert next_event(pico, "boot")["reset"] == "watchdog"
    next_event(pico, "reading")
    pico.send(b"\x03")
    next_event(pico, "stopped")
    pico.enter_raw_repl()
    assert pico.run("import time; time.sleep(10); print('alive')").strip() == "alive"


@only_in_full  # test_verdict_32bit.py has the short form
def test_a_reading_allocates_nothing(picos):
    figures, _ = measure(picos)
    assert [each["reading"]["count"] for each in figures] == [400, 400]  # with the heap locked


@only_in_full
def test_selftest_passes_on_two_picos_and_they_keep_their_summaries(picos, motewise):
    ring = picos(2, True, pico_files(2, interval_ms=200, round_ms=10000))
    for pico in ring:
        while next_event(pico, "reading")["seq"] < 10:
            pass
        pico.close()
    tested = motewise("selftest", "--port", *(pico.url for pico in ring))
    print(tested.stdout)
    assert tested.returncode == 0, tested.stderr
    assert tested.stdout.count("20 of 20") == 4  # a ring of two is joined twice
    assert "weight 0" not in tested.stdout
