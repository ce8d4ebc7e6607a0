"""numba's dispatcher, adapted so that nested kernels compile quickly and cache safely.

This builds on numba's internals, so pyproject.toml allows only releases that it has run on. With
the public API alone (`njit`, or callees through `overload`), a first run takes several times
as long, and later runs up to a second longer.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

from llvmlite import binding as llvm  # type: ignore[import-untyped]
from numba import types
from numba.core import compiler, typing
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from motewise.base import _cpython_places, _cpython_words
from motewise.base._cpython_collector import no_collections
from motewise.base._cpython_plain import codes, is_ours, used_by

# Kernels never allocate, so they can do without numba's reference counting.
_OPTIONS = {"nopython": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = map(Path.read_bytes, sorted(Path(__file__).parent.glob("_cpython*.py")))
_SHIM = b"".join(source for source in _SOURCES if b"from numba" in source)
_SIMPLE = (
    types.Number,
    types.Boolean,
    types.Buffer,
    _cpython_words.WordPointer,
    _cpython_places.Places,
)
# For closures, array expressions and loops over mixed tuples
_NEEDLESS = {"InlineClosureLikes", "NopythonRewrites", "LiteralUnroll"}


class _Whole(JITCodeLibrary):
    """A kernel with all that it calls. numba would optimise it three times, for its counting."""

    def add_linking_library(self, library: Any) -> None:
        """With its own callees, each after a caller: the linker drops what nothing calls yet."""
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in library._linking_libraries if isinstance(library, _ForLinking) else ():
                self.add_linking_library(callee)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Knowing all of a callee's uses, LLVM drops the arguments and checks that none needs.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        passes, builder = self._passes()
        passes.run(self._final_module, builder)

    def _passes(self) -> Any:
        return self._codegen._module_pass_manager()


class _Draft(_Whole):
    """Machine code with a third of the speed, for a fraction of LLVM's time: nothing is inlined."""

    def _passes(self) -> Any:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_dead_arg_elimination_pass()
        passes.add_simplify_cfg_pass()
        return passes, self._codegen._pass_builder()


class _ForLinking(_Whole):
    """Code that is linked, optimised and assembled only as part of its caller.

    Left to itself numba does all that again at each level of calls, for all the levels below.
    """

    def finalize(self) -> None:
        self._finalized = True


class _Typing:
    """numba's typing context, with a memory: it would try some twenty templates for each `+`."""

    _known: dict[Any, Any] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, kinds: Any, named: Any) -> Any:
        is_builtin = isinstance(function, types.Function | BuiltinFunctionType)
        if named or not is_builtin or not all(isinstance(kind, _SIMPLE) for kind in kinds):
            return self._context.resolve_function_type(function, kinds, named)
        call = function, tuple(map(types.unliteral, kinds))
        if call not in self._known:
            self._known[call] = self._context.resolve_function_type(*call, {})
        return self._known[call]


class _Pipeline(compiler.Compiler):
    library_class = _Whole

    def compile_extra(self, function: Any) -> Any:
        """Collections would take a tenth of the time, and find next to nothing."""
        with no_collections():
            return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        state = self.state
        state.typingctx = _Typing(state.typingctx)
        if state.library is None:
            state.library = self.library_class(state.targetctx.codegen(), state.func_id.func_name)
            state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.passes[:] = [each for each in pipeline.passes if each[0].__name__ not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]


class _DraftPipeline(_Pipeline):
    library_class = _Draft


class _Cache(FunctionCache):
    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.source)
        # What numba caches has the callees linked in, yet it watches only the caller's file.
        self._cache_file._source_stamp = _stamp(kernel)
        self.lock_file = f"{self._cache_file._index_path}.lock"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, which is a third of a short run."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def has(self, signature: Any, context: Any) -> bool:
        return self._index_key(signature, context.codegen()) in self._cache_file._load_index()


