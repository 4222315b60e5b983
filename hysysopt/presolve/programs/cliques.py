"""Merging rows that exclude a pair of literals into rows that exclude a clique.

The rows become fewer, and their LP relaxation tighter.
"""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.device.compiling import Kernel
from hysysopt.forms.moves import Csr
from hysysopt.forms.programs.program import IntegerProgram
from hysysopt.presolve.programs.literals import conflicts_of, exclusions_of

# Merging ends after it has read each conflict this many times on average, so its time is linear.
_MOST_PASSES = 40


def with_cliques(program: IntegerProgram) -> tuple[IntegerProgram, int]:
    """Return a normalised program with merged rows, and the number of its new cliques."""
    may_use = (np.diff(program.matrix.indptr) == 2) & (program.lb < program.ub)
    if may_use.sum() < 3:
        return program, 0
    literals, is_covered = exclusions_of(program, may_use)
    graph, n = conflicts_of(literals), program.n_variables
    cliques = Csr(*(np.zeros(graph.nnz + 1, np.uint32) for _ in range(2)))
    scratch = np.zeros(graph.nnz, bool), np.zeros(2 * n, np.int64), np.zeros(2 * n, np.int64)
    indptr = cliques.indptr[: _cover(Csr.of(graph), cliques, scratch) + 1].astype(np.int64)
    if not (n_cliques := int(np.sum(np.diff(indptr) > 2))):
        return program, 0
    variables, is_positive = np.divmod(cliques.indices[: indptr[-1]].astype(np.int64), 2)
    shape = len(indptr) - 1, program.matrix.shape[1]
    matrix = sp.csr_array((2 * is_positive - 1, variables, indptr), shape)
    # A negative literal counts 1 - x.
    least = -np.add.reduceat(1 - is_positive, indptr[:-1])
    return program.with_rows(~is_covered).with_more_rows(matrix, least, least + 1), n_cliques


@Kernel
def _cover(
    graph: Csr,
    cliques: Csr,
    scratch: tuple[NDArray[np.bool_], NDArray[np.int64], NDArray[np.int64]],
) -> int:
    """Write cliques that have each edge of a graph exactly once, and return their number.

    The three arrays of ``scratch`` are zero on entry:

    - ``is_covered`` (n_entries,): whether an edge is in a clique yet.
    - ``member_of`` (n_nodes,): the number of the last clique that each node was in.
    - ``marks`` (n_nodes,): ``c * n_nodes + k`` if a node is joined to the first k members of clique
      c. With c in it, no mark has to be cleared for the next clique.
    """
    (indptr, indices), (is_covered, member_of, marks) = graph, scratch
    n_cliques, size, work, n = 0, 0, 0, member_of.size
    for root in range(n):
        for edge in range(indptr[root], indptr[root + 1]):
            if is_covered[edge] or indices[edge] < root:
                continue
            first, n_cliques = size, n_cliques + 1
            cliques.indices[size], cliques.indices[size + 1] = root, indices[edge]
            size, place, mark = size + 2, edge + 1, n_cliques * n
            n_marked = 0 if work < _MOST_PASSES * indices.size else 2
            while n_marked < size - first:
                member = cliques.indices[first + n_marked]
                for k in range(indptr[member], indptr[member + 1]):
                    if not is_covered[k] and (not n_marked or marks[indices[k]] == mark + n_marked):
                        marks[indices[k]] = mark + n_marked + 1
                member_of[member], n_marked = n_cliques, n_marked + 1
                work += indptr[member + 1] - indptr[member]
                while n_marked == size - first and place < indptr[root + 1]:
                    if marks[indices[place]] == mark + n_marked:
                        cliques.indices[size], size = indices[place], size + 1
                    place += 1
            cliques.indptr[n_cliques] = size
            if member_of[root] == n_cliques:
                for m in range(first, size):
                    member = cliques.indices[m]
                    for k in range(indptr[member], indptr[member + 1]):
                        is_covered[k] |= member_of[indices[k]] == n_cliques
    return n_cliques
