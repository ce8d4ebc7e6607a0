"""A simulation's result in words, for the terminal and the page alike."""

from motewise_host.reports import outcome_text
from motewise_host.text import terminal, wording
from motewise_host.text.wild_values import outside_notes, whose_rows
from motewise_host.text.wording import counted, percent
from motewise_sim.simulation import Simulation


def headline(result: Simulation) -> str:
    motes = counted(result.motes - len(result.dead), "mote")
    rounds = counted(result.rounds, "round")
    if not result.converged:
        return f"{motes} had not agreed after {rounds}."
    classes = counted(len(result.classes), "class", "classes")
    return f"{motes} {'found' if result.motes == 1 else 'agreed on'} {classes} in {rounds}."


def choice(result: Simulation) -> str:
    """Why `-k auto` chose as it did."""
    tried = len(result.evidence)
    k = next(each.k for each in result.evidence if each.chosen)
    why = (
        "the most that are tried, and more may fit better"
        if k == tried
        else "as more add too little"
    )
    return f"Of 1 to {tried} classes, chose {k}, {why}."


def notes(result: Simulation) -> list[str]:
    """What was left out, and why."""
    found = []
    if result.out_of_range:
        rows = counted(result.out_of_range, "row")
        found.append(f"Skipped {rows} outside {outcome_text.valid_ranges(result)}.")
    found += outside_notes(result.outside)
    if result.strays:
        found.append(
            "Skipped a few readings, far from all others, that would have taken a class:"
            f" {whose_rows(result.strays)}."
        )
    fate = "Left out, with no two-way link or no valid reading"
    return found + outcome_text.absences(result, fate)


def print_result(result: Simulation) -> None:
    terminal.say(headline(result))
    if result.evidence:
        terminal.say(choice(result))
    if result.classes:
        outcome_text.print_classes(result)
        terminal.say()
        means = zip(result.features, outcome_text.robust_mean(result), strict=True)
        terminal.say("Robust mean: " + ", ".join(f"{name} {value}" for name, value in means))
    terminal.say(
        f"{counted(result.readings, 'reading')}, {result.skipped:,} skipped."
        f" Coverage {percent(result.coverage)}. Each mote sent"
        f" {wording.rounded(result.frames_per_mote)} frames, {result.bytes_per_mote:,.0f} bytes."
    )
    if result.radio_on is not None:
        terminal.say(f"A battery mote's radio was on {percent(result.radio_on)} of the time.")
