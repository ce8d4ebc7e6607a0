from contextlib import ExitStack, closing

import pytest

from pushing import PROBE, WITH_PROBE, Bench, Owner


@pytest.fixture
def bench(tmp_path):
    with ExitStack() as stack:

        def start(size, text=WITH_PROBE, own=None, code=None, **secrets):
            owner = Owner(tmp_path, size, text, own, **secrets)
            owner.write("probe.py", PROBE)
            made = stack.enter_context(closing(Bench(owner, code)))
            made.run(12)
            return made

        yield start
