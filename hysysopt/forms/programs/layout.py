"""An integer program as the flat arrays that kernels read, with the structure that moves keep.

A *group* is a row that requires a count of ones. Groups share no variable, and annealing keeps each
satisfied by only exchanging a 1 with a 0 within it. So a one-hot group acts as one variable of k
values.

A *label* is one of a second set of rows that share no variable. In an assignment the groups are the
jobs and the labels the machines. A change of one variable can be offset by the opposite change of
another with the same label.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.forms.moves import Csr
from hysysopt.forms.programs.program import IntegerProgram, Integers
from hysysopt.forms.programs.terms import Terms, with_terms_apart
from hysysopt.forms.rows import disjoint_rows, reduced_by_row, row_of_entries

# The table of the variable in each group and label may have this many cells for each variable.
_CELLS_PER_VARIABLE = 8
# The variables of this many groups take turns in a sweep. Their state stays in the cache meanwhile.
_INTERLEAVED_GROUPS = 512

VARIABLE = np.dtype(
    [
        ("lower", np.int32),
        ("upper", np.int32),
        ("group", np.int32),
        ("label", np.int32),
        ("sign", np.int32),
        ("first", np.uint32),
        ("first_of_group", np.uint32),
        ("end", np.uint32),
    ],
    # A GPU would read the fields of an unaligned record one byte at a time.
    align=True,
)
"""A variable's group and label are -1 if it has none, and ``sign`` is that of its coefficient in
its label. Its entries run from ``first`` to ``end``. That in its group, if any, is the last."""


class Entries(NamedTuple):
    """The terms of the rows, by variable and then by row. Each array is (n_entries,)."""

    rows: NDArray[np.uint32]
    coefficients: Integers
    products: NDArray[np.int32]
    """The product that the coefficient multiplies, or -1. Empty if there are no products.

    A product has an entry at each of its variables, so a variable may have several in one row.
    """


class RowTable(NamedTuple):
    """The soft rows, then the hard rows that are no groups, then the groups."""

    lb: Integers
    """(n_rows,): the lower bound, less the activity where all variables are 0."""
    widths: Integers
    """(n_rows,): the upper bound less the lower one."""
    slopes: NDArray[np.float64]
    """(n_rows,): see `IntegerProgram.slopes`."""
    scales: NDArray[np.float64]
    """(n_rows,): the mean magnitude of the coefficients."""
    soft_weights: Integers
    """(n_soft,)."""
    n_penalised: int
    """The number of rows before the groups."""


class Pairs(NamedTuple):
    """The cost's terms in two variables, listed at both and sorted by the other variable."""

    indptr: NDArray[np.uint32]
    neighbours: NDArray[np.uint32]
    weights: Integers
    lowest: float
    """The lowest weight, or 0 if that is lower. With the next two it bounds a move's delta."""
    highest_in_group: float
    highest_in_label: float


class Structure(NamedTuple):
    """The groups and the labels."""

    groups: Csr
    """The variables of each group."""
    first_ones: NDArray[np.uint32]
    """(n_groups + 1,): the running total of the groups' counts."""
    order: NDArray[np.uint32]
    """(n_variables,): the variables sorted by label, with those that have none at the end."""
    label_starts: NDArray[np.uint32]
    """(n_labels + 1,): where each label starts in ``order``."""
    cells: NDArray[np.int32]
    """(n_groups * n_labels,): a variable with each group and label, or -1. Empty if too large."""


class Layout(NamedTuple):
    """All that the kernels read of a program.

    One more variable than the program has, with no entries, stands for "none" in a move.
    """

    variables: NDArray[np.void]
    """(n_variables + 1,) of `VARIABLE`."""
    linear: Integers
    """(n_variables + 1,): the fields where all variables are 0."""
    pairs: Pairs
    terms: Terms
    entries: Entries
    factors: Csr
    """The variables of each product, each as often as its exponent says."""
    rows: RowTable
    structure: Structure
    constant: int

    @property
    def n_variables(self) -> int:
        return len(self.linear) - 1

    @classmethod
    def of(cls, program: IntegerProgram) -> Self:
        """Return the layout of a program, whose rows it reorders."""
        n, all_counts = program.n_variables, program.counts()
        pairs = (program.pairs + program.pairs.T).tocsr()
        groups = _groups(program, all_counts, pairs)
        kinds = (program.weights == 0).astype(np.int8)
        kinds[groups] = 2
        order = np.argsort(kinds, kind="stable")
        program, n_penalised = program.with_rows(order), len(order) - len(groups)
        members = program.matrix[n_penalised:]
        labelled = program.matrix[_labels(program, n_penalised)]
        variables = np.zeros(n + 1, VARIABLE)
        variables["lower"][:n], variables["upper"][:n] = program.lower, program.upper
        for name, rows in ("group", members), ("label", labelled):
            variables[name] = -1
            variables[name][rows.indices] = row_of_entries(rows)
        variables["sign"][labelled.indices] = np.sign(labelled.data)
        moves_jointly = np.maximum(variables["group"], variables["label"])[:n] >= 0
        program, terms = with_terms_apart(program, moves_jointly)
        entries, indptr = _entries(program)
        variables["first"][:n], variables["end"][:n] = indptr[:-1], indptr[1:]
        variables["first_of_group"] = variables["end"] - (variables["group"] >= 0)
        factors = program.products
        return cls(
            variables,
            np.append(program.linear, 0),
            _pairs(pairs, variables),
            terms,
            entries,
            Csr(_starts(factors.sum(axis=1)), _unsigned(factors.indices.repeat(factors.data))),
            _row_table(program, n_penalised),
            _structure(variables[:n], members, all_counts[order[n_penalised:]], labelled),
            program.constant,
        )


