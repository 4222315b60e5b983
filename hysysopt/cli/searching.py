"""The options of the commands that search."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from hysysopt.cli.instances import Command, number

_OPTIONS = [
    click.option("--time-limit", type=number, metavar="SECONDS", help="Stop after this time."),
    click.option("--max-evaluations", type=number, help="Stop after scoring this many candidates."),
    click.option("--target", type=number, help="Stop at this value or a better one."),
    click.option("--seed", "random_state", type=int, help="Repeat a run that has no time limit."),
    click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N."),
    click.option("--threads", "n_threads", type=int, help="Host threads.  [default: all cores]"),
]


class Terminated(KeyboardInterrupt):
    """SIGTERM, which a batch scheduler sends before it kills."""


def _terminate(*_: Any) -> None:
    raise Terminated


@contextmanager
def interruptible() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C."""
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def search_options(command: Command) -> Command:
    """Give a command the limits, seed, device and threads, under the optimiser's own names."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def check_search_options(parameters: dict[str, Any]) -> None:
    """Raise the optimiser's errors now, and under the options' names."""
    from hysysopt.core.method import Method

    for option in click.get_current_context().command.params:
        if option.name in parameters and option.name in Method._allowed:
            try:
                Method._allowed[option.name].check(option.name, parameters[option.name])
            except ValueError as error:
                raise click.ClickException(f"{option.opts[0]}: {error}") from None
