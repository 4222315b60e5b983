"""The standard random instances of QUBO, tours, knapsack, MaxSAT and quadratic assignment."""

import math

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.core import checks
from hysysopt.datasets.generators import draws
from hysysopt.datasets.generators.graphs import random_edges
from hysysopt.device.rng import RandomState
from hysysopt.problems.knapsack import Knapsack
from hysysopt.problems.maxsat import MaxSAT
from hysysopt.problems.orders import MAX_PLACES
from hysysopt.problems.qap import QAP
from hysysopt.problems.quadratic import MAX_TERMS
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.terms import Terms

_LARGEST_WEIGHT, _LARGEST_FLOW, _LONGEST_CLAUSE = 10**9, 10**5, 100
# The ratio of clauses to variables at which random 3-SAT is hardest.
_THRESHOLD = 4.26
_SIDE_OF_THE_MAP = 1000


def make_qubo(
    n_variables: int,
    *,
    density: float = 0.1,
    max_weight: int = 100,
    random_state: RandomState = None,
) -> QUBO:
    """Return a QUBO like Beasley's: a sparse symmetric matrix of integers, to be minimised.

    Parameters
    ----------
    n_variables : int
    density : float, default 0.1
        The share of the entries that are not 0, on the diagonal and off it.
    max_weight : int, default 100
        Those entries are uniform from ``-max_weight`` to this.
    random_state : int, Generator or RandomState, optional
    """
    n, stream = draws.size("n_variables", n_variables), draws.stream_for(random_state)
    largest = draws.size("max_weight", max_weight, most=_LARGEST_WEIGHT)
    pairs = random_edges(stream, n, density)
    own = stream.permutation(n)[: round(density * n)]
    rows, columns = np.append(own, pairs[:, 0]), np.append(own, pairs[:, 1])
    entries = draws.integers(stream, 1, largest, len(rows)) * draws.signs(stream, len(rows))
    # An entry off the diagonal stands in both triangles of the matrix, so its term counts twice.
    return QUBO(Terms(range(n), rows, columns, entries * (1 + (rows != columns))), name=f"qubo{n}")


def make_tsp_qubo(
    n_cities: int, *, penalty: float | None = None, random_state: RandomState = None
) -> QUBO:
    """Return a travelling salesman problem in the textbook QUBO encoding (Lucas, 2014).

    The variable ``(city, position)`` is 1 if the tour visits that city at that position. The value
    of a tour is its length. Each city and each position that is used k times adds ``penalty * (k -
    1)**2``.

    Parameters
    ----------
    n_cities : int
        They are uniform points of a square with sides of 1000. Distances are rounded to integers.
    penalty : int or float, optional
        By default one more than the longest distance, so that every optimum is a tour.
    random_state : int, Generator or RandomState, optional
    """
    n = draws.size("n_cities", n_cities, least=3)
    draws.check_terms(2 * n**3)
    (checks.POSITIVE | checks.NONE).check("penalty", penalty)
    points = draws.integers(draws.stream_for(random_state), 0, _SIDE_OF_THE_MAP, (n, 2))
    distances = np.rint(np.sqrt(((points[:, None] - points) ** 2).sum(axis=2))).astype(np.int64)
    weight = int(distances.max()) + 1 if penalty is None else checks.plain_number(penalty)
    same, others = np.eye(n, dtype=np.int64), np.triu(np.ones((n, n), np.int64), 1)
    # For bits, (k - 1)**2 is 1, less 1 for each bit that is set, plus 2 for each pair of those.
    in_a_group = weight * (2 * others - same)
    parts = (distances, np.roll(same, 1, axis=1)), (same, in_a_group), (in_a_group, same)
    terms = sp.coo_array(sum(sp.kron(*map(sp.csr_array, part), format="csr") for part in parts))
    labels = [(city, position) for city in range(n) for position in range(n)]
    return QUBO(
        Terms(labels, terms.row, terms.col, terms.data), offset=2 * n * weight, name=f"tsp{n}"
    )