def _unsigned(indices: NDArray[np.integer]) -> NDArray[np.uint32]:
    return indices.astype(np.uint32)


def _starts(lengths: NDArray[np.integer]) -> NDArray[np.uint32]:
    return _unsigned(np.append(0, np.cumsum(lengths)))


def _groups(program: IntegerProgram, counts: Integers, pairs: sp.csr_array) -> NDArray[np.intp]:
    """Return the rows that become groups. Where they overlap, the shorter ones are preferred."""
    rows = np.flatnonzero(counts >= 0)
    members = (program.matrix[rows] != 0)[:, : program.n_variables]
    n_neighbours = np.zeros(len(rows))
    # Of two crossing sets of groups, one is only penalised. If the search could break groups that
    # interact with few others, as the positions of a tour do, it would dodge the cost by crowding
    # into them. So those are kept.
    if pairs.nnz and np.bincount(members.indices).max(initial=0) == 2:
        n_neighbours = np.diff((members @ (pairs != 0)).indptr)
    return disjoint_rows(program.matrix, rows[np.lexsort((n_neighbours, np.diff(members.indptr)))])


def _labels(program: IntegerProgram, n_penalised: int) -> NDArray[np.intp]:
    """Return the rows that become labels: equations first, and then the longest."""
    matrix, lengths = program.matrix, np.diff(program.matrix.indptr)
    is_linear = reduced_by_row(np.maximum, matrix, matrix.indices, 0) < program.n_variables
    rows = np.flatnonzero((is_linear & (program.weights == 0) & (lengths > 1))[:n_penalised])
    is_inequality = program.lb[rows] != program.ub[rows]
    return disjoint_rows(matrix, rows[np.lexsort((-lengths[rows], is_inequality))])


def _entries(program: IntegerProgram) -> tuple[Entries, NDArray[np.integer]]:
    """Return the entries, and where those of each variable start."""
    n, columns = program.n_variables, program.matrix.tocsc()
    if columns.indptr[n] == columns.nnz:
        entries = Entries(_unsigned(columns.indices), columns.data, np.empty(0, np.int32))
        return entries, columns.indptr[: n + 1]
    terms = columns.tocoo()
    factors = sp.vstack([sp.eye_array(n, dtype=np.int64), program.products], format="csr")[
        terms.col
    ]
    term_of, variables = row_of_entries(factors), factors.indices
    term_of = term_of[np.lexsort((terms.row[term_of], variables))]
    products = np.maximum(terms.col[term_of] - n, -1).astype(np.int32)
    entries = Entries(_unsigned(terms.row[term_of]), terms.data[term_of], products)
    return entries, _starts(np.bincount(variables, minlength=n))


def _row_table(program: IntegerProgram, n_penalised: int) -> RowTable:
    matrix, lengths = program.matrix, np.diff(program.matrix.indptr)
    totals = reduced_by_row(np.add, matrix, np.abs(matrix.data, dtype=float), 1)
    scales, soft_weights = totals / np.maximum(lengths, 1), program.weights[program.weights > 0]
    lb, widths = program.lb, program.ub - program.lb
    if not program.has_linear_rows:
        lb = lb - program.activities(np.zeros((1, program.n_variables), np.int64))[0]
    return RowTable(lb, widths, program.slopes, scales, soft_weights, n_penalised)


def _pairs(pairs: sp.csr_array, variables: NDArray[np.void]) -> Pairs:
    pairs.sort_indices()

    def highest_within(name: str) -> float:
        own = np.ascontiguousarray(variables[name])
        at_owner = own[:-1].repeat(np.diff(pairs.indptr))
        return float(pairs.data[(at_owner == own[pairs.indices]) & (at_owner >= 0)].max(initial=0))

    indptr = _unsigned(np.append(pairs.indptr, pairs.nnz))
    bounds = float(pairs.data.min(initial=0)), highest_within("group"), highest_within("label")
    return Pairs(indptr, _unsigned(pairs.indices), pairs.data, *bounds)


def _structure(
    variables: NDArray[np.void], members: sp.csr_array, counts: Integers, labelled: sp.csr_array
) -> Structure:
    groups, labels = variables["group"], variables["label"]
    shape = members.shape[0], labelled.shape[0]
    fits = shape[0] * shape[1] <= _CELLS_PER_VARIABLE * len(variables)
    cells = np.full(shape if fits else (0, 0), -1, np.int32)
    both = np.flatnonzero((groups >= 0) & (labels >= 0) & fits)
    cells[groups[both], labels[both]] = both
    # If a group's variables were tried in succession, most moves in it would be undone at once.
    places, others = np.zeros(len(variables), np.int64), np.flatnonzero(labels < 0)
    places[members.indices] = np.arange(members.nnz) - members.indptr[row_of_entries(members)]
    others = others[np.lexsort((places[others], groups[others] // _INTERLEAVED_GROUPS))]
    order = _unsigned(np.append(labelled.indices, others))
    label_starts = _unsigned(labelled.indptr)
    return Structure(Csr.of(members), _starts(counts), order, label_starts, cells.ravel())
