"""The monitor, its page and its broker, with 200 motes and a year's log.

The logs are made up, and kept in the temporary folder as motewise-bench-*.db; a run needs 7 GB
there. The boards are played on a pseudo-terminal, and Chromium and Mosquitto run on this machine.
`bench_monitor.py 30` takes logs of 30 days.
"""

import gzip
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from brokers import Mosquitto, Subscriber
from made_up_site import Site, chromium
from motewise_host.log import database
from motewise_host.web.history import SPANS
from support import ROOT
from virtual_fleet import query, wait_for

DAYS = float(sys.argv[1]) if sys.argv[1:] else 365
NAMES = [f"mote-{number}" for number in range(200)]
RELEASED = ROOT / "tests/released/fleet.db.gz"
KEPT_S = 6 * 3600  # after which a log no longer reaches up to now
TRIES = 5
ALARMS = 20
FLOODS, ROUNDS_A_FLOOD = 10, 72  # each is half a day of the fleet's records

# When the page has painted what `selector` picks
WHEN_SHOWN = """selector => new Promise(resolve => {
    const look = () => document.querySelector(selector)
        ? requestAnimationFrame(() => setTimeout(() => resolve(Date.now() / 1000)))
        : setTimeout(look, 2);
    look();
})"""


def say(what, times):
    print(f"{what:50} {statistics.median(times):6.2f} s, at worst {max(times):.2f}", flush=True)


def cpu_s(monitor):
    return sum(psutil.Process(monitor.pid).cpu_times()[:2])


def all_cpu_s():
    """Of all that this bench has started."""
    times = (child.as_dict(["cpu_times"])["cpu_times"] for child in psutil.Process().children(True))
    return sum(sum(each[:4]) for each in times if each)


@contextmanager
def greenhouse(released=False):
    version = "released" if released else database.LOG_VERSION
    kept = Path(tempfile.gettempdir(), f"motewise-bench-{DAYS:g}d-{version}.db")
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), NAMES, columns=20)
        if not kept.exists() or time.time() > kept.stat().st_mtime + KEPT_S:
            if released:
                site.log.write_bytes(gzip.decompress(RELEASED.read_bytes()))
            site.fill_log(DAYS)
            site.log.replace(kept)
        shutil.copyfile(kept, site.log)
        with site.log.open("rb") as file:  # or the monitor's first commit would wait for the copy
            os.fsync(file.fileno())
        yield site


def upgrade():
    with greenhouse(released=True) as site:
        start, start_cpu = time.time(), time.process_time()
        with database.opened(site.log, "rwc"):
            took, cpu = time.time() - start, time.process_time() - start_cpu
        print(f"{'Upgrading a released log':50} {took:6.2f} s, {cpu:.2f} s of CPU", flush=True)


def report_all(site):
    for name in NAMES:
        site.report(name)


def open_page(browser, site):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    load(page, site)
    return page


def load(page, site):
    start = time.time()
    page.goto(site.url, wait_until="commit")
    return page.evaluate(WHEN_SHOWN, f".tiles li:nth-child({len(NAMES)}) .value") - start


def openings(page, site):
    times, cpus = [], []
    for _ in range(TRIES):
        page.goto("about:blank")
        page.context.new_cdp_session(page).send("Network.clearBrowserCache")
        time.sleep(1)
        start = all_cpu_s()
        times.append(load(page, site))
        cpus.append(all_cpu_s() - start)
    say("The page opens, with an empty cache", times)
    say("  its CPU time, in the monitor and the browser", cpus)


def histories(page, site):
    for span in SPANS:
        times = []
        for name in random.sample(NAMES, TRIES):
            opening = f"""async id => {{
                (await import("./static/state.js")).update({{ span: "{span}", history: null }});
                const start = Date.now() / 1000;
                location.hash = `mote-${{id}}`;
                return await ({WHEN_SHOWN})("dialog[open] [data-span={span}] canvas") - start;
            }}"""
            times.append(page.evaluate(opening, site.ids[name]))
            page.keyboard.press("Escape")
            page.wait_for_function("() => !location.hash")
        say(f"A mote's {span} opens", times)


def alarms(page, site, heard, when):
    to_page, to_broker, cpus = [], [], []
    for name in random.sample(NAMES[1:], ALARMS):
        card = f'.problem a[href="#mote-{site.ids[name]}"]'
        page.evaluate(f"card => {{ window.shown = ({WHEN_SHOWN})(card); }}", card)
        time.sleep(random.uniform(0.3, 0.5))  # at any moment of the monitor's loop
        heard.messages.clear()
        start_cpu, start = all_cpu_s(), time.time()
        site.alarm(name)
        while not any(event["event"] == "alarm" for event in heard.events()):
            assert time.time() < start + 60
            time.sleep(0.005)
        to_broker.append(time.time() - start)
        to_page.append(page.evaluate("window.shown") - start)
        cpus.append(all_cpu_s() - start_cpu)
        site.alarm(name, value=19, change="clear")
        page.wait_for_selector(card, state="detached")
    say(f"An alarm reaches the page{when}", to_page)
    say("  its CPU time, in the monitor and the browser", cpus)
    say(f"An alarm reaches the broker{when}", to_broker)


def summing_up(site, monitor, start):
    while site.get(f"api/motes/{NAMES[0]}/history?span=week")["ready"] < 1:
        time.sleep(2)
    size = Path(f"{site.log}-hours").stat().st_size
    print(
        f"{'Summing up the log, once':50} {time.time() - start:6.0f} s,"
        f" {cpu_s(monitor):.0f} s of CPU, {size / 1e6:.0f} MB",
        flush=True,
    )


def memory(browser, site, monitor):
    sizes = []
    for _ in range(FLOODS):
        page = open_page(browser, site)
        ((last,),) = query(site.log, "SELECT max(id) FROM lines")
        for number in range(ROUNDS_A_FLOOD):
            report_all(site)
            name = random.choice(NAMES[1:])
            site.alarm(name)
            site.alarm(name, value=19, change="clear")
            site.get(f"api/motes/{name}/history?span={list(SPANS)[number % len(SPANS)]}")
        due = last + ROUNDS_A_FLOOD * (len(NAMES) + 2)
        wait_for(lambda due=due: query(site.log, "SELECT 1 FROM lines WHERE id >= ?", due), 600)
        page.context.close()
        sizes.append(psutil.Process(monitor.pid).memory_info().rss / 2**20)
    records = ROUNDS_A_FLOOD * len(NAMES)
    print(f"Memory after each {records:,} records, in MB:", *(f"{size:.1f}" for size in sizes))


def main():
    random.seed(0)
    upgrade()
    with (
        greenhouse() as site,
        Mosquitto(site.folder) as broker,
        Subscriber(broker) as heard,
        chromium() as browser,
    ):
        ((rows,),) = query(site.log, "SELECT max(line) FROM readings")
        print(f"{len(NAMES)} motes, {rows:,} readings, {site.log.stat().st_size / 1e9:.1f} GB")
        start = time.time()
        with site.monitored("0", "--mqtt", broker.url) as monitor:
            took, cpu = time.time() - start, cpu_s(monitor)
            print(
                f"{'The monitor starts, and greets its board':50} {took:6.2f} s, {cpu:.2f} s of CPU"
            )
            report_all(site)
            page = open_page(browser, site)
            alarms(page, site, heard, ", while summing up")
            summing_up(site, monitor, start)
            report_all(site)
            openings(page, site)
            histories(page, site)
            alarms(page, site, heard, "")
            page.context.close()
            memory(browser, site, monitor)


if __name__ == "__main__":
    main()
