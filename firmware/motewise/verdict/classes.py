"""The site's classes, as a table of Gaussians (gaussians.py)."""

from __future__ import annotations

from array import array

from motewise.base.arithmetic import BIAS, log2
from motewise.base.kernel import const, micropython, ptr32
from motewise.mixture.model import Model
from motewise.verdict.gaussians import LABEL, LEAST_SPREAD, UNIT, fit, nearest, row_words
from motewise.verdict.layout import *

_SMALL_SHARE = const(25)  # a tenth


@micropython.viper
def classify(w: ptr32, site: object, work: object, point: object, own: int, fault: int) -> int:
    """Set the verdict and the score. `own` is the worst channel's, and `fault` any sensor's."""
    ptr32(work)[LABEL] = 0
    w[SCORE] = SCORE_TOP
    w[VERDICT] = fault
    if fault:
        return 0
    dims = (w[MODEL_END] - FIRST_CHANNEL) // CHANNEL_WORDS
    score = int(nearest(site, work, point, dims, w[REACH])) * SCORE_LIMIT // w[REACH]
    label = ptr32(work)[LABEL]
    unusual = own >= (SCORE_CLEAR if w[ALARM] else SCORE_LIMIT)
    if score < 0:  # there is no model
        verdict = IS_NOVEL if unusual else IS_NORMAL
    elif not label:
        verdict = IS_NOVEL
    elif unusual:
        verdict = IS_CHANGED
    else:
        verdict = IS_RARE if label & 1 else IS_NORMAL
    if own > score:
        score = own
    if score < SCORE_TOP:
        w[SCORE] = score
    at = FIRST_CHANNEL
    while at < w[END]:
        if w[at + ON] & FOR_NEIGHBOURS:
            verdict = IS_APART
            break
        if w[at + LEARNED] < w[ENOUGH] and score < SCORE_GROSS:
            verdict = IS_LEARNING
        at += CHANNEL_WORDS
    w[VERDICT] = verdict
    return 0


def site_table(model: Model, dims: int) -> array[int]:
    table = array("i")
    classes = model.classes()
    # Among many classes of a like size, none is small.
    small = min(_SMALL_SHARE, max([each[1] for each in classes]) * 128 // model.weight)
    for class_id, weight, mean, covariance in classes:
        row = array("i", bytes(4 * row_words(dims)))
        row[dims : 2 * dims] = array("i", mean)
        fit(row, array("i", covariance), dims)
        bits = BIAS - log2(weight)
        for axis in range(dims):
            bits += log2(row[axis] * (row[2 * dims + axis * (axis + 3) // 2] - UNIT))
        row[-3] = bits // 185  # 2 ln(volume / weight) * 256, the rest of the log-likelihood
        row[-2] = weight * 256 // model.weight
        row[-1] = 2 * (class_id + 1) + (row[-2] < small)
        table.extend(row)
    table.append(0)
    return table


def usual(table: array[int], dims: int, axis: int, reading: int) -> int:
    """The nearest class's mean on one axis; or `reading`, if a class is near or few classes vary.

    Classes that do not vary on that axis are left out: a stuck sensor may have made them.
    """
    stride = row_words(dims)
    varied = 0
    found = BIAS
    row = 0
    while table[row]:
        if table[row + axis] > LEAST_SPREAD + 2:
            varied += table[row + stride - 2]
            mean = table[row + dims + axis] >> 8
            if abs(mean - reading) < 6 * table[row + axis]:
                return reading
            if abs(mean - reading) < abs(found - reading):
                found = mean
        row += stride
    return found if varied > 112 else reading
