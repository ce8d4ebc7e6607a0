"""The page in headless Chromium, against a real monitor on whose port the tests play the boards."""

import re
import signal
import time

import pytest
from playwright.sync_api import expect

from made_up_site import FEATURES, Site, chromium
from motewise_host.web.guard import STATIC
from virtual_fleet import boot_line, model_line, reading_line

NAMES = ["door", "bench", "frame", "vents", "boiler"]
SIZES = {"phone": (360, 740), "desk": (1280, 800)}
MARKUP = '<img src=x onerror="document.title=1">'
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, NAMES)


@pytest.fixture
def visit(browser, site):
    """Opens the page. It must throw no error, break no policy, and ask no other server."""
    faults, contexts = [], []

    def visit(size="desk", url=None):
        viewport = dict(zip(("width", "height"), SIZES[size], strict=True))
        contexts.append(browser.new_context(viewport=viewport, has_touch=size == "phone"))
        page, url = contexts[-1].new_page(), url or site.url
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(url) or faults.append(asked.url))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def fits(page):
    return page.evaluate(
        "[document.documentElement, document.querySelector('dialog')]"
        ".every(box => box.scrollWidth <= box.clientWidth)"
    )


@pytest.mark.parametrize("size", SIZES)
def test_a_grower_sees_an_alarm_looks_into_it_and_answers_it(site, visit, size):
    site.fill_log(days=20)
    bench = site.ids["bench"]
    with site.monitored():
        page = visit(size)
        expect(page.locator("h1")).to_have_text("No alarms so far")
        for name in NAMES:
            site.report(name)
        site.send(model_line(site.ids["door"]))
        expect(page.locator("h1")).to_have_text("All is well")
        expect(page.locator(".tile h3")).to_have_text(sorted(NAMES))
        expect(page.locator(".classes li").first).to_contain_text(
            re.compile(r"75% of readings.*21 ± 2\s°C.*50 ± 3%", re.S)
        )
        door, vents, boiler = (
            page.locator(".spot", has_text=name).bounding_box()
            for name in ("door", "vents", "boiler")
        )
        assert (vents["x"] - door["x"]) / (boiler["y"] - door["y"]) == pytest.approx(18 / 4, 0.05)

        site.alarm("bench")
        site.alarm("frame", "below_limit", 0.9)
        expect(page).to_have_title("2 alarms · greenhouse")
        expect(page.locator(".problem .why span")).to_have_text(
            [
                "temperature 0.9 °C is below its limit of 2",
                "temperature 31.5 °C, usually 17.5 to 20.5",
            ]
        )
        expect(page.locator(".problem").first.get_by_role("button")).to_have_text(["Identify"])
        expect(page.locator(".events li").first).to_contain_text("frame temperature 0.9")
        assert fits(page)

        page.locator(".spot.alarm", has_text="bench").click()
        sheet = page.get_by_role("dialog")
        for span in "hour", "week", "month", "year", "day":
            sheet.get_by_role("button", name=span).click()
            expect(sheet.locator(f"[data-span={span}] canvas")).to_have_count(len(FEATURES))
            expect(sheet.locator("output").first).to_contain_text(re.compile(r"to 31\.5\s°C"))
            expect(sheet.locator(".events li").first).to_contain_text("still on")
        sheet.locator(".chart").first.hover()
        expect(sheet.locator("output").first).to_contain_text("usually")
        assert fits(page)
        page.go_back()
        expect(sheet).to_be_hidden()

        card = page.locator(".problem", has_text="bench")
        card.get_by_role("button", name="Snooze").click()
        card.get_by_role("button", name="2 h").click()
        site.wire.expect(f"#snooze {bench} 7200\n")
        expect(card.get_by_role("status")).to_have_text("Sent. Waiting for bench to confirm…")
        still_on = {"alarm": 1, "causes": [{"reason": "history", "feature": "temperature"}]}
        site.report("bench", why="snooze", snooze_s=7200, **still_on)
        expect(card.get_by_role("status")).to_have_text("Confirmed: bench is snoozed for 2 h.")
        expect(card.locator(".badge")).to_have_text(["alarm", "snoozed"])

        card.get_by_role("button", name="Accept").click()
        card.get_by_role("button", name="Yes, this is normal").click()
        site.wire.expect(f"#accept {bench}\n")
        site.alarm("bench", change="adopted")
        site.report("bench", why="accept")
        expect(page.locator("h1")).to_have_text("1 alarm")
        expect(page.locator(".toasts")).to_have_text("Confirmed: bench now takes this for normal.")


