"""The page: every verdict first, and then each experiment."""

from collections.abc import Mapping

from motewise_host.reports.page import Page
from papers.lab import Finding


def _verdict(finding: Finding) -> str:
    return "Holds" if finding.holds else "Does not hold"


def papers_page(findings: Mapping[str, list[Finding]], small: bool) -> Page:
    """`findings` are by paper."""
    every = [finding for own in findings.values() for finding in own]
    held = sum(finding.holds for finding in every)
    page = Page(
        "The three papers, run again",
        f"{held} of {len(every)} claims hold. Each figure and verdict comes from this run.",
    )
    if small:
        page.text("This is the small form, with too few runs to settle a claim.", warning=True)
    for paper, own in findings.items():
        page.section(paper)
        rows = [(each.title, _verdict(each), each.found) for each in own]
        page.table(["Claim", "Verdict", "Found"], rows, left=3)
    for finding in every:
        page.section(finding.title, f"The paper: {finding.claim}")
        page.text(f"The trial: {finding.trial}")
        page.text(f"{_verdict(finding)}. {finding.found}", warning=not finding.holds)
        finding.show(page)
    return page
