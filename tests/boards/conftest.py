"""The rig, as boards/rig/build leaves it. A missing tool is a failure here, never a skip."""

import pytest

from boards import interpreters
from boards.emulator import Picos
from support import sized


@pytest.fixture(scope="session", params=interpreters.ARCHES)
def arch(request):
    return request.param


@pytest.fixture(scope="session")
def micropython32(arch, tmp_path_factory):
    """Each 32-bit instruction set in turn, running the machine code that boards get."""
    return interpreters.with_compiled_modules(arch, tmp_path_factory.mktemp(arch))


@pytest.fixture
def brief(arch):
    """Whether to run a test's short form. QEMU is 5 times slower than x86, and 25 for Xtensa."""
    return sized(arch in interpreters.EMULATED, False)


@pytest.fixture
def picos():
    """`picos(3, ring=True)` starts emulated Picos. Each has a `url` for pyserial."""
    started = []

    def start(count=1, ring=False, files=(), image=None):
        started.append(Picos(count, ring, files, image))
        return started[-1]

    yield start
    for emulator in started:
        emulator.close()
