"""A mote takes no update but its owner's, whole and for the first time."""

from dataclasses import replace

import pytest

from motewise.device.update import messages
from motewise_host.config import key
from motewise_host.push.goal import Goal
from motewise_host.push.orders import Channel
from motewise_host.push.stream import Stream
from pushing import LIMIT, NEW_KEY


def serve_for(site, seconds):
    end = site.now + 1000 * seconds
    site.serve(lambda: site.now > end)


def hold_back(site):
    """A push that has heard m1, and gives only the orders that the test adds."""
    site.begin()
    campaign = site.owner.campaign
    track = campaign.tracks[campaign.goal.ids["m1"]]
    site.serve(lambda: track.report)
    campaign.tick = lambda *_: None
    site.owner.edit(*LIMIT)
    goal = Goal(site.owner.fleet, site.owner.keys, ["settings"])
    return campaign.stream, goal, track


def give(channel, report, update, counter=1):
    channel.switch(report.boot, channel.stage(report.boot, counter, update), 1, 60)


@pytest.mark.parametrize("secret", ["its own", "the fleet's key", "another board's", "none"])
def test_only_a_boards_own_secret_installs_anything(bench, secret):
    site = bench(2)
    stream, goal, track = hold_back(site)
    stolen = site.boards[0].json("motewise.key")
    known = {"its own": goal.secret("m1").hex(), "none": "00" * 16}
    known |= {"the fleet's key": stolen["key"], "another board's": stolen["secret"]}
    channel = Channel(stream, goal.ids["m1"], bytes.fromhex(known[secret]))
    give(channel, track.report, goal.update("m1", track.report))
    serve_for(site, 10)
    assert site.boards[1].limit == (2 if secret == "its own" else -5)


def test_any_changed_byte_voids_an_update(bench):
    site = bench(2)
    stream, goal, track = hold_back(site)
    update = goal.update("m1", track.report)
    for number in range(24):
        start = stream.end
        altered = replace(update, shared=[update.shared[0] + messages.checksum(b"%d" % number)])
        give(track.channel, track.report, altered)
        piece = range(start + messages.ENTRY_HEADER, stream._data.index(goal.ids["m1"], start))
        order = range(piece.stop + messages.ENTRY_HEADER, stream._data.rindex(goal.ids["m1"]))
        switch = range(order.stop + messages.ENTRY_HEADER, stream.end)
        span = (piece, order)[number % 2] if number < 20 else switch
        if span is switch:
            del stream._data[start:]
            give(track.channel, track.report, update)
            span = range(stream._data.rindex(goal.ids["m1"]) + messages.ENTRY_HEADER, stream.end)
        stream._data[span[number * 37 % len(span)]] ^= 1 << number % 8
    serve_for(site, 40)
    assert track.report.state == messages.READY and not site.boards[1].resets
    give(track.channel, track.report, update)
    serve_for(site, 10)
    assert site.boards[1].limit == 2


def test_an_update_needs_a_higher_counter(bench):
    site = bench(2)
    _, goal, track = hold_back(site)
    give(track.channel, track.report, goal.update("m1", track.report), counter=0)
    serve_for(site, 10)
    assert "later update" in track.report.why and not site.boards[1].resets


def test_a_recorded_update_does_nothing_by_cable_or_by_radio(bench):
    site = bench(2)
    first, second = site.boards
    site.owner.edit(*LIMIT)
    assert site.push()["updated"] == ["m0", "m1"]
    recorded, frames = site.owner.campaign.stream, [frame for _, frame in first.radio.sent]
    site.owner.edit(*reversed(LIMIT))
    assert site.push()["updated"] == ["m0", "m1"]
    site.run(90)

    written = len(second.flash.opened_to_write)
    for frame in frames:
        second.radio.espnow.deliver(first.radio.mac, frame)
        site.run(0.03)
    assert len(frames) > 20 and len(second.flash.opened_to_write) == written

    recorded.beat = 1  # as a stolen board could, with the fleet's key and fresh adverts
    site.begin(stream=recorded)
    site.owner.campaign.hear = site.owner.campaign.tick = lambda *_: None
    serve_for(site, 20)
    assert all("motewise.push/0" in board.flash.files for board in site.boards)
    assert [(board.limit, len(board.resets)) for board in site.boards] == [(-5, 2)] * 2


def test_only_the_owner_can_confirm_a_trial(bench):
    site = bench(2)
    stream, goal, track = hold_back(site)
    give(track.channel, track.report, goal.update("m1", track.report))
    site.serve(lambda: track.report.state == messages.ON_TRIAL)
    for name in "key", "secret":
        stolen = bytes.fromhex(site.boards[0].json("motewise.key")[name])
        Channel(stream, goal.ids["m1"], stolen).keep(track.report.boot)
    serve_for(site, 70)
    assert site.boards[1].limit == -5 and "did not confirm" in track.report.why


def test_a_board_that_is_left_out_passes_the_new_key_on_and_cannot_read_it(bench):
    site = bench(3)
    site.in_range = lambda a, b: True
    assert site.push(key=NEW_KEY, left_out=["m1"])["updated"] == ["m0", "m2"]
    thief, stream = site.boards[1], site.owner.campaign.stream
    assert [b.json("motewise.key")["key"] == NEW_KEY for b in site.boards] == [True, False, True]
    assert thief.flash.files["motewise.push/0"] in stream._data
    for spelling in NEW_KEY.encode(), bytes.fromhex(NEW_KEY):
        assert spelling not in stream._data + b"".join(thief.flash.files.values())


def test_a_report_counts_only_under_its_boards_secret_and_in_its_stream(bench):
    site = bench(2)
    site.begin()
    campaign, heard = site.owner.campaign, []
    campaign.hear = lambda data, _: heard.append(data)
    mote = campaign.goal.ids["m1"]
    site.serve(lambda: any(data[:4] == mote for data in heard))
    report = next(data for data in heard if data[:4] == mote)
    assert campaign.tracks[mote].channel.open(report).counter == 0
    assert not campaign.tracks[mote].channel.open(report[:-1] + bytes([report[-1] ^ 1]))
    assert not Channel(campaign.stream, mote, campaign.goal.secret("m0")).open(report)
    assert not Channel(Stream(), mote, campaign.goal.secret("m1")).open(report)


def test_an_old_copy_of_the_key_file_does_not_bring_a_revoked_key_back(bench, tmp_path):
    site, path = bench(2), tmp_path / "fleet.key"
    backup = path.read_text()
    key.write(path, NEW_KEY)  # as a rekey that was stopped just before the switch leaves it
    assert site.push()["updated"] == ["m0", "m1"]
    path.write_text(backup)
    site.owner.edit(*LIMIT)
    assert site.push(answer=True)["failed"] == ["m0", "m1"]
    assert "never had its key" in site.owner.why("m0")
    assert [board.json("motewise.key")["key"] for board in site.boards] == [NEW_KEY] * 2
    assert site.push(key="77" * 16)["updated"] == ["m0", "m1"]


def test_another_owners_push_fails(bench):
    site = bench(1)
    assert site.push(owner="77" * 32)["failed"] == ["m0"]
    assert "lacks its secret" in site.owner.why("m0")


def test_a_stream_that_comes_back_from_a_backup_uses_no_nonce_again():
    sealed = set()
    for _ in range(2):
        stream = Stream(bytes(8))
        Channel(stream, b"mote", bytes(16)).keep(b"boot")
        stream.publish()
        sealed.add(stream.chunk(0)[messages.ENTRY_HEADER + messages.SALT_BYTES :])
    assert len(sealed) == 2
