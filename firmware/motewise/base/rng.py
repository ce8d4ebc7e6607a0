"""A small seeded generator that gives the same numbers on every runtime."""


class Rng:
    """Marsaglia's multiply-with-carry in base 2**15, so that its state is a small int on boards.

    The multiplier makes 32730 * 2**15 - 1 a safe prime: the period is 536,248,319.
    """

    def __init__(self, seed: int) -> None:
        self.state = seed % (32730 * 32768 - 2) + 1
        for _ in range(3):  # close seeds start with close numbers
            self.below(1)

    def below(self, limit: int) -> int:
        """One of 0 .. limit - 1, from 15 bits of chance."""
        state = self.state
        self.state = state = (state & 0x7FFF) * 32730 + (state >> 15)
        return (state & 0x7FFF) * limit >> 15
