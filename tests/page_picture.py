"""Makes docs/page.png of a made-up site: `PYTHONPATH=tests python tests/page_picture.py`."""

import io
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from PIL import Image

from made_up_site import FEATURES, Site, chromium, weather
from support import ROOT

NAMES = ["door", "bench", "propagator", "vents", "porch", "seedlings", "tomatoes", "peppers"]
HEIGHT = 900
WARM_S = 5400


def warm_up(site, name):
    """For the last hour and a half. Returns its last values."""
    query = (
        "UPDATE readings SET v0 = v0 + 7 * min((time - ?1) / 3000, 1) WHERE mote = ?2 AND time > ?1"
    )
    with closing(sqlite3.connect(site.log)) as db, db:
        db.execute(query, (time.time() - WARM_S, site.ids[name]))
        db.execute("DELETE FROM incidents WHERE mote = ?", [site.ids[name]])
        last = "SELECT round(v0, 1), round(v1, 1) FROM readings WHERE mote = ? ORDER BY line DESC"
        return dict(zip(FEATURES, db.execute(last, [site.ids[name]]).fetchone(), strict=True))


def shot(browser, url, width, scheme, awaited):
    page = browser.new_page(
        viewport={"width": width, "height": HEIGHT}, color_scheme=scheme, locale="en-GB"
    )
    page.goto(url)
    page.wait_for_selector(awaited)
    page.evaluate("document.activeElement.blur()")
    return Image.open(io.BytesIO(page.screenshot()))


with tempfile.TemporaryDirectory() as folder, chromium() as browser:
    site = Site(Path(folder), NAMES)
    site.fill_log(days=2)
    warm = warm_up(site, "propagator")
    with site.monitored():
        for name in NAMES:
            site.report(name, **{"values": warm} if name == "propagator" else {})
        usual = round(weather(time.time())[0] + site.offsets["propagator"])
        site.alarm(
            "propagator", "neighbours", warm["temperature"], ago_s=WARM_S - 900, expected=usual
        )
        site.alarm("porch", "below_limit", 0.9, ago_s=420)
        desk = shot(browser, site.url, 1180, "light", ".events li:has-text('its limit')")
        phone = shot(browser, f"{site.url}#mote-{site.ids['propagator']}", 390, "dark", "canvas")
both = Image.new("RGB", (desk.width + phone.width, HEIGHT))
both.paste(desk)
both.paste(phone, (desk.width, 0))
both.quantize(192, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(
    ROOT / "docs/page.png", optimize=True
)
