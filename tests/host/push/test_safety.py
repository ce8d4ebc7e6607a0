"""No update bricks a mote. Whole boards, on fake hardware."""

import json
from contextlib import closing

import pytest

from fakes.flash import Flash, PowerCut
from fakes.world import World
from motewise_host.boards import bundle, linked
from pushing import LIMIT, NEW_KEY, OLD_BUNDLE, PROBE, WITH_PROBE, Life, PushedBoard, older_bundle
from support import sized


def program(files):
    """What an update changes whole or not at all."""
    others = ("motewise.json", "motewise.own")
    return {p: files[p] for p in files if not p.startswith("motewise.") or p in others}


def record_every_write(flash):
    """The flash as a power cut would leave it: before each change, and within each write."""
    states, change = [], flash.change

    def record():
        states.append((dict(flash.files), set(flash.folders)))
        before = states[-2][0] if states[1:] else flash.files
        for path in flash.opened_to_write[-1:]:
            if len(flash.files.get(path, "")) > len(before.get(path, flash.files.get(path, ""))):
                states.append((flash.files | {path: flash.files[path][:-1]}, set(flash.folders)))
        change()

    flash.change = record
    return states


def boot_guard(files, folders, cut_at=None):
    flash = Flash()
    flash.files, flash.folders, flash.cut_at_change = dict(files), set(folders), cut_at
    for _ in range(3):  # a cut, a trial that nobody confirms, and the way back
        try:
            if "motewise.trial" in flash.listdir():
                Life(flash).load(bundle.GUARD).boot()
        except PowerCut:
            pass
    return flash


def test_a_power_cut_at_any_write_leaves_the_old_version_or_the_new(bench):
    site = bench(1, code=older_bundle("xtensawin"))
    (board,) = site.boards
    board.type(b"#save\n")
    site.run(1)
    old, learned = program(board.flash.files), board.last("checkpoint")["weight"]
    site.owner.edit(*LIMIT)
    site.owner.edit('"probe.py"', '"probe.py", "parts/more.py"')
    (site.owner.path.parent / "parts").mkdir()
    site.owner.write("parts/more.py", "WARM = 21\n")
    site.owner.write("probe.py", PROBE.replace("20", "21"))
    states = record_every_write(board.flash)
    assert site.push(firmware=True, key=NEW_KEY)["updated"] == ["m0"]
    new = program(board.flash.files)
    assert new.keys() - old.keys() and old.keys() - new.keys() and len(states) > 2000

    has_switched, versions = False, []
    for number, (files, folders) in enumerate(states):
        in_trial = any(path.startswith("motewise.trial/") for path in files)
        has_switched |= in_trial
        flash = boot_guard(files, folders)
        assert program(flash.files) in (old, new), number
        versions.append(program(flash.files) == new)
        secrets = json.loads(flash.files["motewise.key"])
        assert (secrets["key"] == NEW_KEY, secrets["counter"]) == (has_switched, has_switched)
        for cut_at in range(1, flash.changes + 1, sized(23, 1)):  # and again, as it recovers
            again = boot_guard(files, folders, 1 + (cut_at + number) % flash.changes)
            assert program(again.files) in (old, new), (number, cut_at)
            assert json.loads(again.files["motewise.key"]) == secrets
        if not number % sized(8 if in_trial else 300, 1 if in_trial else 10):
            with closing(World()) as world:
                booted = PushedBoard(world, files)
                booted.flash.folders = set(folders)
                world.run(1)
            runs = booted.last("boot")["bundle"], booted.temperature, booted.limit
            assert runs in [(OLD_BUNDLE, 20, -5), (linked.bundle_id(), 21, 2)]
            assert booted.last("boot")["restored"] >= learned and not booted.events("error")
    assert versions == sorted(versions) and versions[-1]


