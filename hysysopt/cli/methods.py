"""The names that ``--method`` takes."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from hysysopt.core.problem import Problem


class _Method(NamedTuple):
    estimator: str
    bare: str | None = None
    """The `Method` behind the estimator, which avoids the slow import of scikit-learn."""
    parameters: tuple[tuple[str, str], ...] = ()


def _neighborhood_search(strategy: str) -> _Method:
    bare = "neighborhood.method:NeighborhoodMethod"
    return _Method("NeighborhoodSearch", bare, (("strategy", strategy),))


_FOR_BITS = {
    "hysys": _Method("HySySOptimizer", "hysys.method:HySySMethod"),
    "paper": _Method("HySySOptimizer.from_paper"),
    "sns": _Method("SNSOptimizer"),
    "micro-ga": _Method("MicroGAOptimizer"),
    "random": _Method("RandomSearchOptimizer"),
}
_FOR_ANY = {
    "tabu": _neighborhood_search("tabu"),
    "iterated-local-search": _neighborhood_search("iterated_local_search"),
    "hill-climbing": _neighborhood_search("hill_climbing"),
}
NAMES = ["default", *_FOR_BITS, *_FOR_ANY]


def usual_names(problems: Sequence["Problem"]) -> list[str]:
    """Return the default, and the methods to compare it with."""
    return ["default", *list(_family(problems))[1:]]


def build(name: str, problems: Sequence["Problem"], *, bare: bool = False, **options: Any) -> Any:
    """Return the named optimiser, or raise ValueError if it cannot solve all the problems."""
    family = _family(problems)
    method = (family | _FOR_ANY).get(next(iter(family)) if name == "default" else name)
    if method is None:
        raise ValueError(f"--method {name} is for bits; for a QAP use {', '.join(_FOR_ANY)}.")
    home = f"hysysopt.{method.bare}" if bare and method.bare else f"hysysopt:{method.estimator}"
    return resolve_name(home)(**dict(method.parameters), **options)


def _family(problems: Sequence["Problem"]) -> dict[str, _Method]:
    from hysysopt.problems.bits import BitProblem

    are_bits = all(isinstance(each._searched, BitProblem) for each in problems)
    return _FOR_BITS if are_bits else _FOR_ANY
