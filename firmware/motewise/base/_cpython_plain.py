"""Kernels as plain Python, for jobs that are over sooner than numba could compile them.

An attempt either returns what machine code would, or leaves its buffers as they were. It ends so
when it is told to, and wherever Python raises and machine code goes on: at a division by zero, or
a store that does not fit its word.
"""

import functools
import threading
from array import array
from collections.abc import Callable, Iterator
from time import perf_counter
from types import CodeType, FunctionType, ModuleType
from typing import Any

# In 32-bit floats and in unsigned words, numba's arithmetic is not Python's.
_FORMATS = frozenset("?bBhHiIlqd")
_MOST_BYTES = 2 << 20  # of one buffer: more is a sign of a large job, and slow to save


class GaveUp(Exception):
    """The call is for machine code to make."""


def pointer(buffer: Any) -> Any:
    return buffer


def word_pointer(buffer: Any) -> Any:
    return buffer


class _Watch:
    """The attempt in hand. Kernels look at the clock as they cast a pointer or begin a range."""

    lock = threading.Lock()
    deadline = 0.0
    review: Callable[[], float]


_watch = _Watch()


def _watched_pointer(buffer: Any) -> Any:
    if perf_counter() > _watch.deadline:
        _watch.deadline = _watch.review()
    return buffer


def _watched_range(*limits: int) -> range:
    if perf_counter() > _watch.deadline:
        _watch.deadline = _watch.review()
    return range(*limits)


def codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


def used_by(function: Any, module: ModuleType | None = None) -> dict[str, Any]:
    """The globals that a function names, or the members of a module that it may name."""
    home = vars(module) if module else function.__globals__
    names = (name for code in codes(function.__code__) for name in code.co_names)
    return {name: home[name] for name in names if name in home}


def is_ours(value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__.startswith("motewise")


@functools.cache
def _twin(function: Any) -> Any:
    """The same code, among globals in which other kernels are plain too."""

    def plain(value: Any) -> Any:
        if value is pointer or value is word_pointer:
            return _watched_pointer
        if is_ours(value):
            module = ModuleType(value.__name__)
            vars(module).update({k: plain(v) for k, v in used_by(function, value).items()})
            return module
        return _twin(value.source) if hasattr(value, "source") else value

    home = {"range": _watched_range} | {k: plain(v) for k, v in used_by(function).items()}
    return FunctionType(function.__code__, home, None, function.__defaults__, function.__closure__)


def _taken(value: Any, saved: list[tuple[memoryview, bytes]]) -> Any:
    """In a form that gives Python's own numbers: NumPy's would wrap at the width of their array."""
    kind = type(value)
    if kind is int or kind is bool or kind is float:
        return value
    if isinstance(value, tuple):
        return getattr(kind, "_make", tuple)([_taken(each, saved) for each in value])
    if isinstance(value, list):
        return _Members(value, saved)
    view = memoryview(value)
    if view.format not in _FORMATS or view.nbytes > _MOST_BYTES or not view.c_contiguous:
        raise GaveUp
    if view.nbytes and not view.readonly:
        saved.append((view, view.tobytes()))
    if kind is array or kind is bytearray:
        return value
    return view if view.ndim else view[()]


class _Members(dict[int, Any]):
    """A shelf's arrays, each taken when it is first indexed: a call uses few of a fleet's."""

    def __init__(self, shelf: list[Any], saved: list[tuple[memoryview, bytes]]) -> None:
        self._shelf, self._saved = shelf, saved

    def __missing__(self, index: int) -> Any:
        self[index] = words = _taken(self._shelf[index], self._saved)
        return words


def attempt(
    function: Any, arguments: tuple[Any, ...], deadline: float, review: Callable[[], float]
) -> Any:
    """Past the deadline, `review` gives the next one or raises GaveUp."""
    if not _watch.lock.acquire(blocking=False):
        raise GaveUp
    saved: list[tuple[memoryview, bytes]] = []
    try:
        _watch.deadline, _watch.review = deadline, review
        return _twin(function)(*[_taken(value, saved) for value in arguments])
    except BaseException as error:
        for view, before in reversed(saved):
            view.cast("B")[:] = before
        if isinstance(error, Exception):
            raise GaveUp from error
        raise
    finally:
        del _watch.review  # it holds the arguments
        _watch.lock.release()
