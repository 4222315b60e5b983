"""LP and MPS, the formats of MIP solvers, which HiGHS reads and writes."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from hysysopt.datasets.formats.base import Format, Request, as_text, by_library
from hysysopt.datasets.formats.fractions import with_fractions_restored
from hysysopt.forms.rows import row_of_entries
from hysysopt.problems.constraints.table import EXACT, Table
from hysysopt.problems.models.importing import Variables, imported
from hysysopt.problems.models.model import Model
from hysysopt.problems.models.monomials import Monomials
from hysysopt.problems.models.statement import Statement

LP_SIGNATURE = re.compile(
    rb"(?is)\A(?:\s|\\[^\r\n]*)*+m(?:in|ax)(?:imi[sz]e)?\s.*?[\r\n]\s*(?:subject to|s\.?t\.?|end)\s"
)
MPS_SIGNATURE = re.compile(rb"(?:\A|[\r\n])ROWS\s+[NLGE]\s")
# HiGHS would otherwise drop small numbers, refuse large ones, or take them for infinite.
_OPTIONS = {"log_to_console": False, "small_matrix_value": 1e-12} | dict.fromkeys(
    ["large_matrix_value", "infinite_bound", "infinite_cost"], np.inf
)
# This matches a warning that HiGHS left something out. The exception is its count of an integer's
# fractional or huge bounds, which it calls ignored but keeps.
_IGNORED = re.compile(r"(?s)WARNING(?!: BOUNDS section: ignored 0 duplicate).*ignored")
# HiGHS takes the heading of these sections for a row.
_MISREAD_SECTION = re.compile(r"(?m)^(LAZYCONS|USERCUTS|GENCONS|PWLOBJ|SCENARIOS)\s*$")
# PuLP 3 states the sense of an MPS file only in this comment. PuLP 4 writes the comment too, but
# negates the objective, which is then to be minimised. Only PuLP 4 writes exponents like e0 or e-1.
_PULPS_MAXIMISE = re.compile(r"\A\*SENSE:Maximize\s")
_NUMBER_OF_PULP_4 = re.compile(r"\s-?\d\.\d{12}e(\d+|-\d)\s")
_LP_KEYWORD = re.compile(
    r"(?i)m(in|ax)(imi[sz]e|imum)?|s\.?t\.?|subject|such|bounds?|bin(ary|aries)?|gen(erals?)?|"
    r"integers?|semis?|sos|end|free|inf(inity)?|nan|obj"
)
_NOT_IN_A_NAME = re.compile(r"[^\w!#$%&(),.;?@{}~]", re.ASCII)
_LONGEST_NAME = 250
_TINIEST = 5e-324


@contextmanager
def _highs(suffix: str) -> Iterator[tuple[Any, Path]]:
    """Yield HiGHS and a file for it. Raise ValueError if it failed, or left anything out."""
    import highspy

    highs: Any = highspy.Highs()
    log: list[str] = []
    for name, value in _OPTIONS.items():
        highs.setOptionValue(name, value)
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    with TemporaryDirectory() as folder, by_library(f"a model in the format {suffix!r}"):
        yield highs, Path(folder, f"model.{suffix}")
    for message in log:
        if message.startswith("ERROR") or _IGNORED.match(message):
            raise ValueError(_in_our_words(message))


def _in_our_words(message: str) -> str:
    """Return a message of HiGHS as one line, without the path of its file."""
    fault = " ".join(message.partition("\n")[0].split()[1:])[:200]
    if "ignored" in fault:
        fault = f"the model cannot be taken as it stands. HiGHS warns: {fault}"
    where = re.search(r"(?m)^ *(\d+) \| (.*)", message)
    cure = re.search(r"= help: (.*)", message)
    if where and where[2].rstrip().endswith(";"):
        return f"line {where[1]} ends with a semicolon, as in lp_solve's format; expected CPLEX's."
    fault = f"line {where[1]}: {fault}, in {where[2].strip()[:60]!r}" if where else fault
    return fault + (f"; {cure[1]}." if cure else ".")


def _parse(suffix: str, content: bytes, request: Request) -> Model:
    text = as_text(content).read()
    if not text.strip():
        raise ValueError("expected a model, but the file is empty.")
    if suffix == "mps" and (section := _MISREAD_SECTION.search(text)):
        raise ValueError(f"the section {section[1]} is not supported.")
    with _highs(suffix) as (highs, path):
        path.write_bytes(text.encode())
        highs.readModel(str(path))
        both = highs.getModel()
        lp, labels, names = both.lp_, tuple(both.lp_.col_names_), both.lp_.row_names_
    if not len({*labels}) == len(labels) == lp.num_col_:
        raise ValueError("expected the entries of each column together, under a name of its own.")
    kinds = np.array([each.name for each in lp.integrality_] or ["kContinuous"] * len(labels))
    for j in np.flatnonzero(~np.isin(kinds, ["kContinuous", "kInteger"])):
        raise ValueError(
            f"the variable {labels[j]!r:.200} is semi-continuous, which is not supported."
        )
    # A name may have parentheses, so "2 (x + y)" is read as a sum of "(x" and "y)".
    for label in compress(labels, kinds == "kContinuous"):
        if suffix == "lp" and label.count("(") != label.count(")"):
            raise ValueError(f"LP does not group terms, as in {label!r:.200}; multiply them out.")
    is_maximised = lp.sense_.name == "kMaximize"
    if _PULPS_MAXIMISE.match(text) and "OBJSENSE" not in text:
        is_maximised = not _NUMBER_OF_PULP_4.search(text)
    variables = Variables(np.array(lp.col_lower_), np.array(lp.col_upper_), kinds == "kInteger")
    statement, sense = _statement(lp, both.hessian_, labels, names), ("min", "max")[is_maximised]
    return Model(imported(statement, variables, sense), sense=sense, name=request.name)


def _statement(lp: Any, hessian: Any, labels: tuple[str, ...], names: list[str]) -> Statement:
    def by_columns(matrix: Any, n_rows: int) -> sp.coo_array:
        arrays = matrix.value_, matrix.index_, matrix.start_
        shape = n_rows, len(labels)
        return (sp.csc_array(arrays, shape) if n_rows else sp.coo_array(shape)).tocoo()

    # HiGHS has half of x @ H @ x in its objective, and stores one triangle of H.
    pairs, rows = by_columns(hessian, hessian.dim_), by_columns(lp.a_matrix_, lp.num_row_)
    weights = np.where(pairs.row == pairs.col, pairs.data / 2, pairs.data)
    factors, table = np.column_stack(pairs.coords).ravel(), None
    monomials = Monomials.linear(len(labels)).followed_by(np.full(pairs.nnz, 2), factors)
    objective = np.concatenate([[lp.offset_], lp.col_cost_, weights])
    if lp.num_row_:
        data, lb, ub = map(with_fractions_restored, (rows.data, lp.row_lower_, lp.row_upper_))
        matrix = sp.csr_array((data, (rows.row, rows.col + 1)), (lp.num_row_, len(objective)))
        # HiGHS makes up names for rows that have none, and drops all if two in MPS are equal.
        own = (name.startswith("HiGHS_R") or name for name in names or ["HiGHS_R"] * len(lb))
        named = tuple(f"constraints[{r}]" if name is True else name for r, name in enumerate(own))
        table = Table(matrix, lb, ub, named)
    if not np.isfinite(np.append(objective, rows.data)).all():
        raise ValueError("expected finite coefficients.")
    return Statement(labels, monomials, objective, table)


def names_of(labels: Sequence[Hashable], prefix: str = "x") -> list[str]:
    """Return distinct names for LP and MPS. A label that is such a name stays as it is."""
    names = []
    for label in labels:
        text = "_".join(map(str, label)) if isinstance(label, tuple) else str(label)
        name = _NOT_IN_A_NAME.sub("_", text)[:_LONGEST_NAME]
        is_legal = (name[:1].isalpha() or name[:1] == "_") and not _LP_KEYWORD.fullmatch(name)
        names.append(name if is_legal else prefix + name)
    return names if len({*names}) == len(names) else [f"{prefix}{k}" for k in range(len(names))]


def _render(suffix: str, model: Model) -> str:
    _check_holds(model, suffix.upper())
    n, (starts, _, _), objective = model.n_variables, model._domains, model._objective.astype(float)
    matrix, lb, ub, names = _plain_rows(model, takes_ranges=suffix == "mps")
    first, second = model._monomials.factors[n:].reshape(-1, 2).T
    weights = np.where(first == second, 2, 1) * objective[1 + n :]
    hessian = sp.csc_array((weights, (second, first)), (n, n))
    # A file has its variables in the order of their first terms, and HiGHS leaves out a term of 0.
    # So that the order is kept, each gets a tiny cost, which is changed back in the text.
    costs = objective[1 : 1 + n] + _TINIEST * (objective[1 : 1 + n] == 0)
    with _highs(suffix) as (highs, path):
        import highspy

        both = highspy.HighsModel()
        lp, held = both.lp_, both.lp_.a_matrix_
        lp.num_col_, lp.num_row_, lp.offset_, lp.col_cost_ = n, len(lb), objective[0], costs
        lp.col_lower_, lp.col_upper_ = starts.astype(float), model._domains.ends.astype(float)
        lp.row_lower_, lp.row_upper_ = lb, ub
        lp.col_names_, lp.row_names_ = names_of(model.labels), names_of(names, "c")
        lp.integrality_ = [highspy.HighsVarType.kInteger] * n
        if model.sense == "max":
            lp.sense_ = highspy.ObjSense.kMaximize
        both.hessian_.dim_ = n * bool(hessian.nnz)
        for own, target in (matrix.tocsc(), held), (hessian, both.hessian_):
            target.start_, target.index_, target.value_ = own.indptr, own.indices, own.data
        highs.passModel(both)
        highs.writeModel(str(path))
        text = path.read_text("utf-8") if path.exists() else ""
    return re.sub(r"\d[\d.]*e-324(?=\s)", "0", text)


def _check_holds(model: Model, format: str) -> None:
    """Raise ValueError if the model has anything that HiGHS cannot write."""
    n, degrees, table = model.n_variables, model._monomials.degrees, model._constraints
    lost = [f"the soft constraint {name}" for name in (model._soft.names if model._soft else ())]
    if table:
        rows = row_of_entries(table.matrix)[table.matrix.indices > n]
        lost += [f"the products in the constraint {table.names[row]}" for row in rows[:1]]
    lost += [f"a term of degree {degrees[-1]}"] * int(degrees[-1] > 2)
    for j in np.flatnonzero(model._domains.strides > 1)[:1]:
        lost += [f"the domain {model._domains.range_of(j)} of {model.labels[j]!r}"]
    objective, (least, most) = model._objective, model._column_bounds
    if objective.dtype.kind == "i" and abs(objective) @ np.maximum(-least, most) >= EXACT:
        lost += ["an objective that may pass 2**53 exactly"]
    if lost:
        raise ValueError(f"{format} cannot hold {lost[0]}. The format 'json' holds any Model.")


def _plain_rows(
    model: Model, *, takes_ranges: bool
) -> tuple[sp.csr_array, NDArray[np.float64], NDArray[np.float64], list[str]]:
    """Return the rows without their constants. A range becomes two unless it can be written."""
    n, table = model.n_variables, model._constraints
    if table is None:
        return sp.csr_array((0, n)), np.empty(0), np.empty(0), []
    constants = table.matrix[:, [0]].toarray().ravel()
    lb, ub = table.lb - constants, table.ub - constants
    is_split = np.isfinite(lb) & np.isfinite(ub) & (lb < ub)
    if takes_ranges:
        # MPS has one bound and the distance to the other, which may be rounded.
        is_split &= (lb != np.rint(lb)) | (ub != np.rint(ub))
    rows = np.arange(len(lb)).repeat((1 + is_split) * (np.isfinite(lb) | np.isfinite(ub)))
    is_second = np.diff(rows, prepend=-1) == 0
    lb, ub = np.where(is_second, -np.inf, lb[rows]), ub[rows]
    ub[is_split[rows] & ~is_second] = np.inf
    names = [table.names[r] + "_ub" * s for r, s in zip(rows, is_second.tolist(), strict=True)]
    return table.matrix[rows][:, 1 : 1 + n], lb, ub, names


def _format(suffix: str, description: str) -> Format:
    parse, render = partial(_parse, suffix), partial(_render, suffix)
    return Format(suffix, (f".{suffix}",), (Model,), description, parse, render)


LP = _format("lp", "CPLEX's LP, of integers")
MPS = _format("mps", "free or fixed MPS, of integers")
