"""The decorators that compile every kernel of the project, and the records that kernels work on."""

import ast
import hashlib
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

# A bare literal is a float64 to numba, and would halve the width of every vector it touches.
f32 = cast("Callable[[float], float]", np.float32)
# An unsigned index spares numba's test for a negative one, which would stop a loop from vectorising.
at = cast("Callable[[Any], int]", np.uint64)
# A subroutine compiles once for each type of argument, so indices are passed to it at one width.
i64 = cast("Callable[[Any], int]", np.int64)
ZERO = f32(0)
HALF = f32(0.5)
ONE = f32(1)
TINY = f32(1e-12)
FAR = f32(1e9)  # stands in for infinity, which fast maths assumes away

# Without numba's runtime nothing can be allocated, and no reference is counted in a hot loop.
_FAST = {"fastmath": True, "error_model": "numpy", "_nrt": False}
_CACHE_LINE = 64  # bytes
_DECORATING = threading.Lock()


def scalar(function: Function) -> Function:
    """Compile per-person logic that is inlined into the kernels which call it."""
    return cast("Function", numba.njit(forceinline=True, no_cfunc_wrapper=True, **_FAST)(function))


def inlined(function: Function) -> Function:
    """Like `scalar`, for what only kernels call: it compiles sooner without a way in from Python."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast("Function", numba.njit(**options, **_FAST)(function))


def subroutine(function: Function) -> Function:
    """Like `scalar`, but called and not inlined: for long or rare work, which then compiles only once."""
    return cast("Function", numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_FAST)(function))


def pasted(function: Function) -> Function:
    """Like `scalar`, but inlined before it is optimised: a loop over `on_stack` arrays needs that."""
    return cast("Function", numba.njit(inline="always", **_FAST)(function))


def kernel(function: Function) -> Function:
    """Compile a hot loop. It releases the GIL, cannot allocate, and must see finite numbers only."""
    return _cached(function, _FAST)


def routine(function: Function) -> Function:
    """Compile a function that releases the GIL, may allocate, and keeps IEEE rules for NaN."""
    return _cached(function, {"error_model": "numpy"})


def brief(function: Function) -> Function:
    """Like `routine`, for what runs on each frame. It keeps the GIL, as getting it back takes longer."""
    return _cached(function, {"error_model": "numpy", "nogil": False})


def _on_stack(_: Any, length: Any, kind: Any) -> Any:
    if not isinstance(length, numba.types.IntegerLiteral):
        return None

    def allocate(context: Any, builder: Any, *unused: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=length.literal_value)

    return numba.types.CPointer(kind.dtype)(length, kind), allocate


# A small uninitialised array in a kernel. LLVM knows that nothing aliases it, and keeps it in registers.
on_stack: Callable[[int, type], NDArray[Any]] = numba.extending.intrinsic(prefer_literal=True)(_on_stack)


def _allow_estimates(_: Any) -> Any:
    def mark(context: Any, builder: Any, *unused: Any) -> Any:
        if platform.machine().lower() in ("x86_64", "amd64"):
            # llvmlite's own `add` knows only the attributes that take no value.
            set.add(builder.function.attributes, '"reciprocal-estimates"="vec-divf:0,vec-sqrtf:0"')
        return context.get_dummy_value()

    return numba.types.none(), mark


# In the calling kernel, vector divisions and roots may be the processor's estimates, good to 1 in 2,700.
allow_estimates: Callable[[], None] = numba.extending.intrinsic(_allow_estimates)


def _prefetch(_: Any, record: Any) -> Any:
    def fetch(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        start = builder.bitcast(arguments[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [start.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in (*range(0, record.size, _CACHE_LINE), record.size - 1):
            address = builder.gep(start, [cgutils.int32_t(offset)])
            builder.call(function, [address, *map(cgutils.int32_t, (1, 3, 1))])  # to write, keep, data
        return context.get_dummy_value()

    return numba.types.none(record), fetch


# Have the processor start to load a record that is soon to be used.
prefetch: Callable[[Any], None] = numba.extending.intrinsic(_prefetch)


def dtype_of(record: type) -> np.dtype[np.void]:
    """The array layout of a class whose fields are annotated `float` or `int`, at 32 bits each."""
    formats = {float: np.float32, int: np.int32}
    return np.dtype([(name, formats[kind]) for name, kind in get_type_hints(record).items()], align=True)


def cache_folder() -> Path:
    """Where compiled kernels are kept: the install itself may be read-only."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CROWDTWIN_CACHE") or user_cache / "crowdtwin")


@contextmanager
def on_first_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once, as soon as a kernel that is not in the cache starts to compile."""
    once = cache(notify)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@contextmanager
def cached_by(*modules: str) -> Iterator[None]:
    """What is decorated in here is cached until one of these modules changes, or one that they import."""
    # numba reads the folder when it decorates, so other users of numba keep their own.
    with _DECORATING:
        theirs = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(cache_folder().joinpath(*map(_source_hash, modules)))
        try:
            yield
        finally:
            numba.config.CACHE_DIR = theirs


def _cached(function: Function, options: dict[str, Any]) -> Function:
    with cached_by(function.__module__):
        return cast(
            "Function", numba.njit(cache=True, no_cfunc_wrapper=True, **{"nogil": True} | options)(function)
        )


@cache
def _source_hash(module: str) -> str:
    """A hash of a module and the project modules it imports: numba misses a change in a callee."""
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imported = [
        name
        for node in ast.parse(source).body
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("crowdtwin.")
        for name in (str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names))
        if name in sys.modules and not hasattr(sys.modules[name], "__path__")
    ]
    return hashlib.sha256(source + "".join(map(_source_hash, imported)).encode()).hexdigest()[:16]
