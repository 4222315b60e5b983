"""Finds squares with any integer coefficients, as blocks of rank one in which the rest is noise."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.couplings import Couplings
from hysysopt.presolve.graphs import NodeWeights, with_ghost
from hysysopt.presolve.penalties.squares import (
    Blocks,
    Squares,
    are_counts,
    as_weights,
    implied_sums,
)

# A small block is too often of rank one by chance. A block is first tested on its heaviest part.
_FEWEST_VARIABLES, _TESTED_VARIABLES = 8, 24
# The noise in the tested part may be this share of its weights, and cancel this share of them.
_MOST_NOISE, _MOST_MISSING = 0.6, 0.03
# A member's coefficient must be this many standard errors from 0.
_SIGNIFICANCE, _N_REFINEMENTS = 3.5, 3
# The smallest coefficient may be at most this large, and coefficients may be this far from integers
# on average.
_LARGEST_SMALLEST, _MOST_ERROR, _N_SAMPLED = 4096, 0.2, 16
_MOST_FAILURES = 2
# This many variables are compared. Their edges are proportional if their squared cosine is this
# near to 1.
_N_LIGHTEST, _TOLERANCE = 32, 1e-12


def find_blocks(graph: Couplings, nodes: NodeWeights, most: int) -> Blocks | None:
    """Return up to ``most`` blocks of rank one around the heaviest edges, or else None."""
    n, matrix = graph.n_variables, graph.matrix()
    heaviest = np.where(nodes.degrees >= _FEWEST_VARIABLES - 1, nodes.largest, 0)
    rows: list[sp.csr_array] = []
    weights, n_failures = [], 0
    while n_failures < _MOST_FAILURES and len(rows) < most and heaviest.any():
        pivot = int(heaviest.argmax())
        heaviest[pivot] = 0
        factor = _factor(matrix, pivot, nodes.degrees[pivot])
        if factor is None or not (unit := _unit(abs(factor[factor != 0]))):
            n_failures += 1
            continue
        rows.append(sp.csr_array(np.rint(factor[None, :n] / unit).astype(np.int64)))
        weights.append((unit * np.sqrt(float(nodes.largest[pivot]))) ** 2)
        heaviest[rows[-1].indices] = 0
    estimates = as_weights(np.array(weights), graph)
    if not estimates.any():
        return None
    return Blocks(sp.vstack(rows, "csr")[estimates > 0], estimates[estimates > 0])


def find_exact_row(graph: Couplings, nodes: NodeWeights) -> Squares | None:
    """Return a weighted square in which two of the lightest variables are in no other product.

    Their edges are then proportional, and spell out all its coefficients. So it is found even where
    another square covers most of it, as a one-hot group of slack variables does.
    """
    candidates = np.flatnonzero(nodes.degrees >= max(_FEWEST_VARIABLES, graph.n_variables // 2))
    # One-hot slack variables have large coefficients of one sign, which makes the fields strong.
    is_biased = 4 * abs(nodes.fields[candidates]) >= nodes.totals[candidates]
    if np.count_nonzero(is_biased) < _FEWEST_VARIABLES:
        return None
    lightest = candidates[np.argsort(nodes.totals[candidates], kind="stable")[:_N_LIGHTEST]]
    scale = float(nodes.largest[lightest].max())
    edges = graph.matrix()[lightest].toarray()[:, :-1] / -scale
    others = np.delete(edges, lightest, axis=1)
    products = others @ others.T
    squares = np.outer(products.diagonal(), products.diagonal())
    is_proportional = (products**2 > (1 - _TOLERANCE) * squares) & (
        products * edges[:, lightest] > 0
    )
    if not is_proportional.any():
        return None
    one, other = np.argwhere(is_proportional)[0]
    own = np.sqrt(edges[one, lightest[other]] * products[one, one] / products[one, other])
    factor = edges[one] / own
    factor[lightest[one]] = own
    if not (unit := _unit(abs(factor[factor != 0]))):
        return None
    row = sp.csr_array(np.rint(factor[None] / unit).astype(np.int64))
    weights = as_weights(np.array([unit**2 * scale]), graph)
    if not weights.any() or are_counts(row).all():
        return None
    return Squares(row, implied_sums(row, weights, nodes), weights)


def as_rows(blocks: Blocks, graph: Couplings, minima: NDArray[np.int64]) -> Squares:
    """Return the squares whose right-hand sides best explain the local fields at these minima.

    Without the block's own edges, the local field of a variable is the objective's part plus its
    coefficient times ``-P * (2 * b - sum(a))``. So b follows from a regression on the coefficients.
    """
    rows, spins = blocks.matrix.astype(float), 1 - 2 * with_ghost(minima).mean(axis=0)
    fields, own = (graph.matrix() @ spins)[:-1], spins[:-1]
    norms = rows.power(2).sum(axis=1)
    slopes = (rows @ fields / blocks.weights - rows.power(3) @ own) / norms + rows @ own
    sums = np.rint((rows.sum(axis=1) - slopes) / 2).astype(np.int64)
    return Squares(blocks.matrix, sums, blocks.weights)


def _factor(matrix: sp.csr_array, pivot: int, degree: int) -> NDArray[np.float64] | None:
    """Return the vector v for which the edges around a pivot are about ``-v[i] * v[j]``, if any.

    Weights are in units of the pivot's heaviest edge, so that their squares cannot overflow.
    """
    entries = slice(matrix.indptr[pivot], matrix.indptr[pivot] + degree)
    neighbours, weights = matrix.indices[entries], matrix.data[entries]
    order = np.argsort(-abs(weights), kind="stable")[:_TESTED_VARIABLES]
    tested, scale = neighbours[order], -1 / abs(float(weights[order[0]]))
    block, products = scale * _block(matrix, tested), scale * weights[order]
    if np.count_nonzero(block) < (1 - _MOST_MISSING) * len(tested) * (len(tested) - 1):
        return None
    outer = np.outer(products, products) * (1 - np.eye(len(tested)))
    # This is 1 / v[pivot]**2, by least squares.
    inverse = (outer * block).sum() / max((outer**2).sum(), 1e-300)
    if inverse <= 0 or np.linalg.norm(block - inverse * outer) > _MOST_NOISE * np.linalg.norm(
        block
    ):
        return None
    factor = np.zeros(matrix.shape[0])
    factor[tested], factor[pivot] = products * inverse**0.5, inverse**-0.5
    for _ in range(_N_REFINEMENTS):
        members = np.flatnonzero(factor)
        rows = scale * matrix[members]
        norms = np.maximum(factor @ factor - factor**2, 1e-300)
        fitted = factor[members] @ rows / norms
        explained = fitted**2 * norms
        noise = (rows.power(2).sum(axis=0) - explained) / (len(members) - 1)
        fitted[explained <= _SIGNIFICANCE**2 * noise] = fitted[-1] = 0
        if np.count_nonzero(fitted) < _FEWEST_VARIABLES:
            return None
        # Scaling the factor by c would scale the fit by 1 / c, so take their geometric mean length.
        common = factor @ fitted / max(factor[fitted != 0] @ factor[fitted != 0], 1e-300)
        factor = fitted / np.sqrt(max(common, 1e-300))
    return factor


def _block(matrix: sp.csr_array, nodes: NDArray[np.integer]) -> NDArray[np.float64]:
    """Return the edges among a few nodes, by bisection. SciPy would read their whole rows."""
    block = np.empty((len(nodes), len(nodes)))
    for row, first, end in zip(block, matrix.indptr[nodes], matrix.indptr[nodes + 1], strict=True):
        entries = first + matrix.indices[first : end - 1].searchsorted(nodes)
        row[:] = matrix.data[entries] * (matrix.indices[entries] == nodes)
    return block


def _unit(sizes: NDArray[np.float64]) -> float | None:
    """Return the largest number of which all these are nearly whole multiples, if there is one."""
    sizes = np.sort(sizes)
    sample = np.append(sizes[:_N_SAMPLED], sizes[:: -(-len(sizes) // _N_SAMPLED)])
    # Noise makes equal coefficients differ, so their median is tried as well as the very smallest.
    median = np.median(sizes[sizes < np.sqrt(2) * sizes[0]])
    guesses = np.append(median, sizes[0] / np.arange(1, _LARGEST_SMALLEST + 1))
    multiples = np.rint(sample / guesses[:, None])
    units = multiples @ sample / (multiples**2).sum(axis=1)
    # Without noise all divisors of the unit fit too, so a small charge makes the largest one win.
    errors = (sample / units[:, None] - multiples).std(axis=1) + 1e-9 * np.arange(len(units))
    wholes = np.rint(sizes / units[errors.argmin()])
    unit = wholes @ sizes / (wholes @ wholes)
    return float(unit) if (sizes / unit - wholes).std() <= _MOST_ERROR else None
