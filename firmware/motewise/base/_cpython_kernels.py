"""A kernel on CPython: machine code from numba's cache, or plain Python until there is some.

Compiling takes seconds, which is longer than most jobs. So a kernel that is not in the cache is
interpreted, and one that takes time is compiled meanwhile by another process. A job that turns
out long makes drafts to go on with. numba is imported only to load machine code or to make it.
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
_FIRST_DRAFT_S = 1.5  # about what the first draft takes, with numba's import
_DRAFT_S = 0.05  # and each further one
_LONG_JOB = 50_000  # values, for which interpreting is sure to take longer than drafts


class Kernel(functools.partial[Any]):
    """As a `partial`, it passes calls on to numba's dispatcher with no Python in between."""

    on_compile: Callable[[], None] = staticmethod(lambda: None)  # when a caller has to wait
    _patience_s = _FIRST_DRAFT_S

    source: Any
    is_unrolled: bool
    like: tuple[Any, ...]
    spent: float
    _next_review: float
    _can_wait: bool
    _draft: Callable[..., Any] | None = None

    def __new__(
        cls, source: Callable[..., Any], is_unrolled: bool = False, like: tuple[Any, ...] = ()
    ) -> "Kernel":
        """With arguments `like` those of every call, numba need not look at their types."""
        self = super().__new__(cls, source)
        functools.update_wrapper(self, source)
        self.source, self.is_unrolled, self.like = source, is_unrolled, like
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
                return self._stand_in(arguments)
        machine_code = self.dispatcher.prepare(arguments)
        self._pass_calls_to(machine_code if self.like else self.dispatcher)
        self._next_review = self.spent
        return machine_code(*arguments)

    def _pass_calls_to(self, function: Callable[..., Any]) -> None:
        self.__setstate__((function, (), None, vars(self)))  # type: ignore[attr-defined]

    def _stand_in(self, arguments: tuple[Any, ...]) -> Any:
        """Make the call without the final machine code, or give up if that is at hand or needed."""
        start = thread_time() - self.spent

        def review() -> float:
            nonlocal start
            self.spent = thread_time() - start
            if self._should_stop(arguments):
                raise GaveUp
            self._next_review = self.spent + _REVIEW_S
            start = thread_time() - self.spent
            return perf_counter() + _REVIEW_S

        try:
            left = self._next_review - self.spent
            deadline = perf_counter() + left if left > 0 else review()
            if self._draft:
                result = self._draft(*arguments)
            else:
                result = attempt(self.source, arguments, deadline, review)
        except GaveUp:
            if self._draft or self._load(arguments) or not self._request(arguments):
                raise
            self._draft = self.dispatcher.draft()
            if not self._draft:
                raise
            Kernel.on_compile()
            Kernel._patience_s = _DRAFT_S
            return self._draft(*arguments)
        self.spent = thread_time() - start
        return result

    def _should_stop(self, arguments: tuple[Any, ...]) -> bool:
        if self._load(arguments):
            return True
        if self.spent > self._patience_s and not self._draft:
            return True
        return self.spent >= _REVIEW_S and not self._request(arguments)

    def _load(self, arguments: tuple[Any, ...]) -> bool:
        return self._may_be_cached() and self.dispatcher.load(arguments)

    def _request(self, arguments: tuple[Any, ...]) -> bool:
        from motewise.base._cpython_background import request

        return request(self, arguments)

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


def expect(values: int) -> None:
    """Say how large a job is, so that a long one need not find that out by interpreting."""
    if values >= _LONG_JOB:
        Kernel._patience_s = _DRAFT_S


def _named(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def unrolled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Where kernels call it, compile it for each small number of axes: its array's first word."""
    return Kernel(kernel.source, is_unrolled=True) if isinstance(kernel, Kernel) else kernel