def test_what_goes_unheard_is_said_and_the_page_finds_a_new_monitor(site, visit):
    with site.monitored():
        page = visit("phone")
        hasty = (STATIC / "actions.js").read_text().replace("PATIENCE_S = 60", "PATIENCE_S = 1")
        page.route("**/actions.js", lambda r: r.fulfill(body=hasty, content_type="text/javascript"))
        page.reload()
        page.locator(".tile", has_text="vents").click()
        page.get_by_role("button", name="Identify").click()
        site.wire.expect(f"#identify {site.ids['vents']}\n")
        site.report("bench", why="identify")  # not the mote that was asked
        expect(page.locator("dialog .feedback")).to_contain_text("vents has not confirmed")
        site.report("vents", why="identify")
        expect(page.locator("dialog .feedback")).to_have_text("Confirmed: vents is blinking.")
        page.get_by_role("button", name="Close").click()

        site.alarm("bench", "site")
        expect(page.locator(".problem.site")).to_contain_text(
            "temperature has changed across the site, on 1 mote (bench)"
        )
        site.send(boot_line(site.ids["door"], "door", "info", epoch_ms=100))
        expect(page.locator(".problem.silent", has_text="boiler")).to_contain_text("not heard")
        site.unplug()
        expect(page.locator("h1")).to_have_text("The monitor cannot hear the fleet")
        page.locator(".tile", has_text="vents").click()
        page.get_by_role("button", name="Identify").click()
        expect(page.locator("dialog .feedback")).to_contain_text("Not sent. No mote is attached")
        page.keyboard.press("Escape")
    expect(page.locator("h1")).to_have_text("No contact with the monitor")
    with site.monitored(site.port):
        site.alarm("frame")
        expect(page.locator("h1")).to_contain_text("1 alarm")


def test_a_monitor_that_hangs_is_not_taken_for_all_being_well(site, visit):
    with site.monitored() as monitor:
        page = visit()
        expect(page.locator(".pulse")).to_have_text("Live")
        monitor.send_signal(signal.SIGSTOP)
        try:
            page.clock.set_system_time(time.time() + 60)  # as on waking
            expect(page.locator("h1")).to_have_text("No contact with the monitor")
        finally:
            monitor.send_signal(signal.SIGCONT)
        expect(page.locator(".pulse")).to_have_text("Live")


def test_names_stay_text_and_fleet_toml_is_followed(site, visit):
    stranger = "abcdef01"
    with site.monitored():
        page = visit("phone")
        site.send(boot_line(stranger, MARKUP + "w" * 150, "info", features=[MARKUP]))
        site.send(model_line(stranger))
        causes = [{"reason": "history", "feature": MARKUP}]
        site.send(reading_line(stranger, 20, values={MARKUP: 1}, alarm=1, causes=causes))
        expect(page.locator(".problem .why")).to_contain_text(MARKUP)
        expect(page.locator(".classes dt").first).to_have_text(MARKUP)
        page.locator(".problem a").click()
        expect(page.locator("#mote-name")).to_contain_text(MARKUP)
        expect(page.locator("figcaption span")).to_have_text(MARKUP)
        assert page.locator("img").count() == 1 and fits(page)

        fleet = site.folder / "fleet.toml"
        fleet.write_text('board = "esp32"\n' + re.sub("position.*\n", "", fleet.read_text()))
        expect(page.locator(".plan")).to_have_count(0)
        expect(page.locator(".tile", has_text="door")).to_contain_text("old firmware")


def test_the_token_is_asked_for_once(site, visit):
    with site.monitored():
        # Chromium takes this name for loopback, and the monitor for a proxy's.
        url = f"http://pi.localhost:{site.port}/"
        page = visit("phone", url)
        token = (site.folder / "fleet.db-token").read_text().strip()
        page.get_by_label("Enter the token").fill("guess")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That is not the token.")
        page.get_by_label("Enter the token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(".tile")).to_have_count(len(NAMES))
        assert page.url == url
        page.reload()
        expect(page.locator(".tile")).to_have_count(len(NAMES))
