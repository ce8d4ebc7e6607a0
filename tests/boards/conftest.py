"""The rig, as boards/rig/build leaves it. A missing tool is a failure here, never a skip."""

import pytest

from boards.emulator import Picos, rig_file


@pytest.fixture(scope="session")
def micropython32():
    """The unix port with a board's numbers: 31-bit small ints, float32, ticks that wrap."""
    return rig_file("micropython32")


@pytest.fixture
def picos():
    """`picos(3, ring=True)` starts emulated Picos. Each has a `url` for pyserial."""
    started = []

    def start(count=1, ring=False, files=()):
        started.append(Picos(count, ring, files))
        return started[-1]

    yield start
    for emulator in started:
        emulator.close()
