"""Error handling for all commands: one-line messages, exit codes and the compilation notice."""

import atexit
import gc
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from graphwalks.cli.message_formatter import FlagFormatter
from graphwalks.core.errors import GraphwalksError
from graphwalks.core.formatting import escape_label

EXIT_FAILURE, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 1, 130, 141
DEBUG_ENVIRONMENT_VARIABLE = "GRAPHWALKS_DEBUG"

_GC_ALLOCATION_THRESHOLD = 200_000


class ErrorHandlingGroup(click.Group):
    """A command group that reports every exception as one line instead of a traceback."""

    def main(self, *args: Any, **options: Any) -> NoReturn:
        options["standalone_mode"] = False
        exit_code: int | None
        try:
            with _route_notices_to_stderr(), _reduce_garbage_collection():
                exit_code = super().main(*args, **options)
        except click.exceptions.NoArgsIsHelpError as request:
            click.echo(request.format_message())
            exit_code = 0
        except click.ClickException as error:
            exit_code = _report_error(
                error.format_message() + _format_help_hint(error), error.exit_code
            )
        except click.Abort, KeyboardInterrupt:
            exit_code = _report_error("interrupted", EXIT_INTERRUPTED)
        except Exception as error:
            if os.environ.get(DEBUG_ENVIRONMENT_VARIABLE):
                raise
            exit_code = _report_error(_describe_exception(error), EXIT_FAILURE)
        sys.exit(exit_code or 0)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            exit_code = super().invoke(ctx)
            sys.stdout.flush()
        except GraphwalksError as error:
            command = self.commands[ctx.invoked_subcommand or ""]
            raise click.ClickException(error.message.format_with(FlagFormatter(command))) from error
        except BrokenPipeError:
            _discard_output()
            return EXIT_BROKEN_PIPE
        return exit_code

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def print_notice(text: str) -> None:
    """Print `text` to standard error, with control characters escaped."""
    click.echo(escape_label(text), err=True)


class _CompilationNoticeHandler(logging.Handler):
    """Prints a notice at the first JIT compilation only."""

    def __init__(self) -> None:
        super().__init__()
        self._once_lock = threading.Lock()

    def emit(self, record: logging.LogRecord) -> None:
        if self._once_lock.acquire(blocking=False):
            print_notice("Compiling for this machine, once per feature; later runs start quickly.")


@contextmanager
def _route_notices_to_stderr() -> Iterator[None]:
    """Print warnings and the compilation notice to standard error, one line each."""
    logger, handler = logging.getLogger("graphwalks.compile"), _CompilationNoticeHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print_notice(f"warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def _reduce_garbage_collection() -> Iterator[None]:
    """Raise the GC threshold; a short run would otherwise spend a fifth of its time in the GC."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _describe_exception(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; reduce the problem size, or use a machine with more memory"
    if isinstance(error, OSError):
        _discard_output()
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return (
        f"unexpected {type(error).__name__}: {error} (set {DEBUG_ENVIRONMENT_VARIABLE}=1 for "
        "a traceback)"
    )


def _format_help_hint(error: click.ClickException) -> str:
    context = getattr(error, "ctx", None)
    return f" (see '{context.command_path} --help')" if context else ""


def _report_error(message: str, exit_code: int) -> int:
    print_notice(f"graphwalks: error: {' '.join(message.splitlines())}")
    return exit_code


def _discard_output() -> None:
    """Redirect standard output to the null device, so that the flush at exit cannot fail again."""
    if sys.__stdout__ is not None and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
