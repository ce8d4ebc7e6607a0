"""What a push sends, and whom it waits for."""

import pytest

from motewise.device.update.messages import CHUNK_BYTES
from motewise.verdict import judge
from motewise_host.push import campaign
from motewise_host.push.stream import Stream
from pushing import FLEET, LIMIT, NEW_KEY, PROBE, Owner, Site

CHANNEL = "channel = 1", "channel = 6"
TABLE = "".join(map(str, range(4000)))


def add_table(owner):
    owner.edit('"probe.py"', '"probe.py", "table.txt"')
    owner.write("table.txt", TABLE)


def test_it_sends_what_differs_once_and_removes_what_is_no_longer_listed(bench):
    site = bench(3)
    site.loss = 0.3
    add_table(site.owner)
    assert site.push()["updated"] == ["m0", "m1", "m2"]
    assert len(TABLE) < site.owner.campaign.stream.end < 1.5 * len(TABLE)
    assert site.boards[2].flash.files["table.txt"] == TABLE.encode()

    site.owner.write("probe.py", PROBE.replace("20", "21"))
    assert [mote["changed"] for mote in site.push()["motes"]] == [["files"]] * 3
    assert site.owner.campaign.stream.end < len(TABLE) / 2
    assert site.boards[2].temperature == 21

    assert site.push()["current"] == ["m0", "m1", "m2"]
    assert [len(board.resets) for board in site.boards] == [2, 2, 2]

    site.owner.edit(', "table.txt"', "")
    site.push()
    for board, files in zip(site.boards, site.owner.flashed({}), strict=True):
        left = {path for path in board.flash.listdir() if not path.startswith("motewise.state")}
        assert left == files.keys() | {"motewise.head"}
        assert all(board.flash.files[p] == files[p] for p in files if p != "motewise.key")


def test_it_carries_on_after_the_host_and_a_mote_are_interrupted(bench, tmp_path):
    site = bench(2)
    add_table(site.owner)
    site.begin(stream=Stream.resumed(tmp_path / "stream", "aim"))
    site.serve(lambda: len(site.boards[1].flash.files.get("motewise.push/0", b"")) > 8000)
    site.boards[1].power_cycle()
    site.run(200)  # the motes give up
    assert not any("motewise.push/live" in board.flash.files for board in site.boards)
    assert Stream.resumed(tmp_path / "stream", "another aim").end == 0

    site.said.clear()
    outcome = site.push(stream=Stream.resumed(tmp_path / "stream", "aim"))
    assert "m1" in outcome["updated"] and not outcome["pending"]
    assert all(board.flash.files["table.txt"] == TABLE.encode() for board in site.boards)
    assert sum(len(line) > CHUNK_BYTES for line in site.said) * CHUNK_BYTES < len(TABLE) - 6000
    assert not (tmp_path / "stream").exists()


def test_a_mote_that_was_off_is_pending_until_the_next_push(bench):
    site = bench(3)
    site.in_range = lambda a, b: a.number + b.number == 3
    site.owner.edit(*LIMIT)
    outcome = site.push()
    assert (outcome["updated"], outcome["pending"]) == (["m0", "m1"], ["m2"])
    site.in_range = lambda a, b: True
    site.boards[2].power_cycle()
    outcome = site.push()
    assert (outcome["updated"], outcome["pending"], site.boards[2].limit) == (["m2"], [], 2)


@pytest.mark.parametrize("answer", [False, True])
def test_it_asks_before_it_would_strand_a_mote(bench, answer):
    site = bench(3)
    site.in_range = lambda a, b: a.number + b.number == 3
    site.owner.edit(*CHANNEL)
    site.begin()
    site.serve(lambda: site.owner.campaign.question)
    assert site.owner.campaign.question == ("strand", ["m2"])
    assert site.finish(answer)["updated"] == (["m0", "m1"] if answer else [])
    assert [board.radio.channel for board in site.boards] == ([6, 6, 1] if answer else [1, 1, 1])
    assert "motewise.new" not in site.boards[1].flash.listdir()


def test_it_asks_about_a_mote_that_went_off_while_the_user_thought(bench):
    site = bench(4)
    site.in_range = lambda a, b: max(a.number, b.number) <= 3
    site.begin(key=NEW_KEY)
    push = site.owner.campaign
    site.serve(lambda: push.question)
    site.in_range = lambda a, b: max(a.number, b.number) <= 2
    decided = site.now + 30_000
    site.serve(lambda: site.now > decided)
    push.answer(True)
    site.serve(lambda: push.question or push.is_over)
    assert push.question == ("strand", ["m2", "m3"])


def test_a_stranded_mote_rejoins_by_its_cable_and_the_rest_are_current(bench):
    site = bench(3)
    site.owner.edit(*CHANNEL)
    for board, files in zip(site.boards[1:], site.owner.flashed({})[1:], strict=True):
        board.flash.files |= files
        board.power_cycle()
    site.run(5)
    outcome = site.push(answer=True)
    assert (outcome["updated"], outcome["current"]) == (["m0"], ["m1", "m2"])
    assert site.boards[0].radio.channel == 6


