"""Decorators that compile kernels with numba, and their disk cache."""

import dis
import logging
import pickle
import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, LazyImportType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import extending
from numba.core import caching, config, event, serialize, types
from numba.core.extending import _Intrinsic

_JIT_DISABLED = bool(vars(config)["DISABLE_JIT"])
_KERNEL_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE_OPTIONS: Any = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_JIT_PACKAGE_FILES = frozenset(map(str, Path(__file__).parent.glob("*.py")))
_MAX_INTERPRETED_OPERATIONS = 1e6  # Each takes about a microsecond.
_logger = logging.getLogger("graphwalks.compile")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first call. It releases the GIL, and is cached on disk.

    Each specialization made by a factory needs a distinct ``__qualname__``.
    """
    if _JIT_DISABLED:  # Compiled code wraps integers and overflows floats without a warning.
        return np.errstate(all="ignore")(function)
    sources = _find_source_files(function)
    # numba invalidates the cache only when the kernel's own file changes, so a checksum of the
    # callees' files is added to the cache file name.
    checksum = zlib.crc32(b"".join(_compute_file_checksum(path) for path in sorted(sources)))
    has_bounds_check = vars(config)["BOUNDSCHECK"]
    function.__qualname__ += f"_{checksum:08x}{'_checked' if has_bounds_check else ''}"
    compiled: Any = numba.njit(**_KERNEL_OPTIONS)(function)
    compiled.compile = _defer_keyboard_interrupt()(compiled.compile)
    with suppress(RuntimeError):  # No writable cache directory: each process recompiles.
        compiled._cache = _FaultTolerantCache(function)
    compiled.kernel_sources = sources
    return compiled


def tiered_kernel(estimate_operations: Callable[..., float]) -> Callable[[Callable[..., Any]], Any]:
    """Like `kernel`, but interpret the function while that is faster than compiling it.

    `estimate_operations` takes the kernel's arguments. The kernel is compiled once the estimates of
    its calls add up to about a second of interpretation; cached machine code is always used.
    NumPy scalars do not widen to 64 bits as numba's do, so such a kernel needs a test that its
    interpreted and compiled results are equal.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = kernel(function)
        if _JIT_DISABLED:
            return compiled
        compile_for_arguments, operation_count = compiled._compile_for_args, 0.0

        def select_tier(*args: Any) -> Callable[..., Any]:
            nonlocal operation_count
            operation_count += estimate_operations(*args)
            is_cached = (
                isinstance(compiled._cache, _FaultTolerantCache) and compiled._cache.exists()
            )
            if is_cached or operation_count > _MAX_INTERPRETED_OPERATIONS:
                return compile_for_arguments(*args)
            return np.errstate(all="ignore")(function)

        # numba calls this only if it has no machine code for the argument types.
        compiled._compile_for_args = select_tier
        return compiled

    return decorate


def inline_kernel(function: Callable[..., Any]) -> Any:
    """Register `function` for inlining into kernels; it remains callable from Python."""
    registered: Any = extending.register_jitable(**_INLINE_OPTIONS)(function)
    registered.kernel_sources = _find_source_files(function)
    return registered


def dispatch_by_dtype(
    real_implementation: Callable[..., Any], complex_implementation: Callable[..., Any]
) -> Any:
    """Build an inline kernel that dispatches on whether its first argument is real or complex."""

    def dispatch(*args: Any) -> Any:
        return (complex_implementation if np.iscomplexobj(args[0]) else real_implementation)(*args)

    @extending.overload(dispatch, strict=False, jit_options=_INLINE_OPTIONS)
    def select_implementation(*args: Any) -> Any:
        is_complex = isinstance(getattr(args[0], "dtype", args[0]), types.Complex)
        return complex_implementation if is_complex else real_implementation

    vars(dispatch)["kernel_sources"] = _find_source_files(real_implementation) | _find_source_files(
        complex_implementation
    )
    return dispatch


