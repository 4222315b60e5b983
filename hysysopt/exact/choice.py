"""Choosing an exact method for a problem or, if none is fast enough, solutions to start from.

Methods are compared by the work that is estimated from the size of the problem. The clock is read
for the choice only under a time limit, so without one a seed gives the same result every time.
"""

import math
from collections.abc import Iterator

import numpy as np

from hysysopt.core.patience import patience_in_python, patience_of_moves
from hysysopt.core.search import Candidate, Presolved, Proof, Remaining
from hysysopt.device.cpu import Device
from hysysopt.exact import partitions, short_matches
from hysysopt.exact.core_items import cores_of
from hysysopt.exact.dynamic_programming import DynamicProgramming
from hysysopt.exact.enumeration import Enumeration
from hysysopt.exact.evaluation import Evaluation
from hysysopt.exact.functions import FunctionEnumeration, feasible_codes
from hysysopt.exact.items import ReducedItems
from hysysopt.exact.meet_in_the_middle import MOST_ITEMS, MeetInTheMiddle
from hysysopt.exact.search import ExactMethod, ExactSearch
from hysysopt.forms.exact import MOST_ENUMERATED, BinaryProgram, Items
from hysysopt.problems.binary import BinaryProblem
from hysysopt.problems.bits import BitProblem
from hysysopt.problems.choices import ChoicesProblem
from hysysopt.problems.graphs.fewest_colours import FewestColours

# The longest estimated time for an exact method on a built-in problem, and the number of cores that
# is assumed for the default patience with a user's function.
_MOST_SECONDS, _USUAL_CORES = 1.5, 2
# An exact method may take only this share of the time left, since the estimate may be too low.
_SHARE_OF_TIME = 0.5
# With more items dynamic programming is always too slow, and even estimating its work takes time.
_MOST_PROGRAMMED = 100_000
# The search for a short match lists at most this many sets, and uses at most this share of what
# remains of the limits.
_SHORT_MATCH_SETS, _SHORT_MATCH_SHARE = 1 << 20, 0.1
# The core of a knapsack may take this share of a budget, and is sized as if for this time limit.
_CORE_SHARE, _CORE_SECONDS = 0.1, 0.1
# A user's function is timed on rounds that grow by this factor, until one takes this long.
_TIMING_SECONDS, _TIMING_GROWTH = 2e-3, 8


def presolve(
    problem: BitProblem,
    n_best: int,
    remaining: Remaining,
    proof: Proof,
    device: Device,
    rng: np.random.Generator,
) -> Presolved:
    """Return an exact search if one fits into what remains of the limits.

    Otherwise the result may hold solutions to start from. ``proof`` is what an earlier run has
    established, from its checkpoint.
    """
    if isinstance(problem, BinaryProblem):
        return _presolve_function(problem, n_best, remaining, proof, device)
    form = problem._exact_form()
    methods: list[ExactMethod] = []
    if isinstance(form, BinaryProgram):
        methods.append(Enumeration(problem, form, n_best, rng))
    elif isinstance(form, Items):
        items = ReducedItems(problem, form, n_best)
        methods += _methods_for(items)
    elif isinstance(problem, ChoicesProblem):
        # The search for the fewest colours has quicker proofs, but only for the best solution.
        is_wanted = n_best > 1 or not isinstance(problem, FewestColours)
        if is_wanted and problem.choices.n_variables <= partitions.MOST_VARIABLES:
            methods.append(partitions.Partitions(problem, n_best, rng))
    elif problem._has_program_form and problem.n_variables <= MOST_ENUMERATED:
        methods.append(Evaluation(problem, n_best, rng))
    if fitting := [each for each in methods if _fits(each, remaining, device)]:
        fastest = min(fitting, key=lambda method: method.work.seconds)
        return Presolved(search=ExactSearch(problem, fastest, n_best, device))
    if isinstance(form, Items) and items.is_subset_sum:
        affordable = min(remaining.evaluations, remaining.seconds / short_matches.SET_SECONDS)
        most = int(min(_SHORT_MATCH_SHARE * affordable, _SHORT_MATCH_SETS))
        return short_matches.shortest_match(items, most)
    return _solved_core(items, remaining, device) if isinstance(form, Items) else Presolved()


def _solved_core(items: ReducedItems, remaining: Remaining, device: Device) -> Presolved:
    """Return the best solution of a knapsack's largest core that takes hardly any time."""
    allowed = Remaining(int(_CORE_SHARE * remaining.evaluations), _CORE_SECONDS)
    for core in cores_of(items):
        for method in filter(lambda each: _fits(each, allowed, device), _methods_for(core)):
            slices = method.slices(device)
            try:
                while True:
                    next(slices)
            except StopIteration as end:
                return Presolved(method.work.n_evaluations, end.value.candidates)
    return Presolved()


def _methods_for(items: ReducedItems) -> Iterator[ExactMethod]:
    if len(items.weights) <= MOST_ITEMS:
        yield MeetInTheMiddle(items)
    if len(items.weights) <= _MOST_PROGRAMMED:
        yield DynamicProgramming(items)


def _fits(method: ExactMethod, remaining: Remaining, device: Device) -> bool:
    n_evaluations, seconds, n_bytes = method.work
    return (
        seconds <= min(_MOST_SECONDS, _SHARE_OF_TIME * remaining.seconds)
        and n_evaluations <= remaining.evaluations
        and n_bytes <= device.spare_memory()
    )


def _presolve_function(
    problem: BinaryProblem, n_best: int, remaining: Remaining, proof: Proof, device: Device
) -> Presolved:
    """Enumerate a user's function if that fits the limits or, with none, the default patience."""
    codes, is_timed = None, remaining.seconds < math.inf
    if problem.n_variables > MOST_ENUMERATED or (
        problem._constraints and (codes := feasible_codes(problem)) is None
    ):
        return Presolved()
    n_enumerated = proof.n_enumerated if proof.n_best >= n_best else 0
    method = FunctionEnumeration(problem, codes, n_best, n_enumerated, is_timed)
    has_limit = remaining.has_budget or is_timed
    most = remaining.evaluations if has_limit else _default_patience(problem)
    n_threads = device.n_threads if problem._is_compiled else 1
    in_time = _SHARE_OF_TIME * remaining.seconds
    if method.work.n_evaluations > most or method.work.seconds / n_threads > in_time:
        return Presolved()

    # Only a measurement tells whether the function fits a time limit. The candidates that are timed
    # are the start of the enumeration, and the best of them are passed on either way.
    candidates: list[Candidate] = []
    count, seconds = 1, 0.0
    while is_timed and seconds < _TIMING_SECONDS and method.work.n_evaluations > count:
        candidates += method.advance(count, device).candidates
        count, seconds = _TIMING_GROWTH * count, count * method.measured_seconds
    n_spent = method.n_enumerated - n_enumerated
    if n_spent and method.work.n_evaluations * method.measured_seconds > in_time:
        return Presolved(n_spent, candidates)
    return Presolved(n_spent, candidates, ExactSearch(problem, method, n_best, device))


def _default_patience(problem: BinaryProblem) -> int:
    if not problem._is_compiled:
        return patience_in_python(problem.n_variables)
    return patience_of_moves(problem.n_variables, problem._guessed_seconds(), _USUAL_CORES)
