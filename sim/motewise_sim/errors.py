"""Failures that users are told of in one line."""

import math
from numbers import Integral

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130  # exit statuses


class InputError(ValueError):
    """Bad input: the message names the file, row, key or option, and the cause. Exit status 2."""


class JobError(RuntimeError):
    """The input was sound and the job failed. Exit status 1."""


def whole(name: str, value: object, low: int, high: float = math.inf) -> int:
    """The value as an int, or an InputError that names it."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        limit = "up" if high == math.inf else f"to {high:,}"
        raise InputError(f"{name} must be a whole number from {low:,} {limit}, not {value!r}")
    return int(value)
