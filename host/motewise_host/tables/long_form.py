"""Logs with a row per sensor, as Home Assistant writes them, turned into a column per sensor.

Such sensors report at their own moments, or only on a change. So each row becomes the reading
that its mote had at that moment: the latest value of every chosen sensor.
"""

import numpy as np
from numpy.typing import NDArray


def spread(
    values: NDArray[np.float64],
    sensors: NDArray[np.int32],
    chosen: list[int],
    motes: NDArray[np.int32],
    seconds: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The readings, and which rows repeat an earlier row's, being of the same mote and moment.

    Rows of other sensors, and those from before each sensor's first value, have NaN in them.
    """
    readings = np.full((len(values), len(chosen)), np.nan)
    repeats = np.zeros(len(values), bool)
    rows = np.flatnonzero(np.isin(sensors, chosen) & ~np.isnan(seconds))
    rows = rows[np.lexsort((seconds[rows], motes[rows]))]
    mote, sensor = motes[rows], sensors[rows]
    opens = np.ones(len(rows), bool)
    opens[1:] = (np.diff(mote) != 0) | (np.diff(seconds[rows]) != 0)
    closes = np.flatnonzero(np.roll(opens, -1))[np.cumsum(opens) - 1]
    for column, code in enumerate(chosen):
        own = np.where(sensor == code, np.arange(len(rows)), -1)
        latest = np.where(own >= 0, own, np.maximum.accumulate(own)[closes])
        known = (latest >= 0) & (mote[latest] == mote)
        readings[rows[known], column] = values[rows[latest[known]]]
    same = (readings[rows[1:]] == readings[rows[:-1]]).all(axis=1)
    repeats[rows[1:]] = ~opens[1:] & same & (len(chosen) > 1)
    return readings, repeats