class _Callee(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=_Pipeline)
        self._callees: dict[tuple[Any, ...], Any] = {}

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
        contexts = self.typingctx, self.targetctx
        callee = compiler.compile_extra(
            *contexts, self.py_func, kinds, None, flags, {}, library, _Pipeline
        )
        self.targetctx.insert_user_function(callee.fndesc, callee.fndesc, [library])
        return callee


class Dispatcher(_Callee):
    """The machine code of a kernel, for each set of types that Python has called it with."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.source)
        self._kernel = kernel
        self.for_kernels = (
            _Callee(_by_axes(kernel.source), forceinline=True) if kernel.is_unrolled else self
        )

    @functools.cached_property
    def _kept(self) -> _Cache | None:
        with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
            self._cache = _Cache(self._kernel)
            return self._cache
        return None

    def load(self, arguments: Sequence[Any]) -> bool:
        """Make ready for such arguments, if that takes no compiling."""
        kinds = self._kinds(arguments)
        if self._is_kept(kinds):
            self.compile(kinds)
        return kinds in self.overloads

    def prepare(self, arguments: Sequence[Any]) -> Any:
        if not self.load(arguments):
            type(self._kernel).on_compile()
        return self.compile(self._kinds(arguments))

    def draft(self) -> Callable[..., Any] | None:
        """A stand-in until another process has cached the kernel. None if there is no cache."""
        source = self.py_func
        twin = FunctionType(source.__code__, source.__globals__, None, None, source.__closure__)
        twin.__qualname__ += "_draft"  # machine code is linked by name
        if self._kept:
            return CPUDispatcher(twin, targetoptions=_OPTIONS, pipeline_class=_DraftPipeline)
        return None

    def keep(self, arguments: Sequence[Any]) -> None:
        """Compile for other processes, unless one of them is at it."""
        from filelock import FileLock, Timeout

        if self._kept:
            with contextlib.suppress(Timeout), FileLock(self._kept.lock_file, 0):
                if not self._is_kept(kinds := self._kinds(arguments)):
                    self.compile(kinds)

    def _kinds(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(map(self.typeof_pyval, self._kernel.like or arguments))

    def _is_kept(self, kinds: tuple[Any, ...]) -> bool:
        with global_compiler_lock:
            return self._kept is not None and self._kept.has(kinds, self.targetctx)

    def _compile_for_args(self, *arguments: Any) -> Any:
        """numba asks what to call when none of the machine code fits."""
        ready = self.overloads.get(self._kinds(arguments))
        return ready.entry_point if ready else self._kernel.run


def _by_axes(source: Any) -> Callable[..., Any]:
    """The branches look alike, but in each LLVM knows the length of the loops over the axes.

    Setting up such a loop otherwise costs more than running it.
    """
    body = _Callee(source, forceinline=True)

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
    by_axes.__module__, by_axes.__qualname__ = source.__module__, f"{source.__name__}_by_axes"
    return by_axes


def _stamp(kernel: Any) -> str:
    """Of all that goes into its machine code: its code, its callees', and what they name."""
    digest = hashlib.sha256(_SHIM)
    seen = set()

    def add(value: Any, user: Any) -> None:
        if hasattr(value, "is_unrolled"):
            digest.update(b"%d" % value.is_unrolled)
        function = getattr(value, "__wrapped__", value)
        if isinstance(function, FunctionType):
            digest.update(function.__qualname__.encode())
            if function not in seen and function.__module__.partition(".")[0] != "numba":
                seen.add(function)
                for code in codes(function.__code__):
                    constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
                    digest.update(repr((code.co_code, code.co_names, constants)).encode())
                cells = [cell.cell_contents for cell in function.__closure__ or ()]
                for each in *used_by(function).values(), *cells, function.__defaults__:
                    add(each, function)
        elif is_ours(value):
            for member in used_by(user, value).values():
                add(member, user)
        elif hasattr(value, "tobytes") and not isinstance(value, type):
            digest.update(value.tobytes())
        elif isinstance(value, int | float | str | bytes | tuple):
            digest.update(repr(value).encode())

    add(kernel, None)
    return digest.hexdigest()
