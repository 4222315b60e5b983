"""``hysysopt info``, which describes an instance."""

from typing import TYPE_CHECKING

import click

from hysysopt.cli.instances import Source, reads_instance
from hysysopt.cli.printing import UNNAMED, aligned, columns_line, eliminated_line, shown

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from hysysopt import Model
    from hysysopt.core.problem import Problem
    from hysysopt.problems.constraints.base import HasConstraints
    from hysysopt.problems.graphs.base import GraphKind


@click.command()
@reads_instance("--format")
def info(source: Source) -> None:
    """Describe INSTANCE: its kind, size, density, weights and best-known value."""
    problem = source.load()
    lines = {
        "instance": problem.name or UNNAMED,
        "kind": f"{type(problem).__name__}, {problem.sense}imised",
        **columns_line(problem),
        "variables": f"{problem.n_variables:,}",
        **_facts(problem),
        "best known": "none" if problem.best_known is None else problem.best_known,
    }
    click.echo(aligned(lines))


def _facts(problem: "Problem") -> dict[str, str]:
    from hysysopt import QAP, Knapsack, MaxCut, MaxSAT, Model, SubsetSum
    from hysysopt.problems.graphs.base import GraphKind
    from hysysopt.problems.quadratic import QuadraticProblem

    n = problem.n_variables
    match problem:
        case QuadraticProblem():
            weights, n_pairs = problem._terms().weights, problem._pairs.nnz
            density = _density(n_pairs, n)
            shared = {"density": density, "weights": _span(weights), **_constraints_line(problem)}
            if isinstance(problem, MaxCut):
                return {"edges": f"{n_pairs:,}", **shared}
            terms = f"{len(weights) - n_pairs:,} linear, {n_pairs:,} in pairs"
            return {"terms": terms, **shared, "offset": shown(problem._offset)}
        case GraphKind():
            return _of_graph(problem)
        case SubsetSum():
            capacity = shown(problem._from_units(problem._capacity))
            return {"weights": _span(problem._from_units(problem._weights)), "capacity": capacity}
        case Knapsack():
            return {
                "values": _span(problem._values),
                "weights": _span(problem._weights),
                "capacity": ", ".join(map(shown, problem._capacities.tolist())),
            }
        case MaxSAT():
            n_clauses, n_soft = problem._clauses.shape[0], len(problem._weights)
            return {
                "clauses": f"{n_soft:,} soft, {n_clauses - n_soft:,} hard",
                "density": f"{n_clauses / n:.3g} clauses a variable",
                "weights": _span(problem._weights),
            }
        case QAP():
            return {"flows": _span(problem.flow), "distances": _span(problem.distance)}
        case Model():
            return _of_model(problem)
    return {}


def _density(n_pairs: int, n: int) -> str:
    return f"{200 * n_pairs / max(n * (n - 1), 1):.3g}% of all pairs"


def _of_graph(problem: "GraphKind") -> dict[str, str]:
    from hysysopt import Coloring, MaxKCut
    from hysysopt.problems.graphs.node_sets import NodeSet

    n_loops = int(problem._edges.diagonal().sum())
    n_pairs = problem._edges.nnz - n_loops
    lines = {
        "edges": f"{n_pairs:,}" + f", and self-loops at {n_loops:,} of the nodes" * bool(n_loops),
        "density": _density(n_pairs, problem.n_variables),
    }
    match problem:
        case NodeSet():
            lines["node weights"] = _span(problem._weights)
        case MaxKCut():
            lines |= {"weights": _span(problem._edges.data), "sets": f"{problem.k:,}"}
        case Coloring(n_colors=int(n_colors)):
            lines["colours"] = f"{n_colors:,}"
    return lines


def _of_model(model: "Model") -> dict[str, str]:
    domains, is_term = model._domains, model._objective != 0
    n_bits, n_spins, is_term[0] = domains.is_bit.sum(), domains.is_spin.sum(), False
    counts = {"bits": n_bits, "spins": n_spins, "integers": model.n_variables - n_bits - n_spins}
    degree = model._monomials.degrees[is_term].max(initial=0)
    return {
        "domains": ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count),
        "terms": f"{is_term.sum():,}, of degree up to {degree}",
        "weights": _span(model._objective[is_term]),
        **_constraints_line(model),
        "offset": shown(model._objective[0].item()),
        **eliminated_line(model),
    }


def _constraints_line(problem: "HasConstraints") -> dict[str, str]:
    n_hard, n_soft = (len(t.names) if t else 0 for t in (problem._constraints, problem._soft))
    counts = f"{n_hard:,}" + f" hard, {n_soft:,} soft" * bool(n_soft)
    return {"constraints": counts} if n_hard or n_soft else {}


def _span(numbers: "NDArray[np.number]") -> str:
    if not numbers.size:
        return "none"
    least, most, total = (
        shown(each.item()) for each in (numbers.min(), numbers.max(), numbers.sum())
    )
    return f"all {least}" if least == most else f"{least} to {most}, {total} in all"
