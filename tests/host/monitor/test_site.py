from motewise_host.monitor.site import Site
from motewise_host.serial.lines import parse
from virtual_fleet import boot_line, reading_line, status_line

A, B, C = "aaaaaaaa", "bbbbbbbb", "cccccccc"


def site_with_one_cable():
    site = Site(now=0)
    hear(site, boot_line(A, "shed", "info", epoch_ms=10_000), 1)
    return site


def hear(site, text, now):
    site.hear("tty", *parse(text.strip()), "b0000001", now)


def silent_at(site, now):
    site.find_silent(now, {A})
    return [mote.label for mote in site.motes.values() if mote.silent]


def test_a_mote_is_silent_after_three_epochs_and_told_of_once():
    site = site_with_one_cable()
    hear(site, status_line(A, B, 1), 5)
    hear(site, reading_line(A, 1), 34)
    assert silent_at(site, 34.9) == []
    assert silent_at(site, 35.1) == silent_at(site, 50) == [B]
    hear(site, status_line(A, B, 2), 51)
    assert [incident.kind for incident in site.incidents] == ["silence", "back"]


def test_a_named_mote_that_is_never_heard_is_silent_until_its_name_is_taken_over():
    site = site_with_one_cable()
    site.give_names({A: "shed", B: "door"}, 1)
    hear(site, reading_line(A, 1), 31)
    assert silent_at(site, 32) == ["door"]
    site.give_names({A: "shed", C: "door"}, 33)
    assert silent_at(site, 40) == [] and list(site.motes) == [A, C]


def test_a_pulled_cable_silences_its_own_mote_and_not_the_whole_fleet():
    site = site_with_one_cable()
    hear(site, status_line(A, B, 1), 2)
    site.unplug("tty", 2)
    assert silent_at(site, 100) == ["shed"]
    hear(site, reading_line(A, 1), 101)
    assert silent_at(site, 125) == []
    hear(site, reading_line(A, 2), 130)
    assert silent_at(site, 131) == [B]


def test_a_mote_that_has_gone_from_the_bench_to_the_field_is_not_silenced_by_a_pulled_cable():
    site = site_with_one_cable()
    site.hear("bench", *parse(reading_line(B, 1)), "b0000001", 1)
    site.unplug("bench", 2)
    hear(site, status_line(A, B, 1), 3)
    site.unplug("tty", 4)
    site.find_silent(100, {A, B})
    assert [mote.label for mote in site.motes.values() if mote.silent] == ["shed"]


def test_a_record_that_is_sent_again_holds_no_new_reading():
    site = site_with_one_cable()
    site.interval_s = 60
    same = {"values": {"t": 1.0}, "uptime_s": 100}
    hear(site, status_line(A, B, 1, **same), 2)
    assert site.repeats_a_reading(parse(status_line(A, B, 2, **same | {"uptime_s": 120}))[1])
    assert not site.repeats_a_reading(parse(status_line(A, B, 2, **same | {"uptime_s": 700}))[1])
