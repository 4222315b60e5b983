"""hysysopt's own format: one JSON object that holds any built-in problem without loss."""

import json
import math
import reprlib
from collections.abc import Callable, Hashable, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from hysysopt.core import checks
from hysysopt.core.problem import Problem
from hysysopt.datasets.formats.base import Request, as_text
from hysysopt.problems.bits import MAX_VARIABLES
from hysysopt.problems.constraints.base import constraints_of
from hysysopt.problems.constraints.declared import Linear
from hysysopt.problems.constraints.table import Table, table_of
from hysysopt.problems.graphs.base import GraphKind
from hysysopt.problems.graphs.kinds import GRAPH_KINDS, posed
from hysysopt.problems.graphs.node_sets import NodeSet
from hysysopt.problems.ising import Ising
from hysysopt.problems.knapsack import Knapsack
from hysysopt.problems.maxcut import MaxCut
from hysysopt.problems.maxsat import MaxSAT
from hysysopt.problems.mmdp import MMDP
from hysysopt.problems.models.domains import Domains
from hysysopt.problems.models.importing import Imported
from hysysopt.problems.models.model import Model
from hysysopt.problems.models.monomials import Monomials
from hysysopt.problems.models.statement import Statement
from hysysopt.problems.qap import QAP, Labelled
from hysysopt.problems.quadratic import QuadraticProblem
from hysysopt.problems.qubo import QUBO
from hysysopt.problems.subset_sum import SubsetSum
from hysysopt.problems.terms import Terms, as_weights

_NAME, _VERSION = "hysysopt-problem", 3
Record = dict[str, Any]

