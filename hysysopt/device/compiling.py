"""Compiling and caching of kernels, for both devices.

numba's disk cache notices a change only in the file of the function itself, and keeps all the
signatures of a function in one index that concurrent processes can scramble. So each signature
gets a function of its own here, named by a hash of all the source that it reaches and of the
processor that it is compiled for: machines that share a home folder must never load each other's
code.
"""

import gc
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import parent_process
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import is_jitted, register_jitable

from hysysopt.device.clock import compiling
from hysysopt.device.fingerprint import fingerprint, is_ours
from hysysopt.device.pipelines import HelperCompiler, KernelCompiler


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function callable from the kernels of both devices, at no cost for the call."""
    # numba's C-callable wrapper is not needed, and would be one more copy to optimise.
    options: dict[str, Any] = {"forceinline": True, "no_cfunc_wrapper": True}
    # A user's function may need Python objects, and so must be compiled in the usual way.
    if is_ours(function.__module__):
        options["pipeline_class"] = HelperCompiler
    return register_jitable(**options)(function)


@inline
def signed(number: Any) -> int:
    """Return a number as int64. In a kernel ``int`` would leave it unsigned."""
    return np.int64(number)  # type: ignore[return-value]


class Kernel:
    """A function that is compiled for the CPU when first called, and runs without the GIL.

    It is compiled without numba's runtime, so it cannot allocate arrays. In return it does no
    reference counting, which would cost more than the work itself in a function as small as a
    move's ``delta``, and it compiles in half the time.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._compiled: dict[Hashable, Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.specialise(arguments)(*arguments)

    def specialise(self, arguments: tuple[Any, ...]) -> Any:
        """Return the function compiled for the types of these arguments."""
        kinds = _kind_of(arguments)
        if kinds not in self._compiled:
            with compiling(), global_compiler_lock, _without_collections():
                if kinds not in self._compiled:
                    named = _renamed(self.function, (kinds, self._target()))
                    self._compiled[kinds] = _on_a_large_stack(self._compile, named, arguments)
        return self._compiled[kinds]

    def _target(self) -> Hashable:
        """Return a key that differs between processors that need different machine code."""
        return cpu_target.target_context.codegen().magic_tuple()

    def _compile(self, function: FunctionType, arguments: tuple[Any, ...]) -> Any:
        compiled = numba.njit(
            function,
            nogil=True,
            error_model="numpy",
            _nrt=False,
            no_cfunc_wrapper=True,
            pipeline_class=KernelCompiler,
        )
        cache_on_disk(compiled)
        compiled.compile(tuple(map(numba.typeof, arguments)))
        return compiled


@contextmanager
def _without_collections() -> Iterator[None]:
    """Pause the garbage collector, which would visit the compiler's objects again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _on_a_large_stack(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function whose frames, however deep, will all lie in one chunk of CPython's stack.

    CPython maps a chunk of 16 kB when a call does not fit the last one, and unmaps it on return.
    The compiler recurses deeply, and would do that tens of thousands of times for a kernel.
    """
    return function(*arguments)


# A chunk's size is a power of two, so a frame of just over 512 kB leaves as much again free.
_on_a_large_stack.__code__ = _on_a_large_stack.__code__.replace(co_stacksize=1 << 16)


def cache_on_disk(dispatcher: Any) -> None:
    """Let later processes reuse what a numba dispatcher compiles, if any folder is writable.

    A function that calls a user's function is not cached, because its hash would not reveal a
    change in the user's code. On a terminal, the first miss of the cache is announced.
    """
    if not _calls_users_code(dispatcher.py_func):
        with suppress(RuntimeError):
            dispatcher.enable_caching()
    folder, name = dispatcher.stats.cache_path, dispatcher.py_func.__qualname__
    if _is_watched() and not (folder and any(Path(folder).glob(f"*{name}*"))):
        _announce()


def _is_watched() -> bool:
    """Return whether someone may be waiting at a terminal. Workers leave the telling to it."""
    return bool(sys.stderr and sys.stderr.isatty()) and parent_process() is None


@cache
def _announce() -> None:
    from tqdm import tqdm

    # tqdm prints above a progress line, if there is one.
    tqdm.write("Compiling kernels. Later runs reuse the built-in ones.", file=sys.stderr)


def _calls_users_code(value: Any) -> bool:
    if isinstance(value, FunctionType):
        return any(_calls_users_code(cell.cell_contents) for cell in value.__closure__ or ())
    return is_jitted(value)


def _kind_of(value: Any) -> Any:
    """Return a key for a value's numba type, in a tenth of the time of ``numba.typeof``."""
    if isinstance(value, tuple):
        return type(value), *map(_kind_of, value)
    if getattr(value, "ndim", 0):
        flags = value.flags
        return value.dtype, value.ndim, flags["C_CONTIGUOUS"], getattr(flags, "writeable", True)
    return type(value)


def _renamed(function: Any, variant: Hashable) -> FunctionType:
    """Return a copy of a function under a name that gives this variant its own cache files."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{fingerprint((function, variant))[:20]}"
    return copy
