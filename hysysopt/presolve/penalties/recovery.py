"""Taking the squares out of a graph, and stating what is left under their constraints."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import ROUNDING, Edges, NodeWeights, with_ghost
from hysysopt.presolve.penalties.counts import as_counts, find_cliques
from hysysopt.presolve.penalties.dense_rows import as_rows, find_blocks, find_exact_row
from hysysopt.presolve.penalties.descents import local_minima
from hysysopt.presolve.penalties.slack_rows import find_slack_rows
from hysysopt.presolve.penalties.squares import Blocks, Squares, are_counts, subtracted
from hysysopt.presolve.slack import fill, without_gaps

# Each pass uncovers the squares that heavier ones hid.
_MOST_PASSES, _MOST_BLOCKS = 4, 256
# A graph with no field can hold only squares whose right-hand side is half of their total. Those
# are found only as large blocks, so such a graph is skipped if no variable has this many edges.
_SPARSE_DEGREE = 7
# Squares that make up less than this share of the weights that are left may be chance.
_LEAST_SHARE = 0.2
# The blocks of all squares may have this many times the entries of the graph. Overlapping squares
# share entries, and this keeps the time to subtract them linear.
_MOST_OVERLAP = 64
# Squares whose terms add up to more than this could overflow.
_LARGEST_TOTAL = {"i": 2.0**60, "f": 1e295}


class Recovered(NamedTuple):
    """An objective under the constraints ``lower <= matrix @ y <= upper``.

    Its variables are ``y = x[kept] ^ inverted``, which leaves out the slack bits. If y is feasible,
    the original cost of ``postsolve(y)`` is ``constant`` plus its cost in ``objective``.
    """

    objective: Couplings
    matrix: sp.csr_array
    lower: NDArray[np.int64]
    upper: NDArray[np.int64]
    kept: NDArray[np.intp]
    inverted: NDArray[np.uint8]
    constant: Any
    slack: sp.csr_array
    """(n_rows, n_original): the coefficients of the slack bits."""

    def restrict(self, x: NDArray[Any]) -> NDArray[np.uint8]:
        return (x[:, self.kept] ^ self.inverted).astype(np.uint8)

    def postsolve(self, y: NDArray[Any]) -> NDArray[np.uint8]:
        """Return the solutions (k, n_original) in which slack bits make up for each row."""
        x = np.zeros((len(y), self.slack.shape[1]), np.uint8)
        x[:, self.kept] = y ^ self.inverted
        bounds = np.zeros(x.shape[1], np.int64), np.ones(x.shape[1], np.int64)
        fill(x, self.slack, self.upper - (self.matrix @ y.T).T, *bounds)
        return x


def recover(
    graph: Couplings, nodes: NodeWeights, most_evaluations: int
) -> tuple[Recovered | None, int]:
    """Return the constrained problem that a graph seems to encode, and the evaluations used."""
    if not nodes.has_fields and nodes.degrees.max() < _SPARSE_DEGREE:
        return None, 0
    found: list[Squares] = []
    rest = graph
    taken = _taken_out(graph, find_slack_rows(graph, nodes))
    if taken := taken or _taken_out(graph, find_exact_row(graph, nodes)):
        found, rest = [taken[0]], taken[1]
    n_evaluations = 0
    for _ in range(_MOST_PASSES):
        nodes = NodeWeights(rest) if found else nodes
        blocks = _blocks_in(rest, nodes)
        descents = blocks and local_minima(rest, nodes, most_evaluations - n_evaluations)
        if not (blocks and descents):
            break
        minima, n_evaluations = descents[0], n_evaluations + descents[1]
        # The local minima of a count obey it, but those of a weighted row may well miss it.
        is_unit = are_counts(blocks.matrix).all()
        squares = as_counts(blocks, minima) if is_unit else as_rows(blocks, rest, minima)
        if not (taken := _taken_out(rest, squares)):
            break
        found, rest = [*found, taken[0]], taken[1]
    return _stated(rest, found[0].joined(*found[1:])) if found else None, n_evaluations


def _taken_out(graph: Couplings, guessed: Squares | None) -> tuple[Squares, Couplings] | None:
    """Return the squares that the graph can hold and the graph without them, if they explain it."""
    if not guessed:
        return None
    matrix, sizes = guessed.matrix, np.diff(guessed.matrix.indptr)
    # Each variable of a square has an edge to every other, unless some of those have cancelled.
    degrees = np.minimum.reduceat(np.diff(graph.indptr)[matrix.indices], matrix.indptr[:-1])
    fits = 2 * degrees >= sizes
    fits &= np.cumsum(fits * sizes**2.0) <= _MOST_OVERLAP * len(graph.weights)
    lengths = abs(matrix).astype(float).sum(axis=1) + abs(guessed.sums.astype(float))
    largest = _LARGEST_TOTAL[graph.weights.dtype.kind]
    if not fits.any() or (guessed.weights / largest * lengths**2)[fits].sum() > 1:
        return None
    rest = subtracted(graph, squares := guessed.where(fits))
    return (squares, rest) if _total(rest) <= (1 - _LEAST_SHARE) * _total(graph) else None


def _total(graph: Couplings) -> float:
    return float(np.abs(graph.weights).sum(dtype=float))


def _blocks_in(graph: Couplings, nodes: NodeWeights) -> Blocks | None:
    """Return the heaviest squares without slack bits, but for their right-hand sides."""
    first = find_blocks(graph, nodes, most=1)
    # Cliques are far quicker to find than blocks, if they can stand for those.
    if not first or are_counts(first.matrix).all():
        cliques, fewest = find_cliques(graph, nodes), first.matrix.nnz if first else 0
        if cliques and np.diff(cliques.matrix.indptr).max() >= fewest:
            return cliques
    return find_blocks(graph, nodes, _MOST_BLOCKS) if first else None


def _stated(rest: Couplings, squares: Squares) -> Recovered | None:
    """Return the problem of minimising ``rest`` where all the squares are 0."""
    n, slack = rest.n_variables, _slack_bits(rest, squares)
    kept = np.setdiff1d(np.arange(n), slack.indices)
    if not len(kept):
        return None
    matrix = squares.matrix[:, kept]
    lower = squares.sums - slack.maximum(0).sum(axis=1)
    upper = squares.sums - slack.minimum(0).sum(axis=1)
    # Variables are inverted so that each count is of a few ones, which the search handles best.
    is_low = 2 * squares.sums <= squares.matrix.sum(axis=1)
    inverted = (are_counts(squares.matrix) * np.where(is_low, 1, -1) @ matrix < 0).astype(np.uint8)
    shift, flips = matrix @ inverted, with_ghost(inverted)
    edges = Edges.of(Edges.of(rest).graph_on(kept, n))
    at_zero = sum(
        weight * b * b
        for weight, b in zip(squares.weights.tolist(), squares.sums.tolist(), strict=True)
    )
    return Recovered(
        objective=edges.switched(flips).graph(len(kept)),
        matrix=matrix.multiply(1 - 2 * inverted.astype(np.int64)).tocsr(),
        lower=lower - shift,
        upper=upper - shift,
        kept=kept,
        inverted=inverted,
        constant=edges.cost(flips) - at_zero,
        slack=slack,
    )


def _slack_bits(rest: Couplings, squares: Squares) -> sp.csr_array:
    """Return the entries of the variables that cost nothing and only make one row come out even.

    Their sums must leave no gaps, so that the row can become an inequality.
    """
    nodes, entries = NodeWeights(rest), squares.matrix.tocoo()
    rows, columns, sizes = entries.row, entries.col, abs(entries.data)
    noise = 0
    if rest.weights.dtype.kind == "f":
        noise = ROUNDING / 8 * (squares.weights * abs(squares.matrix).sum(axis=1))[rows] * sizes
    is_free = (nodes.degrees[columns] == 0) & (abs(nodes.fields[columns]) <= noise)
    is_slack = is_free & (np.bincount(columns)[columns] == 1) & ~are_counts(squares.matrix)[rows]
    chosen = entries.data[is_slack], (rows[is_slack], columns[is_slack])
    return without_gaps(sp.csr_array(chosen, entries.shape), np.ones(entries.shape[1], np.int64))