def make_knapsack(
    n_items: int,
    *,
    correlation: str = "none",
    fill: float = 0.5,
    max_weight: int = 1000,
    random_state: RandomState = None,
) -> Knapsack:
    """Return a knapsack of one of Pisinger's classes.

    Parameters
    ----------
    n_items : int
    correlation : {"none", "weak", "strong"}, default "none"
        Values are drawn like the weights; or within ``max_weight / 10`` of them; or exactly that
        much above them.
    fill : float, default 0.5
        The capacity, as a share of the total weight.
    max_weight : int, default 1000
        Weights are uniform integers from 1 to this.
    random_state : int, Generator or RandomState, optional
    """
    n, stream = draws.size("n_items", n_items), draws.stream_for(random_state)
    largest = draws.size("max_weight", max_weight, most=_LARGEST_WEIGHT)
    checks.one_of("none", "weak", "strong").check("correlation", correlation)
    checks.SHARE.check("fill", fill)
    weights, margin = draws.integers(stream, 1, largest, n), largest // 10
    if correlation == "none":
        values = draws.integers(stream, 1, largest, n)
    elif correlation == "weak":
        values = np.maximum(weights + draws.integers(stream, -margin, margin, n), 1)
    else:
        values = weights + margin
    return Knapsack(values, weights, int(fill * weights.sum()), name=f"knapsack{n}")


def make_maxsat(
    n_variables: int,
    n_clauses: int | None = None,
    *,
    clause_length: int = 3,
    max_weight: int = 1,
    planted: bool = False,
    random_state: RandomState = None,
) -> MaxSAT:
    """Return a formula of random clauses, each over different variables.

    Parameters
    ----------
    n_variables : int
    n_clauses : int, optional
        By default 4.26 for each variable, where 3-SAT is hardest.
    clause_length : int, default 3
    max_weight : int, default 1
        Weights are uniform integers from 1 to this.
    planted : bool, default False
        Draw only clauses that a hidden solution satisfies, so that ``best_known`` is 0.
    random_state : int, Generator or RandomState, optional
    """
    length = draws.size("clause_length", clause_length, most=_LONGEST_CLAUSE)
    n, stream = draws.size("n_variables", n_variables, length), draws.stream_for(random_state)
    count = draws.size(
        "n_clauses", round(_THRESHOLD * n) if n_clauses is None else n_clauses, most=MAX_TERMS
    )
    largest = draws.size("max_weight", max_weight, most=_LARGEST_WEIGHT)
    checks.FLAG.check("planted", planted)
    variables = draws.distinct_rows(stream, n, count, length)
    # A literal agrees (+1) if the hidden solution makes it true. A planted clause needs at least
    # one such literal, and its signs are drawn again until it has one.
    hidden, agrees = draws.signs(stream, n), draws.signs(stream, (count, length))
    while planted and (broken := agrees.max(axis=1) < 0).any():
        agrees[broken] = draws.signs(stream, (broken.sum(), length))
    clauses = ((variables + 1) * hidden[variables] * agrees).tolist()
    weights, optimum = draws.integers(stream, 1, largest, count), 0 if planted else None
    return MaxSAT(clauses, weights, n_variables=n, name=f"maxsat{n}", best_known=optimum)


def make_qap(
    n_facilities: int,
    family: str = "uniform",
    *,
    max_weight: int = 99,
    random_state: RandomState = None,
) -> QAP:
    """Return a QAP of symmetric integer matrices with empty diagonals.

    Parameters
    ----------
    n_facilities : int
    family : {"uniform", "grid"}, default "uniform"
        Distances are drawn like the flows, as in Taillard's instances; or they are the steps
        between the cells of a nearly square grid, as in Nugent's.
    max_weight : int, default 99
        Flows are uniform integers from 0 to this.
    random_state : int, Generator or RandomState, optional
    """
    n = draws.size("n_facilities", n_facilities, most=MAX_PLACES)
    checks.one_of("uniform", "grid").check("family", family)
    largest = draws.size("max_weight", max_weight, most=_LARGEST_FLOW)
    stream = draws.stream_for(random_state)

    def symmetric() -> NDArray[np.int64]:
        upper = np.triu(draws.integers(stream, 0, largest, (n, n)), 1)
        return upper + upper.T

    cells = np.divmod(np.arange(n), math.ceil(math.sqrt(n)))
    flow = symmetric()
    distance = symmetric() if family == "uniform" else sum(abs(a - a[:, None]) for a in cells)
    return QAP(flow, distance, name=f"qap{n}")
