import pytest

from fakes.world import World


@pytest.fixture
def world():
    world = World()
    yield world
    world.close()