def test_what_one_mote_lacks_does_not_use_up_anothers_trial(bench, monkeypatch):
    monkeypatch.setattr(campaign, "TRIAL", 0)
    monkeypatch.setattr(campaign, "TRIAL_S", 4)
    site = bench(2)
    add_table(site.owner)
    site.owner.write("table.txt", TABLE * 7)
    site.boards[0].flash.files |= site.owner.flashed({})[0]
    site.owner.edit(*LIMIT)
    assert site.push()["updated"] == ["m0", "m1"]


def test_none_is_confirmed_if_one_is_lost_in_a_switch_together(bench):
    site = bench(3)
    site.owner.edit(*CHANNEL)
    site.begin()
    site.serve(lambda: site.boards[2].resets)
    site.in_range = lambda a, b: a.number + b.number == 3
    assert site.finish()["updated"] == []
    assert [board.radio.channel for board in site.boards] == [1, 1, 1]
    assert "m2 was not heard after the switch" in site.owner.why("m0")


def test_other_features_need_a_word_and_keep_the_history_of_the_rest(bench):
    site = bench(2, FLEET)
    site.owner.edit("humidity =", "light =")
    assert site.push(answer=False)["pending"] == ["m0", "m1"]
    assert site.owner.campaign.question == ("forget", ["m0", "m1"])
    assert site.push(answer=True)["updated"] == ["m0", "m1"]
    assert list(site.boards[1].last("reading")["values"]) == ["temperature", "light"]


@pytest.mark.parametrize(("sleep", "secrets"), [("light", {"key": NEW_KEY}), ("deep", {})])
def test_a_battery_mote_takes_its_update_at_a_visit_and_sleeps_again(bench, sleep, secrets):
    slow = {2: f'power = "battery"\ninterval = "5m"\nbattery = {{ sleep = "{sleep}" }}'}
    site = bench(3, FLEET.replace('"1m"', '"150s"' if sleep == "deep" else '"30s"'), slow)
    leaf = site.boards[2]
    site.run(30)
    assert not leaf.radio.powered
    site.owner.edit(*LIMIT)
    assert site.push(**secrets)["updated"] == ["m0", "m1", "m2"]
    site.run(10)
    assert leaf.limit == 2 and not leaf.radio.powered


def test_a_battery_mote_that_is_done_is_not_awaited_after_an_interruption(bench, tmp_path):
    site = bench(2, FLEET.replace('"1m"', '"30s"'), {1: 'power = "battery"'})
    site.owner.edit(*LIMIT)
    site.begin(stream=Stream.resumed(tmp_path / "stream", "aim"))
    site.serve(lambda: "m1" in site.owner.outcome["updated"] and not site.boards[1].radio.powered)
    assert site.push(stream=Stream.resumed(tmp_path / "stream", "aim"))["current"] == ["m0", "m1"]


def test_a_battery_mote_that_goes_to_rest_ends_the_push_for_nobody_else(bench):
    site = bench(2, FLEET.replace('"1m"', '"30s"'), {1: 'power = "battery"'})
    updater = site.boards[1].modules["motewise.device.update.updater"].Updater
    obey = updater._obey

    def obey_as_an_advert_is_due(self, *order):
        yield from obey(self, *order)
        self._spreader.urgent = True
        self._spreader._advertising.after(0)

    updater._obey = obey_as_an_advert_is_due
    site.begin()
    site.serve(lambda: site.owner.campaign.is_over)
    end = site.now + 10_000
    site.serve(lambda: site.now > end)
    assert ["motewise.push/live" in board.flash.files for board in site.boards] == [True, False]


def test_a_limit_reaches_a_lossy_site_within_300_rounds(tmp_path):
    site = Site(Owner(tmp_path, 24, FLEET), "geometric", 1, {"loss": 0.3, "collisions": True})
    site.run(20_000)
    site.owner.edit(*LIMIT)
    assert site.push() <= 300
    assert len(site.owner.outcome["updated"]) == 24


def test_a_mote_with_a_small_heap_steps_out_of_a_push_for_its_tick(bench, monkeypatch):
    site = bench(2)
    cramped = site.boards[1]
    cramped.heap_free = 20_000
    site.run(520)
    said = len(cramped.output)
    ticks = []
    tick_all = judge.tick_all

    def watched(parts):
        ticks.append((site.now, ["motewise.push/live" in each.flash.files for each in site.boards]))
        tick_all(parts)

    monkeypatch.setattr(judge, "tick_all", watched)
    site.begin()
    site.owner.campaign.tick = lambda *_: None  # so that the push goes on and on
    site.serve(lambda: site.now > 570_000)
    assert [in_the_push for _, in_the_push in ticks] == [[True, True], [True, False]]
    assert ticks[1][0] - ticks[0][0] < 2000
    assert "motewise.push/live" in cramped.flash.files and "error" not in cramped.output[said:]


def test_an_update_that_cannot_fit_is_refused_before_it_is_sent(bench):
    site = bench(1)
    site.boards[0].flash.size = 85_000
    add_table(site.owner)
    assert site.push()["failed"] == ["m0"] and "no room" in site.owner.why("m0")
    assert site.owner.campaign.stream.end < 100
