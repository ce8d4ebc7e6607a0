"""python -m papers PAGE.html [--small]"""

import argparse
import sys
from pathlib import Path

from motewise_host.text import kinds, writing
from motewise_sim.errors import BAD_INPUT, FAILED, InputError, JobError
from papers import birch, gossip, pens
from papers.lab import Finding, Lab
from papers.page import papers_page


def write_page(path: Path, small: bool) -> None:
    writing.check_writable((path, kinds.PAGE), inputs=[], force=False)
    findings: dict[str, list[Finding]] = {}
    for paper in gossip, birch, pens:
        print(paper.PAPER, flush=True)
        for finding in paper.findings(Lab(small)):
            print(f"  {'holds' if finding.holds else 'DOES NOT HOLD'}: {finding.title}", flush=True)
            findings.setdefault(paper.PAPER, []).append(finding)
    papers_page(findings, small).write(path)
    print(f"Wrote {path}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m papers", description="Run the papers' claims.")
    parser.add_argument("page", type=Path, help="the HTML file to write")
    parser.add_argument("--small", action="store_true", help="fewer and smaller runs")
    given = parser.parse_args()
    try:
        write_page(given.page, given.small)
    except (InputError, JobError) as error:
        print(f"papers: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
