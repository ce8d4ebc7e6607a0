"""`make papers`, in its small form."""

import html
import re
import subprocess
import sys

from support import ROOT

# These do not depend on the size of the trial, nor on the machine's speed.
SURE = [
    "The eight-sample example",
    "Variance decides a class",
    "The robust mean",
    "Convergence on any topology",
    "Convergence in large networks",
    "Motes with different rules",
    "Clustering features add",
    "Indifference to order",
    "DBSCAN with no central site",
    "Messages against peers",
    "Messages against dimensions",
    "At most two messages for an arbiter",
]
# On so small a table, the busiest peer has more traffic than a central site.
FAILING = "No peer bears a central site's load"


def test_the_page_judges_every_claim_and_owns_up_to_one_that_fails(tmp_path):
    command = [sys.executable, "-m", "papers", tmp_path / "papers.html", "--small"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    page = html.unescape((tmp_path / "papers.html").read_text("utf-8"))
    verdicts = dict(re.findall(r">([^<>]+)</t[dh]>\s*<td[^>]*>(Holds|Does not hold)<", page))
    held = sum(verdict == "Holds" for verdict in verdicts.values())
    assert f"{held} of {len(verdicts)} claims hold" in page
    assert all(f"<h2>{title}</h2>" in page for title in verdicts)
    assert verdicts.pop("Linear time in fixed memory")
    assert verdicts == dict.fromkeys(SURE, "Holds") | {FAILING: "Does not hold"}
    assert 'class="warning">Does not hold. The busiest peer has' in page
    assert page.count("<figure>") >= 10 and "-8.00, 109.00" in page
