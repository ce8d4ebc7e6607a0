"""A site of three zones, for tests to spoil."""

import numpy as np


def zones(motes, seed, rows=600):
    """[mote, row, feature]: 16, 21 and 26 °C and their humidity, with a day of 288 rows."""
    rng = np.random.default_rng(seed)
    day, zone = np.sin(np.arange(rows) * 2 * np.pi / 288), np.arange(motes)[:, None] % 3
    values = np.stack([16 + 5 * zone + day, 70 - 12 * zone - 2 * day], axis=2)
    return rng.normal(values, [0.1, 0.4]).round(2)