# A label of a type that JSON lacks is stored as {tag: text}. Each tag has its type and the
# functions to text and from text. A datetime is also a date, so it must be tested first.
_TAGGED: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Hashable]]] = {
    "datetime": (datetime, lambda label: label.isoformat(), datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def load_object(content: bytes) -> Record:
    """Return the JSON object in a file."""
    try:
        record = json.load(as_text(content))
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: expected whole JSON; {error.msg}.") from None
    except RecursionError:
        raise ValueError("expected JSON that is not nested so deeply.") from None
    if not isinstance(record, dict):
        raise ValueError(f"expected a JSON object; got a {type(record).__name__}.")
    return record


def check_format(record: Record, name: str, version: int) -> None:
    """Check that a JSON object is of this format, and not of a later version."""
    found = record.get("format", name)
    if found != name:
        raise ValueError(
            f"expected a JSON object of the format {name!r}; got {reprlib.repr(found)}."
        )
    if record.get("version", version) not in range(1, version + 1):
        raise ValueError(
            f"expected version {version} of the format; got {reprlib.repr(record['version'])}. "
            "A newer hysysopt may read it."
        )


def from_record(record: Record, request: Request) -> Problem:
    """Return the problem.

    A malformed record may also raise KeyError, TypeError and the like, which the caller turns into
    a ValueError.
    """
    check_format(record, _NAME, _VERSION)
    if "version" not in record:
        raise KeyError("version")
    checks.one_of(*_KINDS).check("kind", record["kind"])
    checks.whole(1, MAX_VARIABLES).check("n_variables", record["n_variables"])
    if request.sense not in (None, record["sense"]):
        record |= {"sense": request.sense, "best_known": None}
    build = _KINDS[record["kind"]][2]
    rest = {"constraints": _table(record)} if "constraints" in record else {}
    problem = build(record, name=record["name"], best_known=record["best_known"], **rest)
    if problem.n_variables != record["n_variables"]:
        raise ValueError(f"expected {record['n_variables']} variables; got {problem.n_variables}.")
    return problem


def to_record(problem: Problem) -> Record:
    """Return the JSON object that holds a problem."""
    kind = next(name for name, (owner, _, _) in _KINDS.items() if isinstance(problem, owner))
    record = {
        "format": _NAME,
        "version": _VERSION,
        "kind": kind,
        "name": problem.name,
        "best_known": problem.best_known,
        "sense": problem.sense,
        "n_variables": problem.n_variables,
        "labels": labels_to_json(problem._labels),
    } | _KINDS[kind][1](problem)
    if table := constraints_of(problem):
        record["constraints"] = _of_table(table)
    return record


def label_to_json(label: Any) -> Any:
    """Return a label as JSON's own values. A tuple becomes a list."""
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    if isinstance(label, str | int | float | None):
        return label
    if isinstance(label, tuple):
        return list(map(label_to_json, label))
    if isinstance(label, frozenset):
        return {"frozenset": sorted(map(label_to_json, label), key=repr)}
    for tag, (kind, to_text, _) in _TAGGED.items():
        if isinstance(label, kind):
            return {tag: to_text(label)}
    raise ValueError(
        f"the label {reprlib.repr(label)} cannot be stored. Use strings, numbers, dates, bytes, "
        "or tuples and frozensets of them."
    )


def label_from_json(stored: Any) -> Hashable:
    """Undo `label_to_json`."""
    if isinstance(stored, list):
        return tuple(map(label_from_json, stored))
    if not isinstance(stored, dict):
        return stored
    if len(stored) != 1 or not stored.keys() <= {"frozenset", *_TAGGED}:
        raise ValueError(f"expected a label; got {reprlib.repr(stored)}.")
    ((tag, value),) = stored.items()
    return frozenset(map(label_from_json, value)) if tag == "frozenset" else _TAGGED[tag][2](value)


def labels_to_json(labels: Sequence[Hashable]) -> list[Any] | None:
    """Return the labels as JSON values, or None for the default labels 0 to n - 1."""
    return None if isinstance(labels, range) else list(map(label_to_json, labels))


def _labels(record: Record, key: str = "labels") -> Sequence[Hashable]:
    n = int(record["n_variables"])
    if record[key] is None:
        return range(n)
    labels = tuple(map(label_from_json, record[key]))
    if not len(labels) == len({*labels}) == n:
        raise ValueError(f"expected {n} different {key}; got {len({*labels})} of {len(labels)}.")
    return labels


def _labelled(record: Record, key: str) -> Any:
    """Return the list under ``key``, as a dict by label if the record has labels."""
    if record["labels"] is None:
        return record[key]
    if len(record[key]) != record["n_variables"]:
        raise ValueError(f"expected {record['n_variables']} {key}; got {len(record[key])}.")
    return dict(zip(_labels(record), record[key], strict=True))


def _terms(record: Record) -> Terms:
    labels = _labels(record)
    rows, columns, weights = (as_weights(record[key], key) for key in Terms._fields[1:])
    if weights.ndim != 1 or not rows.shape == columns.shape == weights.shape:
        raise ValueError("expected rows, columns and weights as lists of one length.")
    if any(
        ends.dtype.kind != "i" or ends.min(initial=0) < 0 or ends.max(initial=0) >= len(labels)
        for ends in (rows, columns)
    ):
        raise ValueError(f"expected rows and columns from 0 to {len(labels) - 1}.")
    return Terms(labels, rows, columns, weights)


def _of_table(table: Table) -> list[Record]:
    """Return a JSON object for each constraint. An infinite bound becomes null."""
    matrix, lb, ub, names, weights, is_squared = table
    rows = [
        {
            "name": name,
            "variables": matrix.indices[start:end].tolist(),
            "coefficients": matrix.data[start:end].tolist(),
            "lb": low if math.isfinite(low) else None,
            "ub": high if math.isfinite(high) else None,
        }
        for name, (start, end), low, high in zip(
            names, pairwise(matrix.indptr), lb, ub, strict=True
        )
    ]
    if weights is not None:
        for row in np.flatnonzero(weights):
            rows[row] |= {"weight": weights[row].item(), "squared": bool(is_squared[row])}
    return rows


def _table(record: Record) -> Table | None:
    """Return the constraints. They name variables by position, even in a problem with labels.

    Those of a Model name its terms instead.
    """
    constraints = []
    for row in record["constraints"]:
        if not len({*row["variables"]}) == len(row["variables"]) == len(row["coefficients"]):
            raise ValueError("expected each variable of a constraint once, with a coefficient.")
        coefficients = dict(zip(row["variables"], row["coefficients"], strict=True))
        lb, weight = -math.inf if row["lb"] is None else row["lb"], row.get("weight")
        constraints.append(Linear(coefficients, lb, row["ub"], name=row["name"], weight=weight))
        checks.FLAG.check("squared", is_squared := row.get("squared", False))
        constraints[-1]._is_squared = is_squared
    n_columns = len(record["terms"]) if record["kind"] == "Model" else record["n_variables"]
    return table_of(constraints, range(int(n_columns)))


def _of_model(model: Model) -> Record:
    domains = (model._domains.range_of(j) for j in range(model.n_variables))
    return {
        "domains": [[each.start, each.stop, each.step] for each in domains],
        "terms": [term for block in model._monomials.blocks() for term in block.tolist()],
        "objective": model._objective.tolist(),
    }


def _model(record: Record, constraints: Table | None = None, **description: Any) -> Model:
    ranges, terms = [range(*each) for each in record["domains"]], record["terms"]
    if len(ranges) != record["n_variables"]:
        raise ValueError(f"expected {record['n_variables']} domains; got {len(ranges)}.")
    labels, objective = _labels(record), as_weights(record["objective"], "objective")
    factors = as_weights([j for term in terms for j in term], "terms")
    is_known = (factors >= 0) & (factors < len(labels))
    if factors.ndim != 1 or factors.dtype.kind != "i" or not is_known.all():
        raise ValueError(f"expected each term as a list of numbers from 0 to {len(labels) - 1}.")
    if objective.shape != (len(terms),):
        raise ValueError("expected a coefficient of the objective for each term.")
    monomials = Monomials(np.fromiter(map(len, terms), np.int64), factors.astype(np.int64))
    domains = Domains.of(dict(zip(labels, ranges, strict=True)), labels)
    parts = Imported(Statement(labels, monomials, objective, constraints), domains)
    return Model(parts, sense=record["sense"], **description)


def _of_quadratic(problem: QuadraticProblem) -> Record:
    _, rows, columns, weights = problem._terms()
    lists = {"rows": rows.tolist(), "columns": columns.tolist(), "weights": weights.tolist()}
    return lists if isinstance(problem, MaxCut) else {"offset": problem._offset} | lists


def _of_graph(problem: GraphKind) -> Record:
    _, rows, columns, weights = problem._terms()
    edges = {"rows": rows.tolist(), "columns": columns.tolist(), "weights": weights.tolist()}
    if isinstance(problem, NodeSet):
        return edges | {"node_weights": problem._weights.tolist()}
    return edges | {"k": problem._k}  # type: ignore[attr-defined]


def _graph(kind: str, record: Record, **description: Any) -> Problem:
    if issubclass(GRAPH_KINDS[kind], NodeSet):
        weights = as_weights(record["node_weights"], "node_weights")
        return posed(_terms(record), kind, weight=weights, **description)
    return posed(_terms(record), kind, record["k"], **description)


def _of_subset_sum(problem: SubsetSum) -> Record:
    return {
        "decimals": problem._decimals,
        "capacity": problem._from_units(problem._capacity),
        "weights": problem._from_units(problem._weights).tolist(),
    }


def _of_knapsack(bag: Knapsack) -> Record:
    return {
        "capacity": bag._capacities.tolist(),
        "values": bag._values.tolist(),
        "weights": bag._weights.T.tolist(),
    }


def _of_formula(formula: MaxSAT) -> Record:
    soft, hard = formula._soft_and_hard()
    return {"clauses": soft, "weights": formula._weights.tolist(), "hard": hard}


def _of_qap(problem: QAP) -> Record:
    return {
        "locations": labels_to_json(problem._locations),
        "flow": problem.flow.tolist(),
        "distance": problem.distance.tolist(),
    }


def _qap(record: Record, **description: Any) -> QAP:
    flow = Labelled(_labels(record), record["flow"])
    return QAP(flow, Labelled(_labels(record, "locations"), record["distance"]), **description)


# For each kind: its class, what it adds to a record, and how a record builds it.
_KINDS: dict[str, tuple[type[Problem], Callable[[Any], Record], Callable[..., Problem]]] = {
    "MaxCut": (MaxCut, _of_quadratic, lambda r, **rest: MaxCut(_terms(r), **rest)),
    "QUBO": (
        QUBO,
        _of_quadratic,
        lambda r, **rest: QUBO(_terms(r), offset=r["offset"], sense=r["sense"], **rest),
    ),
    "Ising": (
        Ising,
        _of_quadratic,
        lambda r, **rest: Ising(None, _terms(r), offset=r["offset"], **rest),
    ),
    "SubsetSum": (
        SubsetSum,
        _of_subset_sum,
        lambda r, **rest: SubsetSum(
            _labelled(r, "weights"), r["capacity"], decimals=r["decimals"], **rest
        ),
    ),
    "Knapsack": (
        Knapsack,
        _of_knapsack,
        lambda r, **rest: Knapsack(_labelled(r, "values"), r["weights"], r["capacity"], **rest),
    ),
    "MaxSAT": (
        MaxSAT,
        _of_formula,
        lambda r, **rest: MaxSAT(
            r["clauses"], r["weights"], hard=r["hard"], n_variables=r["n_variables"], **rest
        ),
    ),
    "QAP": (QAP, _of_qap, _qap),
    "Model": (Model, _of_model, _model),
    **{
        kind.__name__: (kind, _of_graph, partial(_graph, name))
        for name, kind in GRAPH_KINDS.items()
        if kind is not MaxCut
    },
    "MMDP": (
        MMDP,
        lambda problem: {"permutation": np.argsort(problem._block_of, kind="stable").tolist()},
        lambda r, **rest: MMDP(len(r["permutation"]) // 6, permutation=r["permutation"], **rest),
    ),
}
