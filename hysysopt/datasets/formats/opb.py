"""OPB, the format of the pseudo-Boolean competitions, with products of literals."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from hysysopt.datasets.formats.base import Format, Request, expected
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.constraints.table import EXACT, Table
from hysysopt.problems.models.domains import Domains
from hysysopt.problems.models.importing import Imported
from hysysopt.problems.models.model import Model
from hysysopt.problems.models.monomials import Monomials
from hysysopt.problems.models.statement import Statement

SIGNATURE = re.compile(rb"\A\s*\* *#variable=|\A(?:\s|\*[^\n]*\n)*+min:\s*[-+]?\d+\s+~?x\d")
_COMMENT = re.compile(r"(?m)^[ \t]*\*.*")
_HEADER = re.compile(r"\s*\* *#variable= *([0-9]{1,20}) +#constraint= *([0-9]{1,20})")
_OBJECTIVE = re.compile(r"\s*(min|max) *:")
_RELATION = re.compile(r"(>=|<=|=)\s*([-+]?[0-9]{1,40})\s*\Z")
_TERM = re.compile(r"\s*([-+]?) *([0-9]{1,40})((?:\s+~?x[1-9][0-9]{0,8}(?![^\s+-]))+)")


class _Terms:
    """The terms that have been read. Literal ``2 * j`` is variable j, and the next its negation."""

    def __init__(self, text: str) -> None:
        self._text = text
        self.coefficients: list[int] = []
        self.degrees: list[int] = []
        self.words: list[str] = []

    def read(self, start: int, end: int) -> None:
        """Add the terms of a stretch of the text, which must hold nothing else."""
        while found := _TERM.match(self._text, start, end):
            literals, start = found[3].split(), found.end()
            self.coefficients.append(int(found[1] + found[2]))
            self.degrees.append(len(literals))
            self.words += literals
        if self._text[start:end].strip():
            raise self.fault(start, "a term such as +3 x1 ~x2")

    def fault(self, place: int, what: str, cure: str = "") -> ValueError:
        """Return the error for what follows a place in the text."""
        rest = self._text[place:].lstrip()
        line = self._text.count("\n", 0, len(self._text) - len(rest)) + 1
        return expected(line, what, rest[:60].partition("\n")[0], cure)

    def literals(self) -> Any:
        """Return the number of each factor."""
        numbers = {word: 2 * int(word.lstrip("~x")) - 2 + ("~" in word) for word in {*self.words}}
        return np.fromiter(map(numbers.__getitem__, self.words), np.int64)


def _parse(content: bytes, request: Request) -> Model:
    whole = re.sub(r"\r\n?", "\n", content.decode())
    header, text = _HEADER.match(whole), _COMMENT.sub("", whole)
    if re.search(r"(?m)^\s*(soft:|\[)", text):
        raise ValueError("this is WBO, whose soft constraints are not read.")
    terms, sense, ends, bounds = _Terms(text), "min", [0], []
    stops = [-1, *(found.start() for found in re.finditer(";", text))]
    for before, end in pairwise(stops):
        if before < 0 and (found := _OBJECTIVE.match(text)):
            terms.read(found.end(), end)
            sense, ends = found[1], [len(terms.degrees)]
            continue
        if not (found := _RELATION.search(text, before + 1, end)):
            raise terms.fault(before + 1, "a constraint that ends like >= 3;")
        terms.read(before + 1, found.start())
        ends.append(len(terms.degrees))
        side = float(found[2])
        bounds.append((-np.inf if found[1] == "<=" else side, np.inf if found[1] == ">=" else side))
    if text[stops[-1] + 1 :].strip():
        raise terms.fault(stops[-1] + 1, "a ; at the end", "The file may be cut short.")
    if len(stops) == 1:
        raise ValueError("expected an objective or a constraint. The file may be cut short.")
    literals = terms.literals()
    n = int(literals.max(initial=-1)) // 2 + 1
    if header and (int(header[1]) < n or int(header[2]) != len(bounds)):
        raise ValueError(
            f"the first line promises {header[1]} variables and {header[2]} constraints; got "
            f"{n} and {len(bounds)}."
        )
    n = int(header[1]) if header else n
    if not 1 <= n <= MAX_VARIABLES:
        raise ValueError(f"expected from 1 to {MAX_VARIABLES:,} variables; got {n:,}.")
    statement = _statement(
        Monomials(np.array(terms.degrees, np.int64), literals), terms, ends, bounds
    )
    bits = Imported(_in_variables(statement, n), Domains.of({}, range(n)))
    return Model(bits, sense=sense, name=request.name)


def _statement(
    monomials: Monomials, terms: _Terms, ends: list[int], bounds: list[tuple[float, float]]
) -> Statement:
    """Return the terms up to ``ends[0]`` as the objective, and the others as rows."""
    if max(map(abs, terms.coefficients), default=0) >= 2**63:
        raise ValueError("a coefficient is too large for 64 bits.")
    coefficients, first, table = np.array(terms.coefficients, np.int64), ends[0], None
    if bounds:
        columns, shape = np.arange(first, len(coefficients)), (len(bounds), len(coefficients))
        arrays = coefficients[first:].astype(float), columns, np.subtract(ends, first)
        matrix = sp.csr_array(arrays, shape)
        names = tuple(f"constraints[{row}]" for row in range(len(bounds)))
        for row in np.flatnonzero(abs(matrix).sum(axis=1) >= EXACT):
            raise ValueError(f"the coefficients of {names[row]} must add up to less than 2**53.")
        lb, ub = np.array(bounds).T.copy()
        table = Table(matrix, lb, ub, names)
    return Statement((), monomials, coefficients * (np.arange(len(coefficients)) < first), table)


def _in_variables(statement: Statement, n: int) -> Statement:
    """Return a statement over literals as one over the variables."""
    labels, (degrees, literals) = tuple(f"x{j + 1}" for j in range(n)), statement.monomials
    if not (literals % 2).any():
        return statement._replace(labels=labels, monomials=Monomials(degrees, literals // 2))
    constants = sp.csr_array(np.tile([[0], [1]], (n, 1)))
    signs = sp.kron(sp.eye_array(n, dtype=np.int64), [[1], [-1]])
    forms = sp.hstack([constants, signs], format="csr")
    by_degree = statement._replace(labels=range(2 * n)).normalised(is_bit=True)
    return by_degree.substituted(labels, forms)


def _render(model: Model) -> str:
    if model._soft:
        raise ValueError(f"OPB cannot hold the soft constraint {model._soft.names[0]}. Use 'json'.")
    if model.sense == "max":
        raise ValueError("OPB cannot hold the sense 'max'. Use LP, MPS or 'json'.")
    for j in np.flatnonzero(~model._domains.is_bit):
        raise ValueError(f"OPB holds only bits, and {model.labels[j]!r} is none. Use LP or MPS.")
    _check_whole(model._objective, "the objective")
    words = [
        "".join(f" x{j + 1}" for j in factors)
        for block in model._monomials.blocks()
        for factors in block.tolist()
    ]

    def terms_of(columns: Any, coefficients: Any) -> str:
        pairs = zip(columns.tolist(), map(int, coefficients.tolist()), strict=True)
        # OPB has no constant, but a literal and its negation add up to 1.
        terms = (f"{c:+}{words[k]}" if k else f"{c:+} x1 {c:+} ~x1" for k, c in pairs)
        return " ".join(terms) or "+0 x1"

    used, rows = np.flatnonzero(model._objective), list(_constraints(model, terms_of))
    objective = [f"min: {terms_of(used, model._objective[used])};"] * bool(len(used) or not rows)
    header = f"* #variable= {model.n_variables} #constraint= {len(rows)}"
    if len(degrees := model._monomials.degrees[1 + model.n_variables :]):
        header += f" #product= {len(degrees)} sizeproduct= {degrees.sum()}"
    return "\n".join([header, *objective, *rows, ""])


def _constraints(model: Model, terms_of: Any) -> Iterator[str]:
    """Yield each constraint in the two relations that OPB has, and one for each fixed variable."""
    if table := model._constraints:
        matrix, lb, ub, names, *_ = table
        for (start, end), low, high, name in zip(
            pairwise(matrix.indptr), lb, ub, names, strict=True
        ):
            columns, coefficients = matrix.indices[start:end], matrix.data[start:end]
            _check_whole(np.append(coefficients, [low, high]), f"the constraint {name}")
            if low > -np.inf:
                relation = "=" if low == high else ">="
                yield f"{terms_of(columns, coefficients)} {relation} {int(low)};"
            if low < high < np.inf:
                yield f"{terms_of(columns, -coefficients)} >= {int(-high)};"
    for j in np.flatnonzero(model._domains.sizes == 1):
        yield f"+1 x{j + 1} = {model._domains.starts[j]};"


def _check_whole(numbers: Any, where: str) -> None:
    for fraction in numbers[numbers != np.rint(numbers)]:
        raise ValueError(f"OPB holds only whole numbers, and {where} has {fraction}.")


FORMAT = Format("opb", (".opb",), (Model,), "pseudo-Boolean, with products", _parse, _render)
