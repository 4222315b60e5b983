"""The ``hysysopt`` command. Commands import the library only when run, so ``--help`` is quick."""

import click

from hysysopt import __version__
from hysysopt.cli.catalogue import catalogue
from hysysopt.cli.compiling import compile_kernels
from hysysopt.cli.convert import convert
from hysysopt.cli.devices import devices
from hysysopt.cli.generate import generate
from hysysopt.cli.info import info
from hysysopt.cli.minizinc import minizinc_config
from hysysopt.cli.running import Plain, prepare_process
from hysysopt.cli.solve import solve
from hysysopt.cli.study import study
from hysysopt.cli.verify import verify

__all__ = ["main"]


class _Commands(Plain, click.Group):
    """The group of all commands."""


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Solve hard optimisation problems by hybrid systolic search, on the GPU or the CPU."""
    prepare_process()


for _command in solve, generate, convert, info, catalogue, verify, study:
    main.add_command(_command)
for _command in devices, compile_kernels, minizinc_config:
    main.add_command(_command)
