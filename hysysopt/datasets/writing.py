"""Writing a problem to a file."""

import warnings
from itertools import filterfalse
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from hysysopt.core.problem import Problem
from hysysopt.core.saving import check_writable, write_whole
from hysysopt.datasets.formats import BY_SUFFIX, FORMATS, NAME
from hysysopt.datasets.formats.base import Format, Request, kind_options
from hysysopt.datasets.formats.compression import compressed, without_compression
from hysysopt.problems.constraints.base import constraints_of
from hysysopt.problems.graphs.base import GraphKind
from hysysopt.problems.graphs.kinds import name_of_kind
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.models.model import Model
from hysysopt.problems.quadratic import QuadraticProblem

_PLAIN_SUFFIXES = "", ".txt", ".dat"


class Draft(NamedTuple):
    """A file's content before it is written, its format, and what that format loses, in words."""

    content: bytes
    format: str
    losses: list[str]


def write(problem: Problem, path: str | PathLike[str], format: str | None = None) -> None:
    """Save a problem. The file is written whole or not at all.

    Parameters
    ----------
    problem : any kind but BinaryProblem and PermutationProblem
    path : str or path
        With ".gz", ".bz2" or ".xz" at its end, the file is compressed.
    format : str, optional
        By default the suffix tells. With none, ".txt" or ".dat", it is the kind's usual format,
        or "json" if that would lose something. Only "json" takes the constraints of a MaxCut,
        QUBO or Ising problem. It is also the usual format of a Model.

    Warns
    -----
    UserWarning
        If the format loses the kind, the labels, the offset or the sense. Only "json" keeps all of
        these, and ``name`` and ``best_known`` as well.
    """
    path = Path(path)
    check_writable(path)
    write_whole(path, draft_for(problem, path, format).content)


def draft_for(problem: Problem, path: Path, format: str | None) -> Draft:
    """Return the content for a path, and warn of what it loses."""
    NAME.check("format", format)
    suffix = without_compression(path).suffix.lower()
    fitting = [each for each in FORMATS.values() if each.writes(problem)]
    if not fitting:
        kind = type(problem).__name__
        raise TypeError(f"problem must be of a built-in kind, which holds no code; got {kind}.")
    if _has_added_constraints(problem):
        fitting = [FORMATS["json"]]
    may_choose = format is None and suffix in _PLAIN_SUFFIXES
    chosen = FORMATS[format] if format else fitting[0] if may_choose else BY_SUFFIX.get(suffix)
    if chosen is None or chosen not in fitting:
        raise ValueError(f"{path}: {_why_not(problem, chosen, suffix, fitting)}")
    draft = _rendered(problem, chosen)
    if draft.losses and may_choose:
        draft = _rendered(problem, FORMATS["json"])
    if losses := " and ".join(draft.losses):
        warnings.warn(
            f"The format {draft.format!r} loses {losses}. 'json' loses nothing.",
            stacklevel=3,
        )
    return draft._replace(content=compressed(draft.content, path))


def _has_added_constraints(problem: Problem) -> bool:
    """Return whether a problem has constraints although the formats of its kind have none."""
    return isinstance(problem, QuadraticProblem) and problem._has_program_form


def _why_not(problem: Problem, chosen: Format | None, suffix: str, fitting: list[Format]) -> str:
    """Return the message for a suffix or a format in which this problem cannot be written."""
    kind = type(problem).__name__ + " with constraints" * _has_added_constraints(problem)
    listed = ", ".join(
        " ".join([each.name, *map("({})".format, each.suffixes[:1])]) for each in fitting
    )
    choices = f"The formats for a {kind} are {listed}."
    if chosen is None:
        return f"{suffix!r} is no known suffix. {choices}"
    if isinstance(problem, chosen.kinds) and not chosen.writes(problem):
        return f"the format {chosen.name!r} is read as a {kind}, but not written. {choices}"
    targets = Model if _has_added_constraints(problem) else (QuadraticProblem, Model)
    if isinstance(problem, QuadraticProblem | Model) and issubclass(chosen.kinds[0], targets):
        target = chosen.kinds[0].__name__.lower()
        choices += f" Or change its kind, with convert(problem, {target!r}) or --as {target}."
    return f"the format {chosen.name!r} holds no {kind}. {choices}"


def _rendered(problem: Problem, chosen: Format) -> Draft:
    """Render the problem, and read it back to check that it is readable and to see what is lost."""
    assert chosen.render
    options, losses = {}, []
    if isinstance(problem, GraphKind) and chosen.name != "json":
        kind, k = name_of_kind(problem), getattr(problem, "_k", None)
        flags = f"--kind {kind}" + f" --k {k}" * bool(k)
        keywords = f"kind={kind!r}" + f" and k={k}" * bool(k)
        options, losses = kind_options(kind, k), [f"the kind (read it with {keywords}, or {flags})"]
    try:
        content = chosen.render(problem).encode()
        copy = chosen.parse(content, Request(format=chosen.name, **options))
        if copy.n_variables != problem.n_variables:
            raise ValueError("two labels are the same as text; use the format 'json'.")
    except ValueError as error:
        raise ValueError(f"Cannot write this {type(problem).__name__}: {error}") from None
    return Draft(content, chosen.name, losses + _losses(problem, copy))


def _losses(problem: Problem, copy: Problem) -> list[str]:
    """Return in words what the copy, which was read back from the file, has lost."""
    losses = []
    for name in "labels", "locations":
        before, after = (getattr(each, f"_{name}", ()) for each in (problem, copy))
        if before != after and tuple(before) != tuple(after):
            own, new = next(pair for pair in zip(before, after, strict=True) if pair[0] != pair[1])
            losses.append(f"the {name} ({own!r} becomes {new!r})")
    if (table := constraints_of(problem)) and (others := constraints_of(copy)):
        given = (name for name in table.names if not name.startswith("constraints["))
        if lost := next(filterfalse({*others.names}.__contains__, given), None):
            losses.append(f"the names of constraints, such as {lost!r}")
    if isinstance(problem, NodeSet) and problem._is_weighted != getattr(copy, "_is_weighted", 0):
        losses.append("the weights of the nodes")
    if (offset := getattr(problem, "_offset", 0)) != getattr(copy, "_offset", 0):
        losses.append(f"the offset (add {offset} to each value)")
    if copy.sense != problem.sense:
        losses.append(
            f"the sense (read it with sense={problem.sense!r}, or --sense {problem.sense})"
        )
    return losses
