"""The INSTANCE argument: a catalogue name, or a file."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem


def load_instance(instance: str, format: str | None) -> "Problem":
    """Return the named graph, or else the problem in that file. ``./G1`` is always a file."""
    from hysysopt.datasets import gset, load_gset, read

    if instance.upper() in gset.recipes() and format is None:
        problem = load_gset(instance)
        if not Path(instance).is_file():
            return problem
        # A file of the same name wins, but a true copy keeps its best-known value.
        in_file = read(instance)
        return problem if problem.same_content(in_file) else in_file
    if not instance or not Path(instance).exists():
        raise ValueError(
            f"INSTANCE must be a file, or one of {gset.NAMES_IN_WORDS}; got {instance!r}."
        )
    return read(instance, format)
