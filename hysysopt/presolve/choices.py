"""Reformulations into the Choices form, and out of it."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.choices import Choices
from hysysopt.forms.programs.layout import Layout
from hysysopt.forms.programs.program import Integers
from hysysopt.presolve.conflicts import Conflicts
from hysysopt.presolve.reformulations import Reformulation
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.maxcut import MaxCut


def is_of_choices(layout: Layout) -> bool:
    """Return whether a program has only one-hot groups, and quadratic terms only between them."""
    structure, pairs, groups = layout.structure, layout.pairs, layout.variables["group"][:-1]
    is_one_hot = (groups >= 0).all() and (np.diff(structure.first_ones) == 1).all()
    if layout.rows.n_penalised or not (is_one_hot and len(pairs.weights)):
        return False
    return bool((groups.repeat(np.diff(pairs.indptr[:-1])) != groups[pairs.neighbours]).all())


def from_groups(layout: Layout) -> Reformulation:
    """Return a program that `is_of_choices`, with a variable for each group."""
    (indptr, bits), pairs, n = layout.structure.groups, layout.pairs, layout.n_variables
    graph = sp.csr_array((pairs.weights, pairs.neighbours, pairs.indptr[:-1]), (n, n))
    sizes, offset = np.diff(indptr).astype(np.int64), layout.constant
    if (table := _table_of_values(layout, graph)) is None:
        choices = Choices.of(sizes, layout.linear[bits], graph[bits][:, bits])
    else:
        bits, firsts = table.ravel(), table[:, 0]
        choices = Choices.potts(graph[firsts][:, firsts], table.shape[1])
        offset += layout.linear[firsts].sum().item()
    problem = ChoicesProblem(choices, offset=offset)
    return Reformulation(problem, *_between(problem, bits), at_zero=0, scale=1)


def _table_of_values(layout: Layout, graph: sp.csr_array) -> NDArray[np.uint32] | None:
    """Return the bit of each group and value, if the values are interchangeable."""
    # This import takes a tenth of a second, which most fits need not spend.
    from scipy.sparse.csgraph import connected_components

    (indptr, indices), n = layout.structure.groups, layout.n_variables
    if np.ptp(np.diff(indptr)):
        return None
    # If terms only join equal values, the bits of one value form components of their own.
    members, components = indices.reshape(len(indptr) - 1, -1), connected_components(graph)[1]
    table = np.take_along_axis(members, components[members].argsort(axis=1), axis=1)
    following = np.empty(n, np.intp)
    following[table] = np.roll(table, 1, axis=1)
    values = np.empty(n, np.intp)
    values[table] = np.arange(table.shape[1])
    are_equal = (values.repeat(np.diff(graph.indptr)) == values[graph.indices]).all()
    is_symmetric = are_equal and not (graph[following][:, following] != graph).nnz
    return table if is_symmetric and (layout.linear[following] == layout.linear[:n]).all() else None


def from_cover(conflicts: Conflicts, cliques: list[NDArray[np.intp]]) -> Reformulation:
    """Return the choice of a node in each clique, with the fewest edges between the chosen.

    The original is the problem of `from_conflicts`, whose gains must be equal.
    """
    nodes, sizes = np.concatenate(cliques), np.array([*map(len, cliques)])
    owners, edges = np.arange(len(sizes)).repeat(sizes), conflicts.graph[nodes][:, nodes].tocoo()
    edges.data &= owners[edges.row] != owners[edges.col]
    edges.eliminate_zeros()
    problem = ChoicesProblem(Choices.of(sizes, 0 * owners, edges.tocsr().astype(np.int64)))
    gain = conflicts.gains[0].item()
    return Reformulation(problem, *_between(problem, nodes), -gain * len(cliques), 1 / gain)


def as_cut(original: ChoicesProblem) -> Reformulation:
    """Return a Potts model of two values as a cut, whose bits are the same."""
    at_zero = original.offset + original.sign * original.pairs.data.sum().item()
    return Reformulation(MaxCut(original.pairs), np.asarray, np.asarray, at_zero, -original.sign)


def _between(problem: ChoicesProblem, bits: NDArray[np.integer]) -> tuple[Any, Any]:
    """Return the functions from one bit for each option to a problem's own bits, and back.

    Option i is bit ``bits[i]``. A variable that has no 1 gets its first value.
    """
    starts, encoding = problem.choices.starts.astype(np.int64), problem.encoding
    values: Integers = np.arange(len(bits)) - starts[:-1].repeat(np.diff(starts))

    def encoded(one_hot: NDArray[Any]) -> NDArray[np.uint8]:
        return encoding.bits(np.maximum.reduceat(one_hot[:, bits] * values, starts[:-1], axis=1))

    def one_hot(stack: NDArray[Any]) -> NDArray[np.uint8]:
        result = np.zeros((len(stack), len(bits)), np.uint8)
        np.put_along_axis(result, bits[starts[:-1] + encoding.values(stack)], 1, axis=1)
        return result

    return encoded, one_hot
