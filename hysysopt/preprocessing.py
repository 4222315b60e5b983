"""Steps for a scikit-learn Pipeline. Each turns one item into a problem, or a list into a list."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin

from hysysopt.core import checks
from hysysopt.core.estimator import is_many
from hysysopt.core.problem import Problem
from hysysopt.datasets import convert, reading
from hysysopt.problems.graphs.kinds import GRAPH_KINDS, Graph, check_k, posed, posed_anew
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.models.model import Model
from hysysopt.problems.models.stand_ins import EncodedModel
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import is_graph

__all__ = ["GraphToMaxCut", "GraphToProblem", "ReadProblem", "ToQUBO"]


class _Step(TransformerMixin, BaseEstimator, ABC, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer that learns nothing."""

    def fit(self, X: Any, y: None = None) -> Self:
        """Do nothing, and return self."""
        return self

    def transform(self, X: Any) -> Any:
        """Return a problem for one item, or a list of problems for a list."""
        return list(map(self._transform_one, X)) if is_many(X) else self._transform_one(X)

    @abstractmethod
    def _transform_one(self, item: Any) -> Problem: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class ReadProblem(_Step):
    """Turn paths, and names such as "G1", into problems. A problem passes through.

    The parameters are those of `hysysopt.datasets.read`.

    Examples
    --------
    >>> ReadProblem().transform(["G1", "G11"])
    [<MaxCut 'G1' of 800 variables>, <MaxCut 'G11' of 800 variables>]
    """

    def __init__(
        self,
        format: str | None = None,
        *,
        index: int | None = None,
        sense: str | None = None,
        column: str | int | None = None,
        label_column: str | int | None = None,
        capacity: float | Sequence[float] | Mapping[str | int, float] | None = None,
        decimal: str | None = None,
        kind: str | None = None,
        value_column: str | int | None = None,
        layout: str | None = None,
        header: bool | None = None,
        sheet: str | int | None = None,
        k: int | None = None,
    ) -> None:
        self.format, self.index, self.sense = format, index, sense
        self.column, self.label_column = column, label_column
        self.capacity, self.decimal = capacity, decimal
        self.kind, self.value_column, self.k = kind, value_column, k
        self.layout, self.header, self.sheet = layout, header, sheet

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle, and set the options that were added after the pickle was written to None."""
        super().__setstate__(dict.fromkeys(self._get_param_names()) | state)

    def _transform_one(self, item: Any) -> Problem:
        if isinstance(item, Problem):
            return item
        if not isinstance(item, str | PathLike):
            raise TypeError(f"ReadProblem takes paths or names; got {type(item).__name__}.")
        return reading.load(item, **self.get_params())


class GraphToMaxCut(_Step):
    """Turn networkx graphs, arrays and sparse matrices into `MaxCut`. A MaxCut passes through.

    A networkx graph's attributes "name" and "best_known" carry over. "best_known" is dropped if
    the edges have weights and ``weight`` selects other ones.

    Parameters
    ----------
    weight : hashable or None, default "weight"
        As for `MaxCut`.
    """

    def __init__(self, weight: Hashable | None = "weight") -> None:
        self.weight = weight

    def _transform_one(self, item: Any) -> Problem:
        is_reweighted = self.weight != "weight"
        if isinstance(item, MaxCut):
            if is_reweighted:
                warnings.warn("weight has no effect on what is a MaxCut already.", stacklevel=2)
            return item
        if not is_graph(item):
            return MaxCut(item, weight=self.weight)
        name, best_known = str(item.graph.get("name", "")) or None, item.graph.get("best_known")
        if is_reweighted and any("weight" in held for _, _, held in item.edges(data=True)):
            best_known = None
        return MaxCut(item, weight=self.weight, name=name, best_known=best_known)


class GraphToProblem(_Step):
    """Turn networkx graphs, matrices and problems on graphs into one of the graph kinds.

    A networkx graph's attribute "name" carries over.

    Parameters
    ----------
    kind : {"independent-set", "clique", "vertex-cover", "coloring", "max-k-cut", "maxcut"}
    k : int, optional
        The number of sets of a "max-k-cut", or the ``n_colors`` of a "coloring".
    weight : hashable, None or "auto", default "auto"
        As the kind takes it; "auto" is its default. An item that is a problem keeps its weights.

    Examples
    --------
    >>> GraphToProblem("clique").transform([[[0, 1], [1, 0]]])
    [<Clique of 2 nodes and 1 edge>]
    """

    def __init__(self, kind: str = "maxcut", *, k: int | None = None, weight: Any = "auto") -> None:
        self.kind, self.k, self.weight = kind, k, weight

    def _transform_one(self, item: Any) -> Problem:
        checks.one_of(*GRAPH_KINDS).check("kind", self.kind)
        check_k(self.kind, self.k)
        is_auto = isinstance(self.weight, str) and self.weight == "auto"
        if not is_auto and (self.kind == "coloring" or isinstance(item, Problem)):
            raise ValueError(
                "weight applies neither to a colouring nor to what is a problem already."
            )
        if isinstance(item, Graph):
            return posed_anew(item, self.kind, self.k)
        options = {} if is_auto else {"weight": self.weight}
        name = str(item.graph.get("name", "")) if is_graph(item) else None
        return posed(item, self.kind, self.k, name=name or None, **options)


class ToQUBO(_Step):
    """Pose MaxCut and Ising problems as a `QUBO` with the same values, sense and variables.

    A `Model` becomes a QUBO with penalties, as in `convert`. Solutions still decode as those of
    the first problem do.

    Examples
    --------
    >>> qubo = ToQUBO().transform(MaxCut({("a", "b"): 3}))
    >>> type(qubo).__name__, qubo.evaluate([0, 1]), qubo.decode([0, 1])
    ('QUBO', 3, ({'a'}, {'b'}))
    """

    def _transform_one(self, item: Any) -> Problem:
        if isinstance(item, QUBO):
            return item
        if not isinstance(item, Problem):
            raise TypeError(
                f"ToQUBO takes problems; got {type(item).__name__}. Put GraphToMaxCut() or "
                "ReadProblem() before it, or write QUBO(Q) for a matrix."
            )
        source = EncodedModel(item) if isinstance(item, Model) else item
        return convert(item, "qubo").problem._with(_posed_for=source, replicate=item.replicate)
