"""Options shared by several commands. Each bundle is passed to its command as one argument."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import wraps
from typing import Any

import click

from graphwalks.cli.error_handling import print_notice

type Command = Callable[..., Any]
type Decorator = Callable[[Command], Command]

_CONNECT_TIMEOUT_SECONDS = 10  # A running scheduler responds at once; Dask's default is 30.

seed_option = click.option("--seed", type=click.IntRange(0), metavar="N", help="The random seed.")
max_steps_option = click.option(
    "--max-steps", type=float, metavar="N", help="The budget of steps, such as 1e12."
)


def bundle_options(argument: str, build: Callable[..., Any], *parameters: Decorator) -> Decorator:
    """Add `parameters` to a command, which receives ``build(**their values)`` as `argument`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(**values: Any) -> Any:
            bundled_values = {name: values.pop(name) for name in names}
            return command(**values, **{argument: build(**bundled_values)})

        declared = wrapper.__dict__.setdefault("__click_params__", [])
        previous_count = len(declared)
        for parameter in reversed(parameters):
            parameter(wrapper)
        names = [parameter.name for parameter in declared[previous_count:]]
        return wrapper

    return decorate


def combine_options(*decorators: Decorator) -> Decorator:
    """Combine option decorators into one, keeping their order in ``--help``."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def drop_unset(**options: Any) -> dict[str, Any]:
    """Drop the options that are None, so that the library's defaults apply to them."""
    return {name: value for name, value in options.items() if value is not None}


def reject_options(conflicting_option: str, **options: object) -> None:
    """Raise `UsageError` if any of `options` is set, since `conflicting_option` would ignore it."""
    for name, value in options.items():
        if not (value is None or value is False or value == ()):
            raise click.UsageError(
                f"--{name.replace('_', '-')} does not go with {conflicting_option}"
            )


def check_output_path(path: str | None, *input_paths: str | None) -> None:
    """Fail early if the directory of `path` is missing or `path` is one of `input_paths`."""
    if path is None:
        return
    directory = os.path.dirname(os.path.expanduser(path)) or "."
    if not os.path.isdir(directory):
        raise click.ClickException(f"cannot write {path}: there is no directory {directory}")
    real_path = os.path.realpath(os.path.expanduser(path))
    for input_path in filter(None, input_paths):
        if real_path == os.path.realpath(os.path.expanduser(input_path)):
            raise click.UsageError(
                f"writing {path} would overwrite {input_path}; choose another name"
            )


def _build_runner_options(
    workers: int | None, scheduler: str | None, progress: bool | None
) -> dict[str, Any]:
    if scheduler is None:
        return {"workers": workers, "progress": progress}
    reject_options("--scheduler", workers=workers)
    executor = click.get_current_context().with_resource(_connect_to_cluster(scheduler))
    return {"workers": executor, "progress": progress}


@contextmanager
def _connect_to_cluster(address: str) -> Iterator[Executor]:
    try:  # A lazy import is not allowed in a try block.
        from distributed import Client
    except ImportError:
        raise click.ClickException(
            "--scheduler needs Dask; install it with: pip install 'graphwalks[dask]'"
        ) from None
    if not address.strip():  # Dask would start a local cluster.
        raise click.UsageError("--scheduler needs an address, such as tcp://HOST:8786")
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise click.ClickException(f"no Dask scheduler responds at {address}: {error}") from None
    with client:
        if not client.nthreads():
            print_notice(f"Waiting for a worker to join {address}.")
        yield client.get_executor()


runner_options = bundle_options(
    "runner_settings",
    _build_runner_options,
    click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="Threads; by default one per core."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead."),
    click.option(
        "--progress/--no-progress",
        default=None,
        help="A bar on standard error; by default in a terminal, after a second.",
    ),
)
