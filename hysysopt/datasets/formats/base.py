"""What all formats share: the `Format` and `Request` classes, and helpers for error messages."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

from hysysopt.core.problem import Problem
from hysysopt.core.text import printable
from hysysopt.problems.graphs.base import GraphKind
from hysysopt.problems.graphs.kinds import GRAPH_KINDS, Graph, posed, posed_anew
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.ising import Ising
from hysysopt.problems.knapsack import Knapsack
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.maxsat import MaxSAT
from hysysopt.problems.mmdp import MMDP
from hysysopt.problems.models.model import Model
from hysysopt.problems.qap import QAP
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.subset_sum import SubsetSum
from hysysopt.problems.terms import Terms

KINDS: dict[str, type[Problem]] = {
    "maxcut": MaxCut,
    "qubo": QUBO,
    "ising": Ising,
    "subset-sum": SubsetSum,
    "knapsack": Knapsack,
    "maxsat": MaxSAT,
    "qap": QAP,
    "mmdp": MMDP,
    "model": Model,
}
NO_COLUMN = "none"
"""The ``column`` that gives each edge the weight 1."""
_MOST_LISTED = 10


@dataclass(frozen=True)
class Request:
    """The problem's name, and the options of `read`."""

    name: str | None = None
    """None where a writer reads its own output back."""
    format: str | None = None
    """As the caller or the suffix gave it; None if it was told from the content."""
    most_bytes: int = 0
    """The limit on the size of the content after decompression, in bytes."""
    graph_kind: str = "maxcut"
    """What a graph is to pose. For each of `GRAPH_KINDS`, ``kind`` is "maxcut"."""
    k: int | None = None
    index: int | None = None
    sense: str | None = None
    column: str | int | None = None
    label_column: str | int | None = None
    capacity: Any = None
    """A number, a list of several, or a dict of them by column."""
    decimal: str | None = None
    kind: str | None = None
    value_column: str | int | None = None
    layout: str | None = None
    header: bool | None = None
    sheet: str | int | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The options that were given."""
        every = {each.name: getattr(self, each.name) for each in fields(self)[5:]}
        return {key: value for key, value in every.items() if value is not None}

    def allows(self, kind: type[Problem]) -> bool:
        """Return whether the file may be read as this kind."""
        return self.kind is None or KINDS[self.kind] is (
            MaxCut if issubclass(kind, GraphKind) else kind
        )

    @property
    def weighs_edges(self) -> bool:
        return self.graph_kind in ("maxcut", "max-k-cut")

    @property
    def weighs_nodes(self) -> bool:
        return issubclass(GRAPH_KINDS[self.graph_kind], NodeSet)

    def graph(
        self, edges: Terms, node_weights: Callable[[], Any] | None = None, first_node: int = 0
    ) -> Problem:
        """Return the problem on a file's graph. ``node_weights`` reads those that the file has.

        ``first_node`` is 1 if the file's numbers of the nodes are 1 more than their labels.
        """
        options: dict[str, Any] = {"name": self.name}
        if node_weights and not self.weighs_nodes:
            goal = "cut" if self.weighs_edges else "colouring"
            self.warn(f"the weights of nodes are left out, since a {goal} has no use for them.")
        elif node_weights and self.column != NO_COLUMN:
            options["weight"] = node_weights()
        # A loop of weight 0 is how a list of edges names a node that has none.
        edges = edges.where((edges.rows != edges.columns) | (edges.weights != 0))
        problem = posed(edges, self.graph_kind, self.k, **options)
        return problem._with(_first_node=first_node) if isinstance(problem, GraphKind) else problem

    def pick(self, n_instances: int) -> int:
        """Return the place of the instance to read, in a file of this many."""
        if self.index is None and n_instances == 1:
            return 0
        if self.index is not None and self.index < n_instances:
            return self.index
        held = "one instance" if n_instances == 1 else f"{n_instances} instances"
        raise ValueError(
            f"the file holds {held}; give {option('index')} from 0 to {n_instances - 1}."
        )

    def warn(self, message: str) -> None:
        """Warn of something in the file that the problem leaves out, or that had to be assumed."""
        if self.name is not None:
            warnings.warn(printable(f"{self.name}: {message}"), stacklevel=2)


@dataclass(frozen=True)
class Format:
    """A file format. ``parse`` raises ValueError for anything but a whole, sound file."""

    name: str
    suffixes: tuple[str, ...]
    kinds: tuple[type[Problem], ...]
    description: str
    parse: Callable[[bytes, Request], Problem]
    render: Callable[[Any], str] | None = None
    """None for a format that is only read."""
    options: tuple[str, ...] = ()
    """The fields of `Request` that it reads, other than ``kind`` and ``sense``."""
    only_read: tuple[type[Problem], ...] = ()
    """Those of its kinds that ``render`` does not take."""
    is_text: bool = True
    """Whether ``parse`` gets the content in UTF-8. Otherwise it gets the bytes as they are."""
    has_node_weights: bool = False
    """Whether its nodes may have a weight each, which ``column="none"`` leaves out."""

    def writes(self, problem: Problem) -> bool:
        """Return whether it can write problems of this kind."""
        holds = isinstance(problem, self.kinds) and not isinstance(problem, self.only_read)
        holds |= isinstance(problem, GraphKind) and MaxCut in self.kinds
        return holds and self.render is not None

    def takes(self, request: Request) -> bool:
        """Return whether the options that were given all apply to it."""
        return not self._stray_options(request) and any(map(request.allows, self.kinds))

    def read(self, content: bytes, request: Request) -> Problem:
        """Parse the content, and check that every option had its effect."""
        for key in self._stray_options(request):
            raise ValueError(f"{option(key)} does not apply to the format {self.name!r}.")
        if not self.takes(request):
            raise _other_kind(request, *self.kinds)
        if "index" not in self.options:
            request.pick(1)
        problem = self.parse(content, request)
        if not request.allows(type(problem)):
            raise _other_kind(request, type(problem))
        if request.kind and isinstance(problem, Graph):
            problem = posed_anew(problem, request.graph_kind, request.k)
        if request.sense not in (None, problem.sense):
            raise ValueError(
                f"{option('sense')} applies to a QUBO; the sense of this {type(problem).__name__} "
                f"is always {problem.sense!r}."
            )
        return problem

    def _stray_options(self, request: Request) -> list[str]:
        """Return the options that were given but do not apply to this format."""
        taken = "index", "kind", "sense", *self.options
        if self.has_node_weights and request.weighs_nodes and request.column == NO_COLUMN:
            taken += ("column",)
        return [key for key in request.options if key not in taken]


def _other_kind(request: Request, *held: type[Problem]) -> ValueError:
    """Return the error for a file that holds another kind than the option ``kind`` asks for."""
    kinds = KINDS[request.kind or ""], *held
    asked = request.graph_kind if request.kind == "maxcut" else request.kind
    is_convertible = asked in KINDS and all(issubclass(each, QuadraticProblem) for each in kinds)
    return ValueError(
        f"{option('kind')} is {asked!r}, but the file states a "
        f"{' or '.join(each.__name__ for each in held)}."
        + " To pose it as another kind, use convert(), or 'convert --as'."
        * is_convertible
    )


def as_text(content: bytes, newline: str | None = None) -> io.TextIOWrapper:
    """Return a stream that decodes UTF-8 as it goes."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline=newline)


@contextmanager
def by_library(what: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a ValueError."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # On damaged input, libraries raise errors of any class.
        raise ValueError(f"expected {what}; {str(error)[:200].rstrip('.')}.") from None


def listed(names: Iterable[Any]) -> str:
    """Return the first few of a user's names, for a message."""
    shown = [repr(each[:40] if isinstance(each, str) else each) for each in names]
    return ", ".join(shown[:_MOST_LISTED]) + ", ..." * (len(shown) > _MOST_LISTED)


def option(name: str) -> str:
    """Name an option for the users of both `read` and the command."""
    return f"{name}= (--{name.replace('_', '-')})"


def expected(line_number: int, what: str, text: str, cure: str = "") -> ValueError:
    """Return the error for a line that is not what it should be."""
    return ValueError(f"line {line_number}: expected {what}; got {text[:60]!r}. {cure}".strip())


def kind_options(kind: str | None, k: int | None) -> dict[str, Any]:
    """Return the fields of a `Request` for the options ``kind`` and ``k``."""
    if kind in GRAPH_KINDS:
        return {"kind": "maxcut", "graph_kind": kind, "k": k}
    return {"kind": kind}
