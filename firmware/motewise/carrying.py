"""Carries what a mote has learned over to other features or ranges. Loaded only for that.

Each feature that the mote still has keeps its history. The summary is kept if it has all of the
model's features. The model is not: the fleet makes a new one from the summaries.
"""

from __future__ import annotations

from motewise.base.config import Config, Feature
from motewise.base.saved import Saved, reader
from motewise.birch.entries import HEADER_WORDS, Entries
from motewise.birch.feature import DIMS
from motewise.birch.refitting import refit
from motewise.verdict.convert import kept_axes
from motewise.verdict.judge import Judge


def carry_over(
    config: Config,
    judge: Judge,
    tree: Entries,
    data: Saved,
    history: tuple[int, int],
    tree_at: int,
    former: list[Feature] | None,
) -> bool:
    """`history` is where the judge's part lies. False if nothing in the checkpoint applies."""
    read, length = reader(data, tree_at), (len(data) - tree_at) // 4
    at, end = history
    if at == end or length < HEADER_WORDS:
        return False
    judged = data
    if data[at : at + 1] == b"\x01":  # it does not say what its features were
        old = Config({"features": former or config.known})
        if old.summary_tag != data[1:5]:
            return False
        upgraded = Judge(old, tree)
        upgraded.restore(data, at, end)
        judged = b"".join([bytes(piece) for piece in upgraded.pieces()])
        at, end = 0, len(judged)
    kept = kept_axes(judged, at, config)
    if not kept:
        return False

    # The model's features come first among a mote's own, then as now.
    dims = read(DIMS, 1)[0]
    sources = {new: (axis, to.ratio, to.offset) for axis, (new, to) in kept.items() if axis < dims}
    axes = [sources[new] for new in range(config.dims) if new in sources]
    if len(axes) == config.dims and not refit(tree, read, length, axes):
        return False
    judge.restore(judged, at, end)
    return True
