"""numba's dispatcher, adapted so that nested kernels compile quickly and cache safely.

This builds on numba's internals, so pyproject.toml allows only releases that it has run on. With
the public API alone (`njit`, or callees through `overload`), a first `sim`, `replay` or `birch`
takes two to three times as long, and later runs up to a second longer.
"""

import contextlib
import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import types
from numba.core import compiler, typing
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

# Kernels never allocate, so they can do without numba's reference counting.
_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SHIM = {str(file) for file in Path(__file__).parent.glob("_cpython*.py")}


class _ForLinking(JITCodeLibrary):
    """Code that is optimised and assembled only as part of its caller.

    Left to itself numba does both again at each level of calls, for all the levels below.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # What numba caches has the callees linked in, yet it watches only the caller's file.
        self._cache_file._source_stamp = _stamp(function.__globals__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, which is a third of a short run."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options)
        self.home = function.__globals__
        self._callees: dict[tuple[Any, ...], Any] = {}

    def cached(self) -> "Kernel":
        with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
            self._cache = _Cache(self.py_func)
        return self

    def get_call_template(self, kinds: Any, named: Any) -> Any:
        """Type a call from another kernel. Integers go as words, or each constant is a new type."""
        parameters, kinds = self._compiler.fold_argument_types(kinds, named)
        kinds = tuple(
            types.int64 if isinstance(k, types.Integer) and k.signed else k for k in kinds
        )
        if kinds not in self._callees:
            self._callees[kinds] = self._compile_callee(kinds)
        name = f"CallTemplate({self.py_func.__name__})"
        template = typing.make_concrete_template(name, name, [self._callees[kinds].signature])
        return template, parameters, kinds, {}

    def get_overload(self, kinds: Any) -> Any:
        return self._callees[tuple(kinds)].fndesc

    def _compile_callee(self, kinds: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _ForLinking(self.targetctx.codegen(), self.py_func.__name__)
        callee = compiler.compile_extra(
            self.typingctx, self.targetctx, self.py_func, kinds, None, flags, {}, library
        )
        self.targetctx.insert_user_function(callee.fndesc, callee.fndesc, [library])
        return callee


def unrolled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a kernel once more for each small number of axes, which is its array's first word.

    The branches look alike, but in each LLVM knows the length of the loops over the axes. Setting
    up such a loop otherwise costs more than running it.
    """
    if not isinstance(kernel, Kernel):
        return kernel
    body = Kernel(kernel.py_func, forceinline=True)

    def by_axes(words: Any, *rest: Any) -> Any:
        if words[0] == 1:
            return body(words, *rest)
        if words[0] == 2:
            return body(words, *rest)
        if words[0] == 3:
            return body(words, *rest)
        if words[0] == 4:
            return body(words, *rest)
        if words[0] == 8:
            return body(words, *rest)
        return body(words, *rest)

    # Machine code is linked by name, across all that is loaded from the cache.
    by_axes.__module__, by_axes.__qualname__ = kernel.__module__, f"{kernel.__name__}_by_axes"
    chooser = Kernel(by_axes, forceinline=True)
    chooser.home = kernel.home
    return chooser


@functools.cache
def _checksum(file: str) -> int:
    return zlib.crc32(Path(file).read_bytes())


def _stamp(namespace: dict[str, Any]) -> tuple[list[int], list[str]]:
    """All that goes into the code of a module's kernels: sources, and the constants they import."""
    files = {namespace["__file__"]}
    constants = []
    waiting = [namespace]
    while waiting:
        for name, value in waiting.pop().items():
            if isinstance(value, Kernel):
                home = value.home
            elif isinstance(value, ModuleType) and value.__name__.startswith("motewise"):
                home = vars(value)
            else:
                if name.isupper() and isinstance(value, int | float | bytes | tuple):
                    constants.append(f"{name}={value!r}")
                continue
            if home["__file__"] not in files:
                files.add(home["__file__"])
                waiting.append(home)
    return sorted(map(_checksum, files | _SHIM)), sorted(constants)
