"""A kernel on CPython: machine code from numba's cache, or plain Python until there is some.

Compiling takes seconds, which is longer than most jobs. So a kernel that is not in the cache is
interpreted, and one that takes time is compiled meanwhile by another process. A job that turns
out long compiles too. numba is not imported before there is machine code to load or to make.
"""

import contextlib
import functools
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter, thread_time
from typing import Any

from motewise.base._cpython_plain import GaveUp, attempt

_AT_ONCE = os.environ.get("MOTEWISE_COMPILE") == "now"
_REVIEW_S = 0.008  # about what it takes to load a kernel: one that takes less is best interpreted
_PATIENCE_S = 0.8  # about what it takes to compile one: after that, this process compiles it


class Kernel(functools.partial[Any]):
    """As a `partial`, it passes calls on to numba's dispatcher with no Python in between."""

    on_compile: Callable[[], None] = staticmethod(lambda: None)  # when a caller has to wait

    source: Any
    is_unrolled: bool
    spent: float
    _next_review: float
    _can_wait: bool

    def __new__(cls, source: Callable[..., Any], is_unrolled: bool = False) -> "Kernel":
        self = super().__new__(cls, source)
        functools.update_wrapper(self, source)
        self.source, self.is_unrolled = source, is_unrolled
        self.spent = self._next_review = 0.0
        # The other process would have to import the module, and only ours are safe to.
        self._can_wait = source.__module__.startswith("motewise") and not _AT_ONCE
        self._pass_calls_to(self.run)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.source.__module__, self.source.__name__)

    def __repr__(self) -> str:
        return f"<kernel {self.source.__module__}.{self.source.__name__}>"

    @functools.cached_property
    def dispatcher(self) -> Any:
        from motewise.base._cpython_numba import Dispatcher

        return Dispatcher(self)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher.for_kernels._numba_type_

    def run(self, *arguments: Any) -> Any:
        """A call with types for which this process has no machine code yet."""
        if self._can_wait:
            with contextlib.suppress(GaveUp):
                return self._interpret(arguments)
        self.dispatcher.prepare(arguments)
        self._pass_calls_to(self.dispatcher)
        self._next_review = self.spent
        return self.dispatcher(*arguments)

    def _pass_calls_to(self, function: Callable[..., Any]) -> None:
        self.__setstate__((function, (), None, vars(self)))  # type: ignore[attr-defined]

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        start = thread_time() - self.spent

        def review() -> float:
            nonlocal start
            self.spent = thread_time() - start
            if self._is_better_compiled(arguments):
                raise GaveUp
            self._next_review = self.spent + _REVIEW_S
            start = thread_time() - self.spent
            return perf_counter() + _REVIEW_S

        left = self._next_review - self.spent
        deadline = perf_counter() + left if left > 0 else review()
        result = attempt(self.source, arguments, deadline, review)
        self.spent = thread_time() - start
        return result

    def _is_better_compiled(self, arguments: tuple[Any, ...]) -> bool:
        if self._may_be_cached() and self.dispatcher.load(arguments):
            return True
        if self.spent < _REVIEW_S:
            return False
        if self.spent > _PATIENCE_S:
            return self.dispatcher.prepare_unless_taken(arguments)
        from motewise.base._cpython_background import request

        return not request(self, arguments)

    def _may_be_cached(self) -> bool:
        """A look where numba keeps its indexes, which is far quicker than importing it to ask."""
        file = Path(self.source.__code__.co_filename)
        index = f"{file.stem}.{self.source.__name__}-{self.source.__code__.co_firstlineno}."
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            folders = list(Path(chosen).glob(f"{file.parent.name}_*"))
        elif os.access(beside := file.with_name("__pycache__"), os.W_OK):
            folders = [beside]
        else:
            return True
        names = (name for folder in folders for name in os.listdir(folder))
        return any(name.startswith(index) and name.endswith(".nbi") for name in names)


def _named(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def unrolled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Where kernels call it, compile it for each small number of axes: its array's first word."""
    return Kernel(kernel.source, is_unrolled=True) if isinstance(kernel, Kernel) else kernel
