"""Failures that users are told of in one line, and the plainest checks that raise them."""

import math
import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130  # exit statuses


class InputError(ValueError):
    """Bad input: the message names the file, row, key or option, and the cause. Exit status 2."""


class InputTypeError(InputError, TypeError):
    """Bad input of a kind that Python itself calls a TypeError."""


class JobError(RuntimeError):
    """The input was sound and the job failed. Exit status 1."""


def refusal(name: str, expected: str, value: object) -> InputError:
    return InputTypeError(f"{name} must be {expected}, not {' '.join(reprlib.repr(value).split())}")


@contextmanager
def expecting(name: str, expected: str, value: object) -> Iterator[None]:
    """Around code that only takes `value` apart: if that fails, say what it should have been."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
        raise refusal(name, expected, value) from None


def whole(name: str, value: object, low: int, high: float = math.inf) -> int:
    """The value as an int, or an InputError that names it."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        limit = "up" if high == math.inf else f"to {high:,}"
        raise refusal(name, f"a whole number from {low:,} {limit}", value)
    return int(value)


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """The value as a finite float, or an InputError that names it."""
    limit = "up" if high == math.inf else f"to {high:g}"
    expected = "a number" + f" from {low:g} {limit}" * (low > -math.inf)
    with expecting(name, expected, value):
        if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
            return float(value)
    raise refusal(name, expected, value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise refusal(name, f"one of {', '.join(choices)}", value)
    return value


def flag(name: str, value: object) -> bool:
    with expecting(name, "True or False", value):
        if value in (True, False, None):
            return bool(value)
    raise refusal(name, "True or False", value)


def check_callback(name: str, value: object) -> None:
    if value is not None and not callable(value):
        raise refusal(name, "a function", value)