def make_intrinsic(definition: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a numba intrinsic from `definition`; the decorated function serves Python callers."""

    def decorate(function: Callable[..., Any]) -> Any:
        if _JIT_DISABLED:
            return function
        intrinsic = _CallableIntrinsic(definition.__name__, definition)
        intrinsic.python_function = function
        intrinsic._register()
        return intrinsic

    return decorate


class _CallableIntrinsic(_Intrinsic):  # type: ignore[misc]
    """An intrinsic that an interpreted kernel can call too."""

    python_function: Callable[..., Any]

    def __call__(self, *args: Any) -> Any:
        return self.python_function(*args)


@contextmanager
def _defer_keyboard_interrupt() -> Iterator[None]:
    """Deliver Ctrl-C on exit. Raised while numba loads its registries, it breaks them for good."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pending_signals = []
    signal.signal(signal.SIGINT, lambda *args: pending_signals.append(args))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pending_signals:
            handler(*pending_signals[0])


def _find_source_files(function: Callable[..., Any]) -> frozenset[str]:
    """Return the source files of `function` and of every kernel that it can reference.

    Namespaces are read as dicts, which does not resolve lazy imports. The file of a lazily
    imported callee is unknown, so a kernel that uses one raises `TypeError`.
    """
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    namespace, code_objects = function.__globals__, list(_iter_code_objects(function.__code__))
    used_names = {name for code in code_objects for name in code.co_names}
    candidates = [*namespace.values(), *cells]
    for name in used_names:
        value = namespace.get(name)
        if isinstance(value, LazyImportType) and _is_global_loaded(name, code_objects):
            raise TypeError(
                f"the kernel {function.__qualname__} uses {name!r}, which is imported lazily; "
                "import it without 'lazy'"
            )
        if isinstance(value, ModuleType):  # The kernel may call ``module.callee(...)``.
            candidates += map(vars(value).get, used_names)
    files = {function.__code__.co_filename, *_JIT_PACKAGE_FILES}
    for candidate in filter(callable, candidates):
        files.update(getattr(candidate, "kernel_sources", ()))
    return frozenset(files)


def _iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code objects of its nested functions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_code_objects(constant)


def _is_global_loaded(name: str, code_objects: list[CodeType]) -> bool:
    """Return whether `name` is read as a global; ``co_names`` also lists attribute names."""
    return any(
        instruction.opname == "LOAD_GLOBAL" and instruction.argval == name
        for code in code_objects
        for instruction in dis.get_instructions(code)
    )


@cache
def _compute_file_checksum(path: str) -> bytes:
    return zlib.crc32(Path(path).read_bytes()).to_bytes(4)


class _ChecksummedCacheImpl(caching.CompileResultCacheImpl):
    """Stores machine code with a checksum, because corrupt code would otherwise load and run."""

    def reduce(self, cres: Any) -> tuple[bytes, int]:
        code = serialize.dumps(super().reduce(cres))
        return code, zlib.crc32(code)

    def rebuild(self, target_context: Any, payload: tuple[bytes, int]) -> Any:
        code, checksum = payload
        if zlib.crc32(code) != checksum:
            return None
        return super().rebuild(target_context, pickle.loads(code))


class _FaultTolerantCache(caching.FunctionCache):
    """A disk cache that recompiles instead of raising when a file is unreadable or unwritable."""

    _impl_class = _ChecksummedCacheImpl

    def exists(self) -> bool:
        return Path(self._cache_file._index_path).exists()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling corrupt bytes can raise anything.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CompilationLogger(event.Listener):
    """Logs compilations, but not cache loads, so that the command can explain the delay."""

    def on_start(self, start_event: Any) -> None:
        function = start_event.data["dispatcher"].py_func
        if (function.__module__ or "").startswith("graphwalks."):
            _logger.info("compiling %s", function.__name__)

    def on_end(self, end_event: Any) -> None:
        pass


event.register("numba:compile", _CompilationLogger())