def with_main(text):
    def change(owner):
        owner.edit('"probe.py"', '"probe.py", "main.py"')
        owner.write("main.py", text)

    return change


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda owner: owner.write("probe.py", "raise OSError('no bus')"), "OSError: no bus"),
        (lambda owner: owner.write("probe.py", "def read(): return oops"), "NameError"),
        (with_main("import nothing_of_the_kind"), "nothing_of_the_kind"),
        (with_main("import time\nwhile True: time.sleep_ms(1000)"), "it hung"),
        (with_main("pass"), "it hung"),
    ],
)
def test_a_file_that_fails_goes_back_and_says_why(bench, change, why):
    site = bench(2)
    before = [program(board.flash.files) for board in site.boards]
    change(site.owner)
    site.owner.edit(*LIMIT)
    assert site.push()["failed"] == ["m0", "m1"]
    for board, files in zip(site.boards, before, strict=True):
        assert program(board.flash.files) == files
        assert why in board.last("boot")["last_error"]
        assert board.last("boot")["restored"] == board.events("checkpoint")[0]["weight"] > 0
        assert board.temperature == 20
    assert why in site.owner.why("m0")


@pytest.mark.parametrize("wrong", [0, 1, 2])
def test_a_wrong_channel_goes_back_and_the_new_key_and_counter_stay(bench, wrong):
    site = bench(3)
    channel = 'links = [{ kind = "espnow", channel = 6 }]'
    site.owner.edit(f"[motes.m{wrong}]", f"[motes.m{wrong}]\n{channel}")
    outcome = site.push(key=NEW_KEY)
    assert outcome["failed"] == [f"m{wrong}"] and len(outcome["updated"]) == 2
    assert "went back" in site.owner.why(f"m{wrong}")
    assert [board.radio.channel for board in site.boards] == [1, 1, 1]
    secrets = [board.json("motewise.key") for board in site.boards]
    assert [(each["key"], each["counter"]) for each in secrets] == [(NEW_KEY, 1)] * 3


def test_a_wrong_wifi_password_goes_back(bench, tmp_path):
    udp = WITH_PROBE.replace('"espnow", channel = 1', '"udp", ssid = "barn"')
    site = bench(2, udp, wifi_password="pw")
    assert site.push(wifi_password="typo", key=NEW_KEY)["failed"] == ["m0", "m1"]
    for secrets in (board.json("motewise.key") for board in site.boards):
        assert (secrets["wifi_password"], secrets["key"]) == ("pw", NEW_KEY)


def test_a_full_flash_is_named_and_loses_nothing(bench):
    site = bench(2)
    site.boards[1].flash.size = 120_000
    site.owner.edit('"probe.py"', '"probe.py", "table.txt"')
    site.owner.write("table.txt", "".join(map(str, range(6000))))
    before = program(site.boards[1].flash.files)
    outcome = site.push()
    assert (outcome["updated"], outcome["failed"]) == (["m0"], ["m1"])
    assert "no room" in site.owner.why("m1") and not site.boards[1].resets
    assert program(site.boards[1].flash.files) == before
    assert not {"motewise.new", "motewise.push"} & set(site.boards[1].flash.listdir())


@pytest.mark.parametrize("name", ["json.py", "lib/machine.py"])
def test_no_file_takes_the_place_of_what_the_guard_imports(bench, tmp_path, name):
    site = bench(1)
    (tmp_path / "lib").mkdir()
    site.owner.edit('"probe.py"', f'"probe.py", "{name}"')
    site.owner.write(name, "raise OSError")
    assert site.push()["failed"] == ["m0"] and name in site.owner.why("m0")
    assert name not in site.boards[0].flash.files


def test_an_alarm_within_a_trial_that_fails_is_still_told(bench):
    site = bench(1)
    (board,) = site.boards
    cold_spell = PROBE.replace("20", "next(spell, 20)") + "spell = iter([-8] * 5)\n"
    site.owner.write("probe.py", cold_spell)
    site.begin()
    site.serve(lambda: board.resets)
    site.run_until(lambda: len(board.resets) == 2, 200)  # nobody confirms it

    def frosts():
        causes = board.events("cause")
        return [(c["change"], c["id"], c["value"]) for c in causes if c["reason"] == "below_limit"]

    during = frosts()
    assert [change for change, *_ in during] == ["alarm", "clear"]
    site.run(3)
    resend = f"#resend {board.last('boot')['mote']}\n".encode()
    board.type(resend)
    site.run(1)
    assert frosts() == during * 2

    board.type(
        f"#stored {board.last('boot')['mote']} {board.last('cause')['id']}\n#save\n".encode()
    )
    site.run(2)
    board.power_cycle()
    site.run(3)
    board.type(resend)
    site.run(1)
    assert frosts() == during * 2
