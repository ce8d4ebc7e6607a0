"""The user's own file that fleet.toml lists. On a fake board, the tests stand in for it."""


def read():
    return 20, 50, 1000
